"""`deepcf import`: checks every file, and then stores their rows."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import compress
from pathlib import Path

from app.ingest import export
from app.ingest.fees import report_fees
from app.ingest.parsing.event_rows import EventFile, EventOptions, ParsedBatch
from app.ingest.sources.table import Row
from app.ingest.summary import ImportContext, with_file_context
from app.ingest.type_check import roles_to_store, scales_to_store
from app.schemas.records import Interaction, fingerprint
from app.schemas.roles import type_key
from app.store.daily_counts import counts_by_type
from app.store.engine.database import Transaction
from app.store.event_types import has_events, read_roles, store_role
from app.store.interactions import WriteStatus, add_interactions, are_stored

ROWS_PER_COMMIT, BATCHES_PER_COMMIT, MAX_TYPES_SHOWN = 20_000, 64, 50
UNTYPED_RATINGS = (
    "some of its ratings are stored already without the type rating, so they count as consumed; "
    "if all events with no type are ratings, run `deepcf types set '' rated --scale TOP`"
)


def import_events(paths: Sequence[Path], options: EventOptions, target: ImportContext) -> None:
    files = _checked(paths, options, target)
    for file in files:
        path = file.source.path
        report_fees(file.fees(), target)
        # The next rows are read while the database stores the last.
        with with_file_context(path), file.open() as table, ThreadPoolExecutor(1) as storer:
            storing: Future[None] | None = None
            for rows in _commits(table.batches(file.used)):
                batch = file.read(rows)
                if storing:
                    storing.result()
                storing = storer.submit(_store, file, batch, target)
                target.progress(f"storing {path.name}", file.source.share_read)
            if storing:
                storing.result()
    with target.database.read() as transaction:
        roles, summary = read_roles(transaction, target.overrides), target.report.summary
    for name, _ in (
        pair for file in files for pair in file.types.rows.most_common(MAX_TYPES_SHOWN)
    ):
        summary.roles[name or ""] = roles.of(name)
        if roles.of(name) == "rated":
            summary.scales[name or ""] = roles.scale(name)


def _commits(batches: Iterator[list[Row]]) -> Iterator[list[Row]]:
    """ROWS_PER_COMMIT rows at a time, or fewer where they are long."""
    rows, held = list[Row](), 0
    for batch in batches:
        rows, held = rows + batch, held + 1
        while len(rows) >= ROWS_PER_COMMIT or held >= BATCHES_PER_COMMIT:
            yield rows[:ROWS_PER_COMMIT]
            rows, held = rows[ROWS_PER_COMMIT:], 0
    if rows:
        yield rows


def _checked(
    paths: Sequence[Path], options: EventOptions, target: ImportContext
) -> list[EventFile]:
    """Validates every file, and then stores the roles and scales that follow from them."""
    with target.database.read() as transaction:
        roles = read_roles(transaction, target.overrides)
        with_events = set(map(type_key, counts_by_type(transaction)))
    files, new_roles = [], []
    for path in paths:
        with with_file_context(path):
            files.append(EventFile(path, options, roles, target.progress))
            new_roles += roles_to_store(files[-1].types, roles)
            target.report.summary.files.append(files[-1].summary)
    if new_roles := new_roles + scales_to_store([file.types for file in files], roles, with_events):
        with target.database.write() as transaction:
            for stored in new_roles:
                store_role(transaction, stored)
    return files


def _store(file: EventFile, batch: ParsedBatch, target: ImportContext) -> None:
    path, report, records = file.source.path, target.report, batch.records
    for row, reason in batch.rejected:
        report.reject(path, row, reason, file.names)
    changed, refused = export.restore(target.database, [record for _, record in records])
    report.count(changed, out_of=len(records) - len(refused))
    for place, reason in refused.items():
        report.reject(path, records[place][0], reason)
    with target.database.write() as transaction:
        interactions = _as_stored_before(transaction, file, batch)
        (statuses,) = add_interactions(transaction, [interactions], all_or_nothing=False)
    stored = statuses.count(WriteStatus.STORED)
    report.summary.guest_rows += sum(row.user_id is None for row in interactions)
    report.count(stored, out_of=stored + statuses.count(WriteStatus.DUPLICATE))
    if stored < len(statuses):
        for row, status in zip(batch.accepted, statuses, strict=True):
            if status is WriteStatus.CONFLICT:
                report.reject(
                    path, row, "the event_id is already used for other content", file.names
                )
            elif status is WriteStatus.ERASED:  # and so not copied to yet another file
                report.reject(path, row, "the user was erased")


def _as_stored_before(
    transaction: Transaction, file: EventFile, batch: ParsedBatch
) -> list[Interaction]:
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
    if found and UNTYPED_RATINGS not in file.summary.notes:
        file.summary.notes.append(UNTYPED_RATINGS)
    return [found.get(at, row) for at, row in enumerate(rows)]
