"""The events that `deepcf evaluate` works on, from files or from the database."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Literal

import numpy as np

from app.ingest.events import import_events
from app.ingest.parsing.event_columns import event_detector, event_layout
from app.ingest.parsing.fields import columns_of, named
from app.ingest.parsing.options import EventOptions
from app.ingest.sources.file import FileSource
from app.ingest.summary import (
    ImportContext,
    ImportReport,
    ProgressCallback,
    Summary,
    with_file_context,
)
from app.schemas.roles import Roles, StoredRole, type_key
from app.settings import Settings
from app.store.engine.backends import is_configured
from app.store.engine.database import Database, Transaction
from app.store.engine.dry_run import scratch_copy
from app.store.event_arrays import events_after
from app.store.event_types import list_types, read_roles, store_role
from app.store.history import all_interactions
from app.store.id_map import ensure_items, find_users
from app.store.interactions import add_interactions
from app.store.snapshot import read_snapshot
from deepcf.data.events import Events
from deepcf.errors import DeepCFError
from training.data.splits import Split, mostly_timed, split_by_time, split_last
from training.evaluation.compare import sample_negatives
from training.evaluation.holdout import SampledNegatives


@dataclass(frozen=True)
class EvalProtocol:
    split: Literal["replay", "time", "last"] | None = None
    test: Path | None = None
    negatives: str | None = None  # a count, or a file
    seed: int = 0


@dataclass(frozen=True)
class EvalDataset:
    split: Split
    n_items: int
    negatives: SampledNegatives | None
    summary: Summary  # of the files that were read


def load_eval_dataset(
    settings: Settings,
    file: Path | None,
    options: EventOptions,
    protocol: EvalProtocol,
    report: ProgressCallback,
) -> EvalDataset:
    """Files go through the importer into scratch databases, so they read exactly as if imported."""
    summary, negatives, stored = Summary(), protocol.negatives, _set_roles(settings)
    if protocol.test and protocol.split:
        raise DeepCFError("--test and --split both say what to test on; give one of them.")
    if negatives and protocol.split == "replay":
        raise DeepCFError("--negatives does not apply to a replay; use --split time or last.")
    listing = Path(negatives) if negatives and not negatives.isdecimal() else None

    @contextmanager
    def imported(path: Path) -> Iterator[Database]:
        with (
            tempfile.TemporaryDirectory() as folder,
            Database.open(Settings(home=Path(folder), database_url=None)) as scratch,
        ):
            with scratch.write() as transaction:
                for one in stored.values():
                    store_role(transaction, one)
            with ImportReport(summary, Path(folder) / "rejects.csv") as import_report:
                import_events(
                    [path], options, ImportContext(scratch, settings.roles, import_report, report)
                )
            summary.rejects_file = summary.import_id = None
            yield scratch

    with ExitStack() as stack:
        database = stack.enter_context(imported(file) if file else Database.open(settings))
        with database.read() as transaction:
            roles = read_roles(transaction, settings.roles)
            snapshot, state = read_snapshot(transaction, settings.roles), transaction.state
            # A test file's ratings are on the training events' scale, however few of them it has.
            stored |= {
                type_key(one.name): StoredRole(one.name, one.role, one.scale)
                for one in list_types(transaction, settings.roles)
                if one.scale
            }
        holdout, candidates = None, None
        if protocol.test or listing:
            scratch = database if file else stack.enter_context(scratch_copy(database))
            transaction = stack.enter_context(scratch.write())
            if protocol.test:
                with imported(protocol.test) as tests, tests.read() as reading:
                    holdout = _added(transaction, reading, roles)
            if source := listing or (None if negatives else protocol.test):
                candidates = _listed_candidates(transaction, source, options)
            state = transaction.state

    events = snapshot.events
    split = _split(events, protocol) if holdout is None else Split(events, holdout, "file")
    split = split.with_catalogue(snapshot)
    if negatives and not listing:
        candidates = sample_negatives(split, int(negatives), protocol.seed)
    lacking = np.setdiff1d(split.holdout.user, candidates.users if candidates else [])
    if (listing or candidates) and len(lacking):
        raise DeepCFError(
            f"{listing or protocol.test} has no negatives for {len(lacking):,} of the tested "
            "users; complete it, or give --negatives 99."
        )
    return EvalDataset(split, state.next_item, candidates, summary)


def _set_roles(settings: Settings) -> dict[str, StoredRole]:
    """Those that somebody has set in this installation, if there is one."""
    if not is_configured(settings):
        return {}
    with Database.open(settings) as database, database.read() as transaction:
        return {key: one for key, one in read_roles(transaction, {}).stored.items() if one.role}


def _split(events: Events, protocol: EvalProtocol) -> Split:
    if protocol.split in ("replay", "time") and not events.timed.any():
        raise DeepCFError("These events have no times to split by; use --split last.")
    by_time = "time" if protocol.negatives else "replay"
    match protocol.split or (by_time if mostly_timed(events) else "last"):
        case "replay":
            return split_by_time(events, method="replay")
        case "time":
            return split_by_time(events)
    return split_last(events, protocol.seed)


def _added(transaction: Transaction, tests: Transaction, roles: Roles) -> Events:
    """The test events under the training events' keys. One that equals those is no duplicate."""
    before = transaction.state.last_interaction
    rows = [
        row._replace(event_id=None, occurrence=-at)
        for at, row in enumerate(all_interactions(tests), 1)
    ]
    add_interactions(transaction, [rows], all_or_nothing=False)
    return events_after(transaction, roles, before)


def _listed_candidates(
    transaction: Transaction, path: Path, options: EventOptions
) -> SampledNegatives | None:
    """From a `negatives` column of ids with spaces between, or He et al.'s `.negative` file."""
    with with_file_context(path):
        listed = dict(_negatives(path, options))
    users = find_users(transaction, listed)
    items = ensure_items(transaction, (item for ids in listed.values() for item in ids))
    by_user = {
        users[name].owner: np.array([items[item] for item in listed[name]], dtype=np.int64)
        for name in users
    }
    return (
        SampledNegatives(np.array(sorted(by_user)), [by_user[user] for user in sorted(by_user)])
        if by_user
        else None
    )


def _negatives(path: Path, options: EventOptions) -> Iterator[tuple[str, list[str]]]:
    with FileSource(path, options.encoding).open(event_detector(options).score) as table:
        columns = [one.at for one in named("negatives", columns_of(table.header))]
        user = event_layout(table, options)[1].columns["user"][0].at if columns else 0
        for row in chain.from_iterable(table.batches(None)):
            if columns and not row.fault and len(row.cells) > max(columns[0], user):
                cell = row.cells[columns[0]] or ""
                yield (
                    str(row.cells[user]),
                    cell.split() if isinstance(cell, str) else [*map(str, cell)],
                )
            elif not row.fault and str(row.cells[0]).startswith(
                "("
            ):  # (user,item), then the negatives
                yield row.cells[0].strip("()").partition(",")[0], list(row.cells[1:])
            elif columns:
                raise DeepCFError(f"line {row.line} has no readable negatives; correct it.")
