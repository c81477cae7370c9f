"""What an import reads: a header, and a stream of batches of rows."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple, Protocol, TextIO

from deepcf.errors import DeepCFError

# How many of a row's cells are names of columns that the import is looking for.
type HeaderScore = Callable[[Sequence[str]], int]
# The header is looked for this far down, below any title and notes.
HEAD_ROWS = 50
MAX_COLUMNS = 5_000
# A batch is about this much text, so its memory does not depend on how wide the rows are.
BATCH_CHARACTERS = 2**17


class Row(NamedTuple):
    line: int
    cells: Sequence[Any]
    fault: str | None = None  # why the row could not be read. It then has no cells.


new_row = partial(tuple.__new__, Row)  # takes half the time of Row(...)
# Given the numbers of some columns, the rows with just those cells. Given None, with all.
type Batches = Callable[[Sequence[int] | None], Iterator[list[Row]]]


@dataclass(frozen=True)
class Table:
    header: list[str]  # empty if there is nothing in the source
    batches: Batches  # to be called once
    spreadsheet: bool  # CSV or xlsx, where `NULL` is a missing id and ids may have gained `.0`
    notes: Sequence[str] = ()
    nested: Sequence[tuple[str, ...]] = ()  # the paths to the fields within its columns
    header_in_doubt: bool = False  # whether it could as well be the first row of data


EMPTY = Table([], lambda _: iter(()), spreadsheet=False)


class Source(Protocol):
    name: str
    may_be_empty: bool  # as one day's file is, on a day with no orders

    def open(self, score: HeaderScore) -> AbstractContextManager[Table]: ...

    @property
    def share_read(self) -> float: ...


def selecting(batches: Iterator[list[Row]]) -> Batches:
    """For a format that can only read whole rows."""

    def select(columns: Sequence[int]) -> Iterator[list[Row]]:
        width = max(columns) + 1
        pick = itemgetter(*columns) if len(columns) > 1 else lambda cells: (cells[columns[0]],)
        for rows in batches:
            yield [
                new_row((line, pick(cells), None))
                if len(cells) >= width
                else Row(line, (), fault or "has too few cells")
                for line, cells, fault in rows
            ]

    return lambda columns: batches if columns is None else select(columns)


def line_blocks(text: TextIO, longest: int) -> Iterator[list[str]]:
    """A batch of lines at a time. It refuses a longer line without holding all of it."""
    count = 0
    while block := text.read(BATCH_CHARACTERS):
        lines = io.StringIO(block + text.readline(longest + 1), newline="").readlines()
        count += len(lines)
        if len(lines[-1]) > longest:
            raise too_long(f"line {count:,}", longest)
        yield lines


def too_long(what: str, longest: int) -> DeepCFError:
    return DeepCFError(
        f"{what} is longer than the limit of {longest:,} characters; check that the file has one "
        "row a line, and shorten what it does not need."
    )
