"""One file of events. A first pass infers its formats, so a refused file stores nothing."""

from array import array
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import compress, count, repeat
from operator import itemgetter, not_
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from app import limits
from app.ingest import export
from app.ingest.fees import FeeLines
from app.ingest.parsing.columns import EVENT_COLUMNS, LINE_TITLE, ColumnDetector, holds_ratings
from app.ingest.parsing.timestamps import TimeParser
from app.ingest.parsing.values import (
    DecimalMark,
    IdParser,
    NumberParser,
    distinct,
    is_missing,
    read_each,
)
from app.ingest.sources.file import FileSource, open_table
from app.ingest.sources.table import Row, Table
from app.ingest.summary import FileSummary, ProgressCallback
from app.ingest.type_check import TypesFound
from app.schemas.records import Interaction, fingerprint
from app.schemas.roles import Roles, plain_name, type_key
from deepcf.errors import DeepCFError

FIELDS = ("user", "item", "type", "time", "value", "event-id", "order", "price")
DETAILS = FIELDS[-2:]  # a row whose cell for one of these cannot be read is stored without it
ORDER = FIELDS.index("order")
RATING = "rating"
# Past these, a column is no list of types, and more ratings say nothing more about their scale.
MAX_TYPES, MAX_RATINGS = 20 * limits.EVENT_TYPES, 100_000


@dataclass(frozen=True)
class EventOptions:
    columns: dict[str, str] = field(default_factory=dict)
    type: str | None = None
    time_format: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    ordered: bool = False


class ParsedBatch(NamedTuple):
    """What some rows turned out to be."""

    interactions: list[Interaction]
    accepted: list[Row]  # one for each interaction
    records: list[tuple[Row, export.Record]]  # an export's other lines
    rejected: list[tuple[Row, str]]
    own_types: list[str | None]  # where there is a rating column: each row's type in the file


class EventFile:
    def __init__(
        self, path: Path, options: EventOptions, roles: Roles, progress: ProgressCallback
    ) -> None:
        self.source, self.options = FileSource(path, options.encoding), options
        self.detector = ColumnDetector(EVENT_COLUMNS, options.columns)
        with self.open() as table:
            self._choose_columns(table)
            self.ids = {
                name: IdParser(spreadsheet=table.spreadsheet)
                for name in ("user", "item", "type", "event-id", "order")
            }
            self.times = TimeParser(options.time_format)
            self.numbers, self.prices = NumberParser(options.decimal), NumberParser(options.decimal)
            self._fees = FeeLines()
            self.types = TypesFound(is_export=self.record_column is not None)
            self._is_rated = lru_cache(MAX_TYPES)(lambda name: roles.of(name) == "rated")
            self._ratings = Counter[tuple[str, Any]]()
            self._repeated = self._observe(table, progress)
        self.times.infer_format()
        self.numbers.infer_format()
        self.prices.infer_format()
        for (name, cell), rows in self._ratings.items():
            with suppress(ValueError):  # its rows are rejected later
                rating = self.numbers.read(cell)
                self.types.ratings[name][rating or 0.0] += rows
        self._occurrences = Counter[tuple[Any, ...]]()
        self._readers: dict[str, Callable[[Sequence[Any]], Sequence[Any]]] = {
            **{name: ids.read_all for name, ids in self.ids.items()},
            "time": self.times.read_all,
            "value": partial(read_each, self.numbers.read),
            "price": partial(read_each, self.prices.read),
        }
        self.summary = self._summarise(table)

    def open(self) -> AbstractContextManager[Table]:
        return open_table(self.source, self.detector.score)

    def read(self, rows: list[Row]) -> ParsedBatch:
        """A column at a time, which is several times quicker than a row at a time."""
        batch = ParsedBatch([], [], [], [], [])
        rows = self._of_events(rows, batch)
        cells = [row.cells for row in rows]
        columns: list[Sequence[Any]] = [
            self._readers[name](self._column(cells, name))
            if name in self.columns and rows
            else [None] * len(rows)
            for name in FIELDS
        ]
        columns[ORDER:] = map(self._readable, DETAILS, columns[ORDER:])
        if faults := _faults(columns):
            batch.rejected.extend((rows[at], reason) for at, reason in faults.items())
            batch.rejected.sort(key=lambda rejected: rejected[0].line)
            kept = [at not in faults for at in range(len(rows))]
            rows, cells = list(compress(rows, kept)), list(compress(cells, kept))
            columns = [list(compress(column, kept)) for column in columns]
        columns[2] = self._own_types(columns[2])
        ordered, occurrences = [False] * len(rows), [0] * len(rows)
        if None in columns[3]:
            ordered, occurrences = self._place_untimed(cells, columns)
        if self.has_ratings:
            batch.own_types.extend(columns[2])
            columns[2] = _with_ratings(columns[2], columns[4])
        prints = map(fingerprint, *columns[1:ORDER], occurrences)
        fields = zip(*columns[:ORDER], ordered, *columns[ORDER:], occurrences, repeat(True), prints)
        batch.interactions.extend(map(partial(tuple.__new__, Interaction), fields))
        batch.accepted.extend(rows)
        return batch

    def fees(self) -> dict[str, str]:
        """The titles of the items that look like no product, by id."""
        found = self._fees.found()
        ids = read_each(self.ids["item"].read, list(found))
        return {
            name: title
            for name, title in zip(ids, found.values(), strict=True)
            if type(name) is str
        }

    def _readable(self, name: str, column: Sequence[Any]) -> Sequence[Any]:
        if not _has_errors(column):
            return column
        error = next(value for value in column if isinstance(value, ValueError))
        if (
            note := f"stored some rows without their {name}, which {error}"
        ) not in self.summary.notes:
            self.summary.notes.append(note)
        return [None if isinstance(value, ValueError) else value for value in column]

    def _choose_columns(self, table: Table) -> None:
        """`used` are the table's columns that are read. All other places are among those."""
        header, is_export = table.header, export.is_export(table)
        found = self.detector.find(header + export.absent_columns(table))
        found = {name: at for name, at in found.items() if at < len(header)}
        if not is_export:
            titles = [at for at in LINE_TITLE.matches(header) if at not in found.values()]
            found |= {"title": titles[0]} if titles else {}
        ordering = (
            [header.index("ordered")] if "ordered" in header and not table.spreadsheet else []
        )
        self.used = range(len(header)) if is_export else sorted({*found.values(), *ordering})
        self.names = [header[at] for at in self.used]
        self.columns = {name: self.used.index(at) for name, at in found.items()}
        self.order_column = self.used.index(ordering[0]) if ordering else None
        self.record_column = header.index(export.KIND) if is_export else None
        self.has_ratings = (
            "value" in found and holds_ratings(header[found["value"]]) and not self.options.type
        )
        self._check_for_overlooked_time(header)

    def _of_events(self, rows: list[Row], batch: ParsedBatch) -> list[Row]:
        """Sets the other rows aside."""
        events, kind = [], self.record_column
        for row in rows:
            if row.fault:
                batch.rejected.append((row, f"the row {row.fault}"))
            elif kind is not None and row.cells[kind] is not None:
                try:
                    batch.records.append((row, export.read_record(self.names, row.cells)))
                except ValueError as error:
                    batch.rejected.append((row, str(error)))
            else:
                events.append(row)
        return events

    def _own_types(self, column: Sequence[Any]) -> list[str | None]:
        names = {
            cell: self.options.type or (isinstance(cell, str) and cell.strip()) or None
            for cell in set(column)
        }
        return list(map(names.__getitem__, column))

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
                row = tuple(column[at] for column in columns[:ORDER])
                row += (None if row[0] else columns[ORDER][at],)  # a guest goes by their order
                occurrences[at] = self._occurrences[row]
                self._occurrences[row] += 1
        return ordered, occurrences

    def _observe(self, table: Table, progress: ProgressCallback) -> set[int]:
        """Returns the user and item pairs that occur more than once among the untimed rows."""
        pairs = array("q")
        for rows in table.batches(self.used):
            batch = ParsedBatch([], [], [], [], [])
            cells = [row.cells for row in self._of_events(rows, batch)]
            self.types.declared |= {
                type_key(record.name)
                for _, record in batch.records
                if type(record) is export.TypeRecord
            }
            for name in self.columns.keys() & {"user", "item", "order"}:
                self.ids[name].observe(self._column(cells, name))
            if "title" in self.columns:
                self._fees.observe(self._column(cells, "item"), self._column(cells, "title"))
            for cell in distinct(self._column(cells, "price")):
                self.prices.observe(cell)
            values = self._column(cells, "value")
            for cell in distinct(values):
                self.numbers.observe(cell)
            self._observe_types(self._column(cells, "type"), values)
            if "time" in self.columns and cells:
                times = list(map(itemgetter(self.columns["time"]), cells))
                self.times.observe(times)
                cells = list(compress(cells, map(not_, map(TimeParser.is_given, times))))
            pairs.extend(self._pairs(cells))
            progress(f"checking {self.source.path.name}", self.source.share_read)
        hashes = np.frombuffer(pairs, dtype=np.int64)
        hashes.sort()
        return set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())

    def _observe_types(self, cells: list[Any], values: list[Any]) -> None:
        names = self._own_types(self.ids["type"].read_all(cells))
        if self.has_ratings:
            values = read_each(lambda cell: None if is_missing(cell) else cell, values)
            names = _with_ratings(names, values)
        self.types.rows.update(names)
        if len(self.types.rows) > MAX_TYPES and not self.types.is_export:
            raise DeepCFError(
                f"it has over {MAX_TYPES:,} event types, and the limit is {limits.EVENT_TYPES}; "
                "name another column with --type-column, or '' for none."
            )
        if len(self._ratings) < MAX_RATINGS and any(map(self._is_rated, set(names))):
            self._ratings.update(
                (name or "", value)
                for name, value in zip(names, values, strict=True)
                if self._is_rated(name) and isinstance(value, Hashable) and not is_missing(value)
            )

    def _pairs(self, cells: list[Sequence[Any]]) -> Iterator[int]:
        users, items = (map(str, self._column(cells, role)) for role in ("user", "item"))
        return map(hash, zip(users, items, strict=True))

    def _column(self, cells: list[Sequence[Any]], name: str) -> list[Any]:
        if name not in self.columns:
            return [None] * len(cells)
        column = list(map(itemgetter(self.columns[name]), cells))
        if name != "time" or "time of day" not in self.columns:
            return column
        return [
            f"{day} {clock or ''}" if TimeParser.is_given(day) else day
            for day, clock in zip(column, self._column(cells, "time of day"), strict=True)
        ]

    def _check_for_overlooked_time(self, header: list[str]) -> None:
        """Stored without their times, the events could not be corrected by a second import."""
        if "time" in self.columns or "time" in self.options.columns or self.options.ordered:
            return
        for name in header:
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
        columns = {name: self.names[at] for name, at in self.columns.items()}
        return FileSummary(file=str(self.source.path), columns=columns, notes=notes)


def _with_ratings(types: Sequence[str | None], ratings: Sequence[object]) -> list[str | None]:
    """A row with a rating is one, unless its type says more than that the item was consumed."""
    usual = Roles({})
    rated = {name: RATING if usual.of(name) == "consumed" else name for name in set(types)}
    return [
        name if rating is None else rated[name] for name, rating in zip(types, ratings, strict=True)
    ]


def _faults(columns: list[Sequence[Any]]) -> dict[int, str]:
    """The first thing that is wrong with each row, by its place."""
    faults: dict[int, str] = {}
    for role, column in zip(FIELDS, columns, strict=True):
        if _has_errors(column):
            for at, value in enumerate(column):
                if isinstance(value, ValueError):
                    faults.setdefault(at, f"the {role} {value}")
    for at in compress(count(), map(not_, columns[0])):
        if not columns[ORDER][at]:
            faults.setdefault(at, "the user is missing")
    for at in compress(count(), map(not_, columns[1])):
        faults.setdefault(at, "the item is missing")
    return faults


def _has_errors(column: Sequence[Any]) -> bool:
    return any(issubclass(kind, ValueError) for kind in set(map(type, column)))
