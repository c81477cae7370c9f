"""`deepcf import`. A first pass settles every doubt, so a refused file stores nothing."""

from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from app.importing import export
from app.importing.cells import DecimalMark, Ids, Numbers
from app.importing.columns import EVENT_COLUMNS, Finder
from app.importing.formats import open_table
from app.importing.summary import Destination, FileSummary, Ledger, Reporter, naming
from app.importing.tables import Row, Source, Table
from app.importing.times import Times
from app.records import Interaction
from app.roles import plain_name
from app.store.database import Database
from app.store.interactions import Fate, add_interactions
from deepcf.errors import DeepCFError

ROWS_PER_COMMIT = 20_000
MOST_TYPES_SHOWN = 50
REFUSED = {
    Fate.CONFLICT: "the event_id is already used for other content",
    Fate.ERASED: "the user was erased",
}


@dataclass(frozen=True)
class EventOptions:
    columns: dict[str, str] = field(default_factory=dict)
    type: str | None = None
    time_format: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    ordered: bool = False


def import_events(paths: Sequence[Path], options: EventOptions, destination: Destination) -> None:
    ledger, report, files = destination.ledger, destination.report, []
    for path in paths:
        with naming(path):
            files.append(_EventFile(path, options, report))
            ledger.summary.files.append(files[-1].summary)
    for file in files:
        with naming(file.source.path), file.open() as table:
            while rows := list(islice(table.rows, ROWS_PER_COMMIT)):
                _store(file, rows, destination.database, ledger)
                report(f"storing {file.source.path.name}", file.source.share_read)
        shown = sorted(file.types, key=str)[:MOST_TYPES_SHOWN]
        ledger.summary.roles |= {name or "": destination.roles.of(name) for name in shown}


def _store(file: "_EventFile", rows: list[Row], database: Database, ledger: Ledger) -> None:
    accepted, interactions, records = [], [], []
    for row in rows:
        try:
            if row.fault:
                raise ValueError(f"the row {row.fault}")
            if file.record_column is not None and row.cells[file.record_column] is not None:
                records.append((row, export.read_record(file.header, row.cells)))
            else:
                interactions.append(file.read(row.cells))
                accepted.append(row)
        except ValueError as error:
            ledger.reject(file.source.path, row, str(error))
    changed, refused = export.restore(database, [record for _, record in records])
    ledger.count(changed, out_of=len(records) - len(refused))
    for place, reason in refused.items():
        ledger.reject(file.source.path, records[place][0]._replace(cells=[]), reason)
    with database.write() as transaction:
        (fates,) = add_interactions(transaction, [interactions], all_or_nothing=False)
    stored = fates.count(Fate.STORED)
    ledger.count(stored, out_of=stored + fates.count(Fate.DUPLICATE))
    if stored < len(fates):
        for row, fate in zip(accepted, fates, strict=True):
            if fate is Fate.CONFLICT or fate is Fate.ERASED:
                # An erased user's row is not copied to yet another file.
                shown = row._replace(cells=[]) if fate is Fate.ERASED else row
                ledger.reject(file.source.path, shown, REFUSED[fate])


class _EventFile:
    def __init__(self, path: Path, options: EventOptions, report: Reporter) -> None:
        self.source, self.options = Source(path, options.encoding), options
        self.finder = Finder(EVENT_COLUMNS, options.columns)
        self.types: set[str | None] = set()
        with self.open() as table:
            self.header = table.header
            self.record_column = export.record_column(table)
            self.columns = self.finder.find(table.header + export.absent_columns(table))
            self.ids = {
                role: Ids(spreadsheet=table.spreadsheet)
                for role in ("user", "item", "type", "event-id")
            }
            self.times, self.numbers = Times(options.time_format), Numbers(options.decimal)
            self.order_column = (
                table.header.index("ordered")
                if not table.spreadsheet and "ordered" in table.header
                else None
            )
            self.width = max(self.columns.values()) + 1
            self._check_for_overlooked_time()
            self._repeated = self._observe(table, report)
        self.times.settle()
        self.numbers.settle()
        self._occurrences = Counter[Interaction]()
        readers: dict[str, Callable[[Any], Any]] = {
            role: ids.read for role, ids in self.ids.items()
        }
        readers |= {"time": self.times.read, "value": self.numbers.read}
        self._readers = [
            (role, self.columns.get(role), readers[role])
            for role in ("user", "item", "type", "time", "value", "event-id")
        ]
        self.summary = self._summarise(table)

    def open(self) -> AbstractContextManager[Table]:
        return open_table(self.source, self.finder.score)

    def read(self, cells: Sequence[Any]) -> Interaction:
        if len(cells) < self.width:
            raise ValueError("the row has too few cells")
        cells, values = self._with_time_of_day(cells), []
        for role, at, reader in self._readers:
            try:
                values.append(None if at is None else reader(cells[at]))
            except ValueError as error:
                raise ValueError(f"the {role} {error}") from None
        user, item, kind, time, value, event_id = values
        if user is None or item is None:
            raise ValueError(f"the {'user' if user is None else 'item'} is missing")
        kind = self.options.type or (kind and kind.strip()) or None
        if len(self.types) < MOST_TYPES_SHOWN:
            self.types.add(kind)
        if time is not None:
            return Interaction(user, item, kind, time, value, event_id)
        ordered = self.options.ordered or (
            self.order_column is not None and cells[self.order_column] is True
        )
        row = Interaction(user, item, kind, None, value, event_id, ordered)
        if event_id is None and self._pair(cells) in self._repeated:
            self._occurrences[row] += 1
            return row._replace(occurrence=self._occurrences[row] - 1)
        return row

    def _observe(self, table: Table, report: Reporter) -> set[int]:
        """Returns the user and item pairs that stand more than once among the untimed rows."""
        watchers: dict[str, Callable[[Any], None]] = {
            "time": self.times.observe,
            "value": self.numbers.observe,
        }
        watchers |= {role: self.ids[role].observe for role in ("user", "item")}
        watching = [
            (self.columns[role], watch) for role, watch in watchers.items() if role in self.columns
        ]
        time, pairs = self.columns.get("time"), array("q")
        for row in table.rows:
            if row.fault or len(row.cells) < self.width:
                continue
            for at, watch in watching:
                watch(row.cells[at])
            if time is None or not Times.is_given(row.cells[time]):
                pairs.append(self._pair(row.cells))
            if row.line % ROWS_PER_COMMIT == 0:
                report(f"checking {self.source.path.name}", self.source.share_read)
        hashes = np.frombuffer(pairs, dtype=np.int64)
        hashes.sort()
        return set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())

    def _pair(self, cells: Sequence[Any]) -> int:
        return hash((str(cells[self.columns["user"]]), str(cells[self.columns["item"]])))

    def _with_time_of_day(self, cells: Sequence[Any]) -> Sequence[Any]:
        if "time of day" not in self.columns or not Times.is_given(cells[self.columns["time"]]):
            return cells
        joined = list(cells)
        joined[self.columns["time"]] = (
            f"{cells[self.columns['time']]} {cells[self.columns['time of day']] or ''}"
        )
        return joined

    def _check_for_overlooked_time(self) -> None:
        """Stored without their times, the events could not be corrected by a second import."""
        if "time" in self.columns or "time" in self.options.columns or self.options.ordered:
            return
        for name in self.header:
            if any(word in plain_name(name) for word in ("date", "time")) or name.lower().endswith(
                ("_at", " at", "_on", "_ts")
            ):
                raise DeepCFError(
                    f"{name!r} may be the time of each event; say so with --time-column, "
                    "or give --time-column '' if no column is."
                )

    def _summarise(self, table: Table) -> FileSummary:
        notes = list(table.notes)
        notes += [
            f"dropped the .0 that every {role} id ends in"
            for role, ids in self.ids.items()
            if ids.all_end_in_zero
        ]
        if self.times.format:
            notes.append(f"read times as {self.times.format}")
        if "time" not in self.columns and self.order_column is None:
            order = (
                "in each user's row order"
                if self.options.ordered
                else "without order (see --ordered)"
            )
            notes.append(f"no time column, so the events are stored {order}")
        columns = {
            role: self.header[at] for role, at in self.columns.items() if at < len(self.header)
        }
        return FileSummary(file=str(self.source.path), columns=columns, notes=notes)
