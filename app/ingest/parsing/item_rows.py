"""Rows of a catalogue file, as changes to items."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import chain
from typing import Any

from pydantic import TypeAdapter

from app import limits
from app.errors import InvalidInputError
from app.ingest.parsing.columns import ColumnDetector, column_named
from app.ingest.parsing.timestamps import TimeParser
from app.ingest.parsing.values import DecimalMark, IdParser, NumberParser, is_missing
from app.ingest.sources.table import Row, Table
from app.schemas.fields import checked_date, iso_time
from app.schemas.records import ItemChange
from app.schemas.roles import plain_name
from app.schemas.validation import validate
from deepcf.errors import DeepCFError

# Other columns are left out unless named: an order export has its customers beside its titles.
USUAL_ATTRIBUTES = {"price", "brand", "color", "colour", "size", "region", "style", "attributes"}
_CHANGE = TypeAdapter(ItemChange)
TOTALS = {"total", "subtotal", "grandtotal"}
TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0", "in stock"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0", "0.0", "out of stock"], False
)
# What a column named `published` holds in some shops' exports, and in a list of books.
FLAG_OR_YEAR = re.compile(r"[A-Za-z ]+|-?\d{1,4}(\.0)?")


@dataclass(frozen=True)
class ItemOptions:
    columns: dict[str, str] = field(default_factory=dict)
    attributes: Sequence[str] = ()
    decimal: DecimalMark | None = None
    encoding: str | None = None
    time_format: str | None = None


class ItemParser:
    def __init__(self, table: Table, detector: ColumnDetector, options: ItemOptions) -> None:
        header = table.header
        self.columns, self.ids = detector.find(header), IdParser(spreadsheet=table.spreadsheet)
        self.group_ids = IdParser(spreadsheet=table.spreadsheet)
        self.attributes = {
            plain_name(name): at
            for at, name in enumerate(header)
            if plain_name(name) in USUAL_ATTRIBUTES
        }
        for name in options.attributes:
            if not (found := column_named(name, header)):
                raise DeepCFError(
                    f"it has no column {name!r} among {header[:20]}; check --attribute."
                )
            self.attributes = {key: at for key, at in self.attributes.items() if at != found[0]} | {
                name: found[0]
            }
        self.used = used = sorted({*self.columns.values(), *self.attributes.values()})
        self.names = [header[at] for at in used]
        self.chosen = {role: header[at] for role, at in self.columns.items()}
        self.chosen |= {f"attribute {name}": header[at] for name, at in self.attributes.items()}
        self.notes = list(table.notes)
        if unused := [name for at, name in enumerate(header) if at not in used]:
            self.notes.append(f"left out {unused[:20]} (see --attribute)")
        # From here on, a place is among the columns that are read.
        self.columns = {name: used.index(at) for name, at in self.columns.items()}
        self.attributes = {name: used.index(at) for name, at in self.attributes.items()}
        # In a spreadsheet, a price is a number, and so is any column that holds nothing else.
        self.numbers = {
            at: NumberParser(options.decimal)
            for at in self.attributes.values()
            if table.spreadsheet
        }
        self.dates = {
            role: TimeParser(options.time_format, checked_date)
            for role in ("published", "expires")
            if role in self.columns
        }
        self._observe(table, detector.named)

    def read(self, row: Row) -> dict[str, Any]:
        if row.fault:
            raise ValueError(f"the row {row.fault}")
        cells = row.cells
        given = {role: cells[at] for role, at in self.columns.items()}
        try:
            change: dict[str, Any] = {"item_id": self.ids.read(given["item"])}
        except ValueError as error:
            raise ValueError(f"the item {error}") from None
        if change["item_id"] is None:
            raise ValueError("the item is missing")
        if plain_name(change["item_id"]) in TOTALS and self.ids.spreadsheet:
            raise ValueError("the row is a total, not an item")
        if not is_missing(given.get("title")):
            change["title"] = str(given["title"]).strip()
        if not is_missing(categories := given.get("categories")):
            names = categories if isinstance(categories, list) else str(categories).split("|")
            change["categories"] = [name for one in names if (name := str(one).strip())]
        if not is_missing(given.get("description")):
            change["description"] = str(given["description"]).strip()[: limits.DESCRIPTION_LENGTH]
        try:
            if group_id := self.group_ids.read(given.get("group")):
                change["group_id"] = group_id
        except ValueError as error:
            raise ValueError(f"the group {error}") from None
        for flag in ("available", "recommendable"):
            if not is_missing(given.get(flag)):
                change[flag] = TRUTH.get(str(given[flag]).strip().lower(), "neither")
        for role, dates in self.dates.items():
            try:
                if (moment := dates.read(given[role])) is not None:
                    change[role] = iso_time(moment)
            except ValueError as error:
                raise ValueError(f"{role}: {error}") from None
        for name, at in self.attributes.items():
            if not is_missing(cells[at]):
                try:
                    value = self._attribute(at, cells[at])
                except ValueError as error:
                    raise ValueError(f"the {name} {error}") from None
                change.setdefault("attributes", {}).update(
                    value if isinstance(value, dict) else {name: value}
                )
        _check(change)
        return change

    def _attribute(self, at: int, cell: Any) -> Any:
        if at in self.numbers:
            return self.numbers[at].read(cell)
        if isinstance(cell, dict):
            return {name: self._attribute(-1, value) for name, value in cell.items()}
        if isinstance(cell, list):
            return [self._attribute(-1, value) for value in cell]
        if isinstance(cell, str) and self.ids.spreadsheet and "|" in cell:
            return [part.strip() for part in cell.split("|")]
        return float(cell) if isinstance(cell, Decimal) else cell

    def _observe(self, table: Table, named: Collection[str]) -> None:
        undated = set(self.dates) - set(named)
        for row in chain.from_iterable(table.batches(self.used)):
            if row.fault or is_missing(item := row.cells[self.columns["item"]]):
                continue
            self.ids.observe([item])
            if "group" in self.columns:
                self.group_ids.observe([row.cells[self.columns["group"]]])
            for role, dates in self.dates.items():
                dates.observe([cell := row.cells[self.columns[role]]])
                if not is_missing(cell) and not FLAG_OR_YEAR.fullmatch(str(cell).strip()):
                    undated.discard(role)
            for at, numbers in list(self.numbers.items()):
                numbers.observe(row.cells[at])
                if at != self.attributes.get("price") and not _is_quantity(numbers, row.cells[at]):
                    del self.numbers[at]
        for numbers in self.numbers.values():
            numbers.infer_format()
        for role in sorted(undated):
            self.notes.append(f"left out {self.chosen.pop(role)!r}, which holds no dates")
            del self.dates[role]
        for dates in self.dates.values():
            dates.infer_format()


def merge_changes(earlier: dict[str, Any] | None, later: dict[str, Any]) -> dict[str, Any]:
    """An item's rows add up, attribute by attribute. Of two values for a field, the later wins."""
    if earlier is None:
        return later
    change = earlier | later
    if "attributes" in earlier and "attributes" in later:
        change["attributes"] = earlier["attributes"] | later["attributes"]
        if len(change["attributes"]) > limits.TERMS:
            _check(change)
    return change


def _is_quantity(numbers: NumberParser, cell: str) -> bool:
    try:
        numbers.read(cell)
    except ValueError:
        return False
    return not (cell.startswith("0") and cell[1:2].isdigit())  # 007 is a code


def _check(change: dict[str, Any]) -> None:
    try:
        validate(_CHANGE, change)
    except InvalidInputError as error:
        field, message = error.errors[0]
        raise ValueError(f"{field.partition('.')[0]}: {message}") from None
