"""One file of events. A first pass settles every doubt, so a refused file stores nothing."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from itertools import compress, count, islice, repeat
from operator import itemgetter, not_
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from app.importing import export
from app.importing.cells import DecimalMark, Ids, Numbers, distinct, read_each
from app.importing.columns import EVENT_COLUMNS, Finder
from app.importing.formats import open_table
from app.importing.summary import FileSummary, Reporter
from app.importing.tables import Row, Source, Table
from app.importing.times import Times
from app.records import Interaction
from app.roles import plain_name
from app.store.interactions import fingerprint
from deepcf.errors import DeepCFError

ROWS_AT_ONCE = 5_000
MOST_TYPES_SHOWN = 50
ROLES = ("user", "item", "type", "time", "value", "event-id")


@dataclass(frozen=True)
class EventOptions:
    columns: dict[str, str] = field(default_factory=dict)
    type: str | None = None
    time_format: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    ordered: bool = False


class Reading(NamedTuple):
    """What some rows turned out to be."""

    interactions: list[Interaction]
    accepted: list[Row]  # one for each interaction
    records: list[tuple[Row, export.Record]]  # an export's other lines
    rejected: list[tuple[Row, str]]


class EventFile:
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
        self._occurrences = Counter[tuple[Any, ...]]()
        self._readers: dict[str, Callable[[Sequence[Any]], Sequence[Any]]] = {
            **{role: ids.read_all for role, ids in self.ids.items()},
            "time": self.times.read_all,
            "value": partial(read_each, self.numbers.read),
        }
        self.summary = self._summarise(table)

    def open(self) -> AbstractContextManager[Table]:
        return open_table(self.source, self.finder.score)

    def read(self, rows: list[Row]) -> Reading:
        """A column at a time, which is several times quicker than a row at a time."""
        reading = Reading([], [], [], [])
        rows = self._of_events(rows, reading)
        cells = [row.cells for row in rows]
        columns: list[Sequence[Any]] = [
            self._readers[role](self._column(cells, role))
            if role in self.columns and rows
            else [None] * len(rows)
            for role in ROLES
        ]
        if faults := _faults(columns):
            reading.rejected.extend((rows[at], reason) for at, reason in faults.items())
            reading.rejected.sort(key=lambda rejected: rejected[0].line)
            kept = [at not in faults for at in range(len(rows))]
            rows, cells = list(compress(rows, kept)), list(compress(cells, kept))
            columns = [list(compress(column, kept)) for column in columns]
        kinds = {
            kind: self.options.type or (kind and kind.strip()) or None for kind in set(columns[2])
        }
        columns[2] = list(map(kinds.__getitem__, columns[2]))
        self.types.update(islice(kinds.values(), max(MOST_TYPES_SHOWN - len(self.types), 0)))
        ordered, occurrences = [False] * len(rows), [0] * len(rows)
        if None in columns[3]:
            ordered, occurrences = self._place_untimed(cells, columns)
        prints = map(fingerprint, *columns[1:], occurrences)
        fields = zip(*columns, ordered, occurrences, repeat(True), prints)
        reading.interactions.extend(map(partial(tuple.__new__, Interaction), fields))
        reading.accepted.extend(rows)
        return reading

    def _of_events(self, rows: list[Row], reading: Reading) -> list[Row]:
        """Sets the other rows aside."""
        events, kind = [], self.record_column
        for row in rows:
            if row.fault:
                reading.rejected.append((row, f"the row {row.fault}"))
            elif kind is not None and row.cells[kind] is not None:
                try:
                    reading.records.append((row, export.read_record(self.header, row.cells)))
                except ValueError as error:
                    reading.rejected.append((row, str(error)))
            elif len(row.cells) < self.width:
                reading.rejected.append((row, "the row has too few cells"))
            else:
                events.append(row)
        return events

    def _place_untimed(
        self, cells: list[Sequence[Any]], columns: list[Sequence[Any]]
    ) -> tuple[list[bool], list[int]]:
        """Whether each row is in order, and how many equal ones came before it."""
        ordered = [time is None for time in columns[3]]
        if not self.options.ordered:
            at = self.order_column
            ordered = [
                untimed and at is not None and row[at] is True
                for untimed, row in zip(ordered, cells, strict=True)
            ]
        occurrences = [0] * len(cells)
        for at in compress(count(), map(self._repeated.__contains__, self._pairs(cells))):
            if columns[3][at] is None and columns[5][at] is None:
                row = (*(column[at] for column in columns), ordered[at])
                occurrences[at] = self._occurrences[row]
                self._occurrences[row] += 1
        return ordered, occurrences

    def _observe(self, table: Table, report: Reporter) -> set[int]:
        """Returns the user and item pairs that stand more than once among the untimed rows."""
        pairs = array("q")
        while rows := list(islice(table.rows, ROWS_AT_ONCE)):
            cells = [row.cells for row in rows if not row.fault and len(row.cells) >= self.width]
            for role in ("user", "item"):
                self.ids[role].observe(self._column(cells, role))
            for cell in distinct(self._column(cells, "value")) if "value" in self.columns else ():
                self.numbers.observe(cell)
            if "time" in self.columns and cells:
                times = list(map(itemgetter(self.columns["time"]), cells))
                self.times.observe(times)
                cells = list(compress(cells, map(not_, map(Times.is_given, times))))
            pairs.extend(self._pairs(cells))
            report(f"checking {self.source.path.name}", self.source.share_read)
        hashes = np.frombuffer(pairs, dtype=np.int64)
        hashes.sort()
        return set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())

    def _pairs(self, cells: list[Sequence[Any]]) -> Iterator[int]:
        users, items = (map(str, self._column(cells, role)) for role in ("user", "item"))
        return map(hash, zip(users, items, strict=True))

    def _column(self, cells: list[Sequence[Any]], role: str) -> list[Any]:
        column = list(map(itemgetter(self.columns[role]), cells))
        if role != "time" or "time of day" not in self.columns:
            return column
        return [
            f"{day} {clock or ''}" if Times.is_given(day) else day
            for day, clock in zip(column, self._column(cells, "time of day"), strict=True)
        ]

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


def _faults(columns: list[Sequence[Any]]) -> dict[int, str]:
    """The first thing that is wrong with each row, by its place."""
    faults: dict[int, str] = {}
    for role, column in zip(ROLES, columns, strict=True):
        if any(issubclass(kind, ValueError) for kind in set(map(type, column))):
            for at, value in enumerate(column):
                if isinstance(value, ValueError):
                    faults.setdefault(at, f"the {role} {value}")
    for role, column in zip(("user", "item"), columns, strict=False):
        for at in compress(count(), map(not_, column)):
            faults.setdefault(at, f"the {role} is missing")
    return faults
