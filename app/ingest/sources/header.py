"""Tells whether a table starts with a header when none of its names is one that we know."""

import re
from collections.abc import Sequence
from statistics import median_high
from typing import NamedTuple

from app.ingest.parsing.values import is_missing

DIGITS = re.compile(r"\d+")
MOSTLY = 0.9


class Header(NamedTuple):
    names: list[str]
    rows: int  # that come before the data
    in_doubt: bool = False


def guess_header(head: Sequence[Sequence[str]], said: bool | None) -> Header:
    """`said` is whether the user says that there is one. Without one, columns go by numbers."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in head]
    usual = median_high(filter(None, filled)) if any(filled) else 0
    start = next(at for at, cells in enumerate(filled) if 2 * cells > usual or not usual)
    first = head[start]
    found = _is_header(first, head[start + 1 :]) if said is None else said
    if found is False:
        return Header([str(number) for number in range(1, len(first) + 1)], 0)
    return Header(list(first), start + 1, in_doubt=found is None)


def _is_header(first: Sequence[str], rest: Sequence[Sequence[str]]) -> bool | None:
    """A name has no digits where the cells below it do. A value is a number, or is like others."""
    names, values, rest = 0, 0, [row for row in rest if row != first]
    for at, cell in enumerate(first):
        if is_missing(cell):
            continue
        below = [_shape(row[at]) for row in rest if at < len(row) and not is_missing(row[at])]
        digits = sum(map(str.isdecimal, cell))
        if _shape(cell) in below or digits > 2 or (digits and not any(map(str.isalpha, cell))):
            values += 1
        elif below and not digits and sum("0" in one for one in below) >= MOSTLY * len(below):
            names += 1
    return True if names > values else False if values and not names else None


def _shape(cell: str) -> str:
    return DIGITS.sub("0", cell.strip())
