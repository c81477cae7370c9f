"""The first pass over a file of events. It infers the formats, so a refused file stores nothing."""

from array import array
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import compress
from operator import not_

import numpy as np

from app import limits
from app.ingest import export
from app.ingest.fees import FeeLines
from app.ingest.parsing.cells import Cells, blank_test, cells_of
from app.ingest.parsing.event_columns import event_layout
from app.ingest.parsing.event_rows import EventParser, pairs_of, with_ratings
from app.ingest.parsing.options import EventOptions
from app.ingest.parsing.order_lines import OrderLines
from app.ingest.parsing.overlooked import OF_EVENTS, Overlooked
from app.ingest.parsing.timestamps import TimeParser
from app.ingest.parsing.values import distinct, is_missing, read_each
from app.ingest.sources.table import Table
from app.ingest.spool import Spool
from app.ingest.summary import FileSummary
from app.ingest.type_check import TypesFound
from app.schemas.roles import Roles, type_key
from deepcf.errors import DeepCFError

# Past these, a column is no list of types, and more ratings say nothing more about their scale.
MAX_TYPES, MAX_RATINGS = 20 * limits.EVENT_TYPES, 100_000


class EventFile:
    def __init__(
        self, name: str, table: Table, options: EventOptions, roles: Roles, spool: Spool
    ) -> None:
        self.name, self.rows, self._spool, self._places = name, 0, spool, list[int]()
        self.types = TypesFound(is_export=export.is_export(table))
        self._table, self.layout = event_layout(table, options)
        self._is_blank = blank_test(spreadsheet=table.spreadsheet)
        self._lines = OrderLines(self.layout, options, self._is_blank)
        self._overlooked, self._fees = Overlooked(self.layout, OF_EVENTS), FeeLines()
        self.parser = EventParser(self.layout, self._lines, options, roles, table.spreadsheet)
        self._is_rated = lru_cache(MAX_TYPES)(lambda name: roles.of(name) == "rated")
        self._ratings, self._untimed = Counter[tuple[str, object]](), array("q")
        self._options, self._notes = options, list(table.notes)

    def check(self) -> Iterator[None]:
        """Reads the whole table into the spool, and yields after each batch."""
        blanks = {**self.layout.profile.blanks}
        if guests := [name for name in self._options.guest_ids if name]:
            numbers = [int(name) for name in guests if name.lstrip("-").isdecimal()]
            blanks["user"] = [*guests, *numbers, *(f"{number}.0" for number in numbers)]
        elif self._options.guest_ids:
            blanks.pop("user", None)
        columns = self.layout.columns | self._overlooked.columns
        for cells in cells_of(self._table, columns, blanks):
            self.rows += len(cells) + len(cells.unreadable)
            self._overlooked.observe(cells)
            self._join_cells(cells)
            self._observe(cells)
            self._places.append(self._spool.put(cells))
            yield
        del self._table  # a workbook is in memory whole
        self._overlooked.check()
        self._lines.finish()
        # Of two rows with one event id, and of untimed rows, it matters which comes first.
        self.order_matters = (
            self.types.is_export or bool(self._untimed) or "event-id" in self.layout.columns
        )
        self._infer_formats()

    def batches(self) -> Iterator[tuple[Cells, float]]:
        """Each with the share of the file that it completes."""
        for done, place in enumerate(self._places, 1):
            yield self._spool.get(place), done / len(self._places)

    def fees(self) -> dict[str, str]:
        """The titles of the items that look like no product, by id."""
        found = self._fees.found()
        ids = read_each(self.parser.ids["item"].read, list(found))
        return {
            name: title
            for name, title in zip(ids, found.values(), strict=True)
            if type(name) is str
        }

    def summary(self) -> FileSummary:
        parser, notes = self.parser, [*self._notes]
        notes += [
            f"dropped the .0 that every {role} id ends in"
            for role, ids in parser.ids.items()
            if ids.all_end_in_zero
        ]
        if parser.times.format:
            notes.append(f"read times as {parser.times.format}")
        if self.layout.columns.keys().isdisjoint({"time", "ordered"}):
            order = (
                "in each user's row order"
                if self._options.ordered
                else "without order (see --ordered)"
            )
            notes.append(f"no time column, so the events are stored {order}")
        notes += [
            f"stored the type {theirs!r} as {ours!r}"
            for theirs, ours in self.layout.profile.types.items()
            if ours in self.types.rows
        ]
        return FileSummary.of(self.name, self.layout, parser.names, notes)

    def _join_cells(self, cells: Cells) -> None:
        """Makes one cell of an export's record, and one of a date and its time of day."""
        columns = cells.columns
        if self.types.is_export and len(cells):
            keys = self.layout.each("record")
            names = [self.layout.name(key) for key in keys]
            rows, kind = zip(*map(columns.pop, keys), strict=True), names.index(export.KIND)
            columns["record"] = [
                None if row[kind] is None else dict(zip(names, row, strict=True)) for row in rows
            ]
        self._lines.observe(cells)
        columns.pop("rating", None)
        if "time of day" in columns:
            columns["time"] = [
                f"{day} {clock or ''}" if TimeParser.is_given(day) else day
                for day, clock in zip(cells["time"], columns.pop("time of day"), strict=True)
            ]

    def _observe(self, cells: Cells) -> None:
        if "title" in cells.columns:
            self._fees.observe(cells["item"], cells.columns.pop("title"))
        if "record" in cells.columns:
            for record in filter(None, cells["record"]):
                if record[export.KIND] == "type" and isinstance(record.get("name"), str):
                    self.types.declared.add(type_key(record["name"]))
            cells = cells.where([record is None for record in cells["record"]])
        parser = self.parser
        for role in ("user", "item", "order"):
            parser.ids[role].observe(cells.columns.get(role, ()))
        for role, numbers in parser.numbers.items():
            for cell in distinct(cells.columns.get(role, ())):
                numbers.observe(cell)
        untimed = cells
        if "time" in cells.columns and len(cells):
            parser.times.observe(cells["time"])
            given = read_each(TimeParser.is_given, cells["time"])
            untimed = Cells([], {}) if all(given) else cells.where(list(map(not_, given)))
        self._untimed.extend(pairs_of(untimed))
        self._observe_types(cells)

    def _observe_types(self, cells: Cells) -> None:
        """Of the rows that have an item. An analytics export has many others."""
        types, values = cells["type"], cells["value"]
        if any(map(self._is_blank, distinct(cells["item"]) if "type" in cells.columns else ())):
            kept = [not self._is_blank(cell) for cell in cells["item"]]
            types, values = list(compress(types, kept)), list(compress(values, kept))
        names = self.parser.own_types(self.parser.ids["type"].read_all(types))
        if self.parser.has_ratings:
            values = read_each(lambda cell: None if is_missing(cell) else cell, values)
            names = with_ratings(names, values)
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

    def _infer_formats(self) -> None:
        parser = self.parser
        parser.times.infer_format()
        for numbers in parser.numbers.values():
            numbers.infer_format()
        for (name, cell), rows in self._ratings.items():
            with suppress(ValueError):  # its rows are rejected later
                self.types.ratings[name][parser.numbers["value"].read(cell) or 0.0] += rows
        hashes = np.frombuffer(self._untimed, dtype=np.int64)
        hashes.sort()
        parser.repeated = set(hashes[1:][hashes[1:] == hashes[:-1]].tolist())
        del hashes, self._untimed
