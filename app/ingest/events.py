"""`deepcf import`: checks every file, and then stores their rows."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import compress
from pathlib import PurePath
from threading import Event

import numpy as np

from app.ingest import export
from app.ingest.checking import checked_files
from app.ingest.fees import report_fees
from app.ingest.parsing.cells import Cells
from app.ingest.parsing.event_columns import event_detector
from app.ingest.parsing.event_file import EventFile
from app.ingest.parsing.event_rows import ParsedBatch
from app.ingest.parsing.options import EventOptions
from app.ingest.partitions import partition_count, partitioned
from app.ingest.sources.inputs import Input, name_of
from app.ingest.spool import Spool
from app.ingest.summary import ImportContext, Rejected, with_file_context
from app.ingest.type_check import roles_to_store, scales_to_store
from app.schemas.records import Interaction, fingerprint
from app.schemas.roles import Roles, type_key
from app.store.daily_counts import counts_by_type
from app.store.engine.database import Transaction
from app.store.event_types import has_events, read_roles, store_role
from app.store.imports import ImportLog
from app.store.interactions import WriteStatus, are_stored
from app.store.refunds import refunds_for

ROWS_PER_COMMIT, BATCHES_PER_COMMIT, MAX_TYPES_SHOWN = 20_000, 64, 50
UNTYPED_RATINGS = (
    "some of its ratings are stored already without the type rating, so they count as consumed; "
    "if all events with no type are ratings, run `deepcf types set '' rated --scale TOP`"
)


def import_events(inputs: Sequence[Input], options: EventOptions, target: ImportContext) -> None:
    summary = target.report.summary
    with Spool.open() as spool:
        files = _checked(inputs, options, spool, target)
        with target.database.read() as transaction:
            roles = read_roles(transaction, target.overrides)
        with ImportLog.open(target.database, "events", map(name_of, inputs)) as log:
            summary.import_id = log.id
            for file, described in zip(files, summary.files[-len(files) :], strict=False):
                with with_file_context(file.name):
                    described.notes += _store_file(file, roles, spool, log, target)
    for name, _ in (
        pair for file in files for pair in file.types.rows.most_common(MAX_TYPES_SHOWN)
    ):
        summary.roles[name or ""] = roles.of(name)
        if roles.of(name) == "rated":
            summary.scales[name or ""] = roles.scale(name)


def _checked(
    inputs: Sequence[Input], options: EventOptions, spool: Spool, target: ImportContext
) -> list[EventFile]:
    """Validates every file, and then stores the roles and scales that follow from them."""
    with target.database.read() as transaction:
        roles = read_roles(transaction, target.overrides)
        with_events = set(map(type_key, counts_by_type(transaction)))
    files, new_roles = [], []
    start = partial(EventFile, options=options, roles=roles, spool=spool)
    for file in checked_files(inputs, options, event_detector(options).score, start, target):
        with with_file_context(file.name):
            new_roles += roles_to_store(file.types, roles)
        files.append(file)
    if new_roles := new_roles + scales_to_store([file.types for file in files], roles, with_events):
        with target.database.write() as transaction:
            for stored in new_roles:
                store_role(transaction, stored)
    return files


def _store_file(
    file: EventFile, roles: Roles, spool: Spool, log: ImportLog, target: ImportContext
) -> list[str]:
    """Returns notes for its summary."""
    report_fees(file.fees(), target)
    first_part, void, notes = log.parts, [], dict[str, None]()
    # The next rows are read while the database stores the last.
    with ThreadPoolExecutor(1) as storer:
        storing: Future[list[str]] | None = None
        for cells, share in _commits(_in_storing_order(file)):
            batch = file.parser.read(cells, target.oldest)
            void += [spool.put(batch.void)] if batch.void else []
            notes |= dict.fromkeys(storing.result() if storing else ())
            inserting = Event()
            storing = storer.submit(_store, file, batch, log, target, inserting.set)
            storing.add_done_callback(partial(_set, inserting))
            inserting.wait()  # reading on before that would only take the GIL from the storer
            target.progress(f"storing {PurePath(file.name).name}", share)
        notes |= dict.fromkeys(storing.result() if storing else ())
    if void:
        with target.database.read() as transaction:
            standing = log.events(transaction, first_part)
        for place in void:
            with target.database.write() as transaction:
                refunds, matched = refunds_for(transaction, roles, spool.get(place), standing)
                statuses = log.add_events(transaction, refunds, also=np.array(matched, np.int64))
            target.report.summary.undone += statuses.count(WriteStatus.STORED)
    return list(notes)


def _in_storing_order(file: EventFile) -> Iterator[tuple[Cells, float]]:
    if file.order_matters or not (count := partition_count(file.rows)):
        return file.batches()
    return partitioned((cells for cells, _ in _commits(file.batches())), count)


def _commits(batches: Iterator[tuple[Cells, float]]) -> Iterator[tuple[Cells, float]]:
    """ROWS_PER_COMMIT rows at a time, or fewer where they are long."""
    held, rows = list[Cells](), 0
    for cells, share in batches:
        held, rows = [*held, cells], rows + len(cells)
        while rows >= ROWS_PER_COMMIT or len(held) >= BATCHES_PER_COMMIT:
            first, rest = Cells.join(held).split(ROWS_PER_COMMIT)
            held, rows = [rest] * bool(len(rest)), len(rest)
            yield first, share
    if held:
        yield Cells.join(held), 1.0


def _set(event: Event, _: object) -> None:
    event.set()


def _store(
    file: EventFile,
    batch: ParsedBatch,
    log: ImportLog,
    target: ImportContext,
    on_insert: Callable[[], None],
) -> list[str]:
    report, records, accepted = target.report, batch.records, batch.accepted
    report.reject(file.name, batch.rejected)
    report.skip(batch.skipped)
    changed, refused = export.restore(target.database, [record for _, record in records])
    report.count(changed, out_of=len(records) - len(refused))
    report.reject(file.name, (Rejected(records[at][0], reason) for at, reason in refused.items()))
    with target.database.write() as transaction:
        interactions, transaction.on_insert = _as_stored_before(transaction, batch), on_insert
        statuses = log.add_events(transaction, interactions)
    stored = statuses.count(WriteStatus.STORED)
    report.summary.guest_rows += sum(row.user_id is None for row in interactions)
    report.count(stored, out_of=stored + statuses.count(WriteStatus.DUPLICATE))
    for at, status in enumerate(statuses) if stored < len(statuses) else ():
        if status is WriteStatus.CONFLICT:
            reason = "the event_id is already used for other content"
            report.reject(
                file.name, [Rejected(accepted.lines[at], reason, file.parser.shown(accepted, at))]
            )
        elif status is WriteStatus.ERASED:  # and so not copied to yet another file
            report.reject(file.name, [Rejected(accepted.lines[at], "the user was erased")])
    return batch.notes


def _as_stored_before(transaction: Transaction, batch: ParsedBatch) -> list[Interaction]:
    """Version 0.1.0 kept a rating under its row's own type. Such a row is no new event."""
    rows = batch.interactions
    if not any(has_events(transaction, name or "") for name in set(batch.own_types)):
        return rows
    older = {
        at: row._replace(
            type=name,
            fingerprint=fingerprint(
                row.item_id, name, row.time, row.value, row.event_id, row.occurrence
            ),
        )
        for at, (row, name) in enumerate(zip(rows, batch.own_types, strict=True))
        if row.type != name
    }
    found = dict(compress(older.items(), are_stored(transaction, list(older.values()))))
    batch.notes += [UNTYPED_RATINGS] * bool(found)
    return [found.get(at, row) for at, row in enumerate(rows)]
