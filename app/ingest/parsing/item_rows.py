"""Rows of a catalogue file, as changes to items."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter

from app import limits
from app.errors import InvalidInputError
from app.ingest.parsing.availability import Availability, AvailabilityParser
from app.ingest.parsing.categories import CategoryParser
from app.ingest.parsing.cells import Cells
from app.ingest.parsing.columns import Layout
from app.ingest.parsing.item_columns import ATTRIBUTE
from app.ingest.parsing.options import ItemOptions
from app.ingest.parsing.sale_prices import SalePrices
from app.ingest.parsing.statuses import as_flag
from app.ingest.parsing.timestamps import TimeParser
from app.ingest.parsing.values import IdParser, NumberParser, distinct, is_missing
from app.schemas.fields import checked_date, iso_time
from app.schemas.records import ItemChange
from app.schemas.roles import plain_name
from app.schemas.validation import validate

_CHANGE = TypeAdapter(ItemChange)
TOTALS = {"total", "subtotal", "grandtotal"}
# What a column named `published` holds in some shops' exports, and in a list of books.
FLAG, YEAR = re.compile(r"[A-Za-z ]+|'?-?\d(\.0)?"), re.compile(r"\d{2,4}(\.0)?")
CHILD = re.compile(r"(?:^|[|,])sku=([^|,]+)")
NEXT_ADDRESS = re.compile(r",\s*(?=https?://)")


@dataclass(slots=True)
class ItemRow:
    change: dict[str, Any]  # without `available`, which its parent has a say in
    availability: Availability
    parent: str | None = None  # its parent's item id, or `id:` and its parent's reference
    reference: str | None = None
    children: tuple[str, ...] = ()


class ItemParser:
    """A first pass must show it all of the cells."""

    def __init__(self, layout: Layout, options: ItemOptions, spreadsheet: bool) -> None:
        self._layout, self._spreadsheet, self.notes = layout, spreadsheet, list[str]()
        self._ids: dict[str, IdParser] = {
            role: IdParser(spreadsheet=spreadsheet)
            for role in ("item", "group", "parent", "reference")
            if role in layout.columns
        }
        self.attributes = {
            role.removeprefix(ATTRIBUTE): role
            for role in layout.columns
            if role.startswith(ATTRIBUTE)
        }
        # In a spreadsheet, a column that holds nothing but numbers is read as numbers.
        self._numbers = {
            role: NumberParser(options.decimal) for role in self.attributes.values() if spreadsheet
        }
        self._dates: dict[str, TimeParser] = {
            role: TimeParser(options.time_format, checked_date)
            for role in ("published", "expires")
            if role in layout.columns
        }
        # Until a cell shows otherwise, a column that was found by its name may hold no dates.
        self._undated = {role: set[str]() for role in self._dates.keys() - options.columns.keys()}
        self._categories = CategoryParser(options.category_separator, layout.profile)
        self._levels = layout.each("subcategories")
        self._prices = SalePrices(options)
        self._availability = AvailabilityParser(layout, options)
        self._names = lru_cache(2**12)(self._categories.read)

    def observe(self, cells: Cells) -> None:
        for role, ids in self._ids.items():
            ids.observe(cells[role])
        for role, dates in self._dates.items():
            dates.observe(cells[role])
            for cell in distinct(cells[role]) if role in self._undated else ():
                text = "" if is_missing(cell) else str(cell).strip()
                if text and not (FLAG.fullmatch(text) or YEAR.fullmatch(text)):
                    del self._undated[role]
                    break
                self._undated[role].add("year" if YEAR.fullmatch(text) else text and "flag")
        for role, numbers in list(self._numbers.items()):
            for cell in distinct(cells[role]):
                numbers.observe(cell)
                if not _is_quantity(numbers, cell):
                    del self._numbers[role]
                    break
        self._categories.observe(cells["categories"])
        self._prices.observe(cells)
        self._availability.observe(cells)

    def infer_formats(self) -> None:
        for role, held in sorted(self._undated.items()):
            del self._dates[role]
            if role == "published" and held - {""} == {"flag"} and self._availability.takes(role):
                self.notes.append(f"read {self._layout.name(role)!r} as a flag, not as a date")
            elif held - {""}:
                self.notes.append(f"left out {self._layout.name(role)!r}, which holds no dates")
                del self._layout.columns[role]
        parsers: list[Any] = [*self._numbers.values(), *self._dates.values()]
        for one in (*parsers, self._categories, self._prices, self._availability):
            one.infer_format()
        if (separator := self._categories.separator) not in ("|", ""):
            self.notes.append(f"split the categories on {separator!r} (see --category-separator)")

    def item_id(self, cells: Mapping[str, Any]) -> str | None:
        return self._id(cells, "item")

    def read(self, cells: Mapping[str, Any]) -> ItemRow:
        if (item_id := self.item_id(cells)) is None:
            raise ValueError("the item is missing")
        if self._spreadsheet and "total" in item_id.casefold() and plain_name(item_id) in TOTALS:
            raise ValueError("the row is a total, not an item")
        change: dict[str, Any] = {"item_id": item_id}
        for role, longest in (("title", None), ("description", limits.DESCRIPTION_LENGTH)):
            if not is_missing(text := cells.get(role)):
                change[role] = _described(role, _text, text)[:longest]
        given = (cells.get("categories"), tuple(cells[role] for role in self._levels))
        hashable = self._spreadsheet or (type(given[0]) is str and not given[1])
        names = (self._names if hashable else self._categories.read)(*given)
        if names or given[0] == []:
            change["categories"] = names
        if group_id := self._id(cells, "group"):
            change["group_id"] = group_id
        if not is_missing(flag := cells.get("recommendable")):
            change["recommendable"] = flag if as_flag(flag) is None else as_flag(flag)
        for role, dates in self._dates.items():
            if (moment := _described(f"{role} time", dates.read, cells[role])) is not None:
                change[role] = iso_time(moment)
        if attributes := self._attributes(cells):
            change["attributes"] = attributes
        check_change(change)
        row = ItemRow(change, self._availability.read(cells))
        if "parent" in cells or "children" in cells:
            row.parent, row.reference = self._id(cells, "parent"), self._id(cells, "reference")
            row.parent = None if row.parent == "0" else row.parent
            row.children = tuple(CHILD.findall(str(cells.get("children"))))
        return row

    def _id(self, cells: Mapping[str, Any], role: str) -> str | None:
        if role not in self._ids:
            return None
        cell = cells[role]
        if self._layout.profile.escaped and isinstance(cell, str):
            cell = cell.removeprefix("'")
        return _described(role, self._ids[role].read, cell)

    def _attributes(self, cells: Mapping[str, Any]) -> dict[str, Any]:
        attributes: dict[str, Any] = {}
        for name, role in self.attributes.items():
            if is_missing(cell := cells[role]):
                continue
            if role in self._numbers:
                attributes[name] = _described(name, self._numbers[role].read, cell)
            elif type(cell) is str and "|" not in cell and name != "image":
                attributes[name] = cell
            elif name == "image" and isinstance(cell, str):  # the first of several
                attributes[name] = NEXT_ADDRESS.split(cell)[0].strip()
            elif isinstance(value := self._attribute(cell, split=name != "url"), dict):
                own = name == "attributes" or role in self._layout.settled
                attributes |= {key: one for key, one in value.items() if own or _is_plain(one)}
            elif name == "attributes" or role in self._layout.settled or _is_plain(value):
                attributes[name] = value
        if (price := _described("price", self._prices.read, cells)) is not None:
            attributes["price"] = price
        return attributes

    def _attribute(self, cell: Any, *, split: bool) -> Any:
        if isinstance(cell, dict):
            return {name: self._attribute(value, split=split) for name, value in cell.items()}
        if isinstance(cell, list):
            return [self._attribute(value, split=split) for value in cell]
        if isinstance(cell, str) and split and self._spreadsheet and "|" in cell:
            return [part.strip() for part in cell.split("|")]
        return float(cell) if isinstance(cell, Decimal) else cell


def check_change(change: dict[str, Any]) -> None:
    try:
        validate(_CHANGE, change)
    except InvalidInputError as error:
        field, message = error.errors[0]
        raise ValueError(f"{field.partition('.')[0]}: {message}") from None


def _described[Read](what: str, read: Callable[[Any], Read], cell: object) -> Read:
    try:
        return read(cell)
    except ValueError as error:
        raise ValueError(f"the {what} {error}") from None


def _text(cell: object) -> str:
    if isinstance(cell, dict | list | bytes):
        raise ValueError("is not text; name a field within it, as in title.en")
    return str(cell).strip()


def _is_plain(value: object) -> bool:
    """Whether an attribute could hold it. Labels may have vectors and objects among them."""
    values = value if isinstance(value, list) else [value]
    return len(values) <= limits.TERMS and all(
        isinstance(one, int | float) or (isinstance(one, str) and len(one) <= limits.TITLE_LENGTH)
        for one in values
    )


def _is_quantity(numbers: NumberParser, cell: Any) -> bool:
    try:
        numbers.read(cell)
    except ValueError:
        return False
    return not (str(cell).startswith("0") and str(cell)[1:2].isdigit())  # 007 is a code
