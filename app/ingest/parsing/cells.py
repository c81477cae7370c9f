"""A table's cells by role. A row with several items becomes a row for each."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, count, repeat
from typing import Any, Self

from app.ingest.parsing.fields import Field
from app.ingest.parsing.values import is_missing, read_each
from app.ingest.sources.table import Row, Table

type Place = tuple[int | str, ...]
# As some plugins write an order's lines: name:Mug|sku:M-1|quantity:2;name:Tin|...
PAIRS, NEXT_LINE = re.compile(r"\w+:[^|]*\|\w+:"), re.compile(r";(?=\w+:)")


@dataclass
class Cells:
    """Some rows, a column at a time, which is several times quicker than a row at a time."""

    lines: Sequence[int]
    columns: dict[str, Sequence[Any]]
    unreadable: list[Row] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, role: str) -> Sequence[Any]:
        return self.columns.get(role) or [None] * len(self)

    @classmethod
    def join(cls, parts: Sequence[Cells]) -> Self:
        roles = dict.fromkeys(role for part in parts for role in part.columns)
        return cls(
            list(chain.from_iterable(part.lines for part in parts)),
            {role: list(chain.from_iterable(part[role] for part in parts)) for role in roles},
            [row for part in parts for row in part.unreadable],
        )

    def where(self, kept: Sequence[object]) -> Self:
        """Without the unreadable rows."""
        columns = {role: list(compress(cells, kept)) for role, cells in self.columns.items()}
        return type(self)(list(compress(self.lines, kept)), {**columns})

    def take(self, rows: Sequence[int]) -> Self:
        columns = {role: [cells[row] for row in rows] for role, cells in self.columns.items()}
        return type(self)([self.lines[row] for row in rows], {**columns})

    def sliced(self, part: slice) -> Self:
        columns = {role: cells[part] for role, cells in self.columns.items()}
        return type(self)(self.lines[part], columns)

    def split(self, size: int) -> tuple[Self, Self]:
        first, rest = self.sliced(slice(size)), self.sliced(slice(size, None))
        first.unreadable = self.unreadable
        return first, rest


def blank_test(*, spreadsheet: bool) -> Callable[[object], bool]:
    """Outside a spreadsheet, `NA` and `null` are text like any other."""
    if spreadsheet:
        return is_missing
    return lambda cell: not cell if type(cell) is str else cell is None or is_missing(cell)


def cells_of(
    table: Table, columns: Mapping[str, Sequence[Field]], blanks: Mapping[str, Collection[object]]
) -> Iterator[Cells]:
    """`blanks` are what means nothing in each role's columns."""
    used = sorted({one.at for fields in columns.values() for one in fields})
    is_blank = blank_test(spreadsheet=table.spreadsheet)
    for rows in table.batches(used):
        unreadable = [row for row in rows if row[2]]
        if not (rows := [row for row in rows if not row[2]] if unreadable else rows):
            yield Cells([], {}, unreadable)
            continue
        lines, cells, _ = zip(*rows, strict=True)
        found = _Found(lines, dict(zip(zip(used), zip(*cells, strict=True), strict=True)))
        for one in columns.get("item", ()):
            found.unnest(one.place, spreadsheet=table.spreadsheet)
        by_role = {}
        for role, fields in columns.items():
            options = (_without(found.cells(one.place), blanks.get(role)) for one in fields)
            by_role[role] = _first_given(options, is_blank)
        yield Cells(found.lines, by_role, unreadable)


class _Found:
    """The cells at each place that has been asked for."""

    def __init__(self, lines: Sequence[int], cells: dict[Place, Sequence[Any]]) -> None:
        self.lines, self._cells, self._decoded = lines, cells, set[Place]()

    def cells(self, place: Place) -> Sequence[Any]:
        if place not in self._cells:
            key, above = place[-1], self._objects(place[:-1])
            self._cells[place] = [one.get(key) if type(one) is dict else None for one in above]
        return self._cells[place]

    def unnest(self, place: Place, *, spreadsheet: bool) -> None:
        """Repeats each row for every element of the lists on the way to this place."""
        for end in range(1, len(place) + 1):
            cells = self.cells(place[:end])
            if end < len(place) or _starts_with_list(cells):
                cells = self._objects(place[:end])
            elif spreadsheet and type(cells[0]) is str:
                continue
            if list in set(map(type, cells)):
                lists = [(one or [None]) if type(one) is list else [one] for one in cells]
                rows = list(chain.from_iterable(map(repeat, count(), map(len, lists))))
                self.lines = [self.lines[at] for at in rows]
                self._cells = {key: [one[at] for at in rows] for key, one in self._cells.items()}
                self._cells[place[:end]] = list(chain.from_iterable(lists))
                self._decoded.discard(place[:end])

    def _objects(self, place: Place) -> Sequence[Any]:
        """The cells, with their text read as the objects or lists that it spells."""
        if place not in self._decoded and str in set(map(type, cells := self.cells(place))):
            self._cells[place] = read_each(_decoded, cells)
        self._decoded.add(place)
        return self._cells[place]


def _starts_with_list(cells: Sequence[Any]) -> bool:
    first = next(filter(None, cells), None)
    return type(first) is str and first.startswith("[") and type(_decoded(first)) is list


def _decoded(cell: object) -> object:
    if type(cell) is not str:
        return cell
    if PAIRS.match(cell):
        lines = (line.split("|") for line in NEXT_LINE.split(cell))
        objects = [dict(pair.partition(":")[::2] for pair in line) for line in lines]
        return objects if len(objects) > 1 else objects[0]
    try:
        return json.loads(cell) if cell.startswith(("[", "{")) else cell
    except ValueError, RecursionError:
        return cell


def _without(cells: Sequence[Any], blanks: Collection[object] | None) -> Sequence[Any]:
    return [None if cell in blanks else cell for cell in cells] if blanks else cells


def _first_given(
    options: Iterator[Sequence[Any]], is_blank: Callable[[object], bool]
) -> Sequence[Any]:
    cells = next(options)
    for others in options:
        cells = [
            other if cell is None or is_blank(cell) else cell
            for cell, other in zip(cells, others, strict=True)
        ]
    return cells
