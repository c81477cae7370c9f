"""One file of a catalogue. All of it is checked before any change is given out."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from app import limits
from app.ingest.parsing.cells import Cells, cells_of
from app.ingest.parsing.item_columns import item_layout
from app.ingest.parsing.item_rows import ItemParser, ItemRow
from app.ingest.parsing.options import ItemOptions
from app.ingest.parsing.overlooked import OF_ITEMS, Overlooked
from app.ingest.parsing.repeated_items import RepeatedItems
from app.ingest.parsing.values import is_missing
from app.ingest.parsing.variants import Variants
from app.ingest.sources.table import Table
from app.ingest.spool import Spool
from app.ingest.summary import FileSummary, ImportReport, Rejected
from deepcf.errors import DeepCFError

NO_ITEM, TRANSLATION = "the row is no item, but a further image", "the row is for one store view"


class ItemFile:
    def __init__(
        self, name: str, table: Table, options: ItemOptions, spool: Spool, report: ImportReport
    ) -> None:
        self.name, self._table, self._spool, self._report = name, table, spool, report
        self._layout, self._notes = item_layout(table, options), list(table.notes)
        self._parser = ItemParser(self._layout, options, table.spreadsheet)
        self._variants, self._repeated = Variants(spool), RepeatedItems()
        self._places, self._left_out = list[int](), list[str]()
        self.rows, self.accepted, self.attribute_names = 0, 0, set[str]()
        self.rejected_ids = list[str]()

    def check(self) -> Iterator[None]:
        """Reads the whole table into the spool, and yields after each batch."""
        layout, places = self._layout, []
        overlooked = Overlooked(layout, OF_ITEMS)
        for cells in cells_of(
            self._table, layout.columns | overlooked.columns, layout.profile.blanks
        ):
            self.rows += len(cells) + len(cells.unreadable)
            overlooked.observe(cells)
            self._parser.observe(cells := self._of_items(cells))
            places.append(self._spool.put(cells))
            yield
        del self._table  # a workbook is in memory whole
        overlooked.check()
        self._parser.infer_formats()
        for place in places:
            self._places.append(self._spool.put(list(self._parsed(self._spool.get(place)))))
            yield
        self._relate_rows()

    def changes(self) -> Iterator[dict[str, Any]]:
        """One for each item."""
        return self._repeated.merged(map(self._completed, self._rows()))

    def summary(self) -> FileSummary:
        columns = {role: self._layout.name(role) for role in self._layout.columns}
        return FileSummary.of(self.name, self._layout, columns, self._notes + self._parser.notes)

    def _of_items(self, cells: Cells) -> Cells:
        for role, reason, wanted in (("entry", NO_ITEM, True), ("translation", TRANSLATION, False)):
            if role in cells.columns:
                kept = [is_missing(cell) is not wanted for cell in cells.columns.pop(role)]
                self._report.skip(Counter({reason: kept.count(False)}))
                cells = Cells((rest := cells.where(kept)).lines, rest.columns, cells.unreadable)
        return cells

    def _parsed(self, cells: Cells) -> Iterator[ItemRow]:
        rejected = [Rejected(row.line, f"the row {row.fault}") for row in cells.unreadable]
        roles = list(cells.columns)
        for line, *own in zip(cells.lines, *cells.columns.values(), strict=True):
            by_role = dict(zip(roles, own, strict=True))
            try:
                row = self._parser.read(by_role)
            except ValueError as error:
                used = by_role.keys() & self._layout.columns.keys()
                shown = {self._layout.name(role): by_role[role] for role in roles if role in used}
                rejected.append(Rejected(line, str(error), shown))
                with suppress(ValueError):
                    self.rejected_ids += filter(None, [self._parser.item_id(by_role)])
                continue
            self.accepted += 1
            if len(self.attribute_names) <= limits.ATTRIBUTE_NAMES:
                self.attribute_names.update(row.change.get("attributes", ()))
            self._variants.observe(row)
            self._repeated.observe(row.change["item_id"])
            yield row
        self._report.reject(self.name, sorted(rejected, key=lambda one: one.line))

    def _relate_rows(self) -> None:
        self._repeated.count()
        if not (self._repeated or self._variants):
            return
        attributes, layout = self._parser.attributes, self._layout
        unasked = attributes.keys() - layout.profile.attributes.keys()
        unasked = {name for name in unasked if attributes[name] not in layout.settled}
        for row in self._rows():
            self._variants.find_parent(row)
            self._repeated.compare(row.change, unasked)
        self._left_out = self._repeated.varying()
        for name in self._left_out:
            column = layout.name(attributes[name])
            self._notes.append(f"left out {column!r}, which differs between the rows of one item")
            del layout.columns[attributes[name]]
        if len(self.attribute_names) > limits.TERMS:
            for change in self.changes():
                if len(change.get("attributes", ())) > limits.TERMS:
                    raise DeepCFError(
                        f"the rows of {change['item_id']!r} have more than the limit of "
                        f"{limits.TERMS} attributes between them; leave some out."
                    )

    def _rows(self) -> Iterator[ItemRow]:
        return chain.from_iterable(map(self._spool.get, self._places))

    def _completed(self, row: ItemRow) -> dict[str, Any]:
        if self._variants:
            self._variants.complete(row)
        if (available := row.availability.available) is not None:
            row.change["available"] = available
        for name in self._left_out:
            row.change.get("attributes", {}).pop(name, None)
        return row.change
