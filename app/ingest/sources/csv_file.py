"""CSV, TSV and their relatives. The separator and the header are the ones that name our columns."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count, islice, repeat
from typing import TextIO

from app.ingest.sources.table import (
    HEAD_ROWS,
    MAX_COLUMNS,
    HeaderScore,
    Row,
    Table,
    line_blocks,
    new_row,
    numbered,
    selecting,
    too_long,
)
from deepcf.errors import DeepCFError

SEPARATORS = (",", "\t", ";", "|", "::", " ")
# MovieLens publishes these with no header.
MOVIELENS_RATINGS = ["user_id", "item_id", "rating", "timestamp"]
MOVIELENS_MOVIES = ["item_id", "title", "genres"]
UNIX_SECONDS_DIGITS = (9, 10)
LINES_PER_BATCH, MAX_ROW_LENGTH = 500, 2**20


def read_csv(text: TextIO, score: HeaderScore) -> Table:
    blocks = line_blocks(text, MAX_ROW_LENGTH)
    first = next(blocks, [])
    head, rest = first[:HEAD_ROWS], chain([first[HEAD_ROWS:]], blocks)
    if not any(line.strip() for line in head):
        raise DeepCFError("it is empty; export it again.")
    head[0] = head[0].removeprefix("\ufeff")
    points, line, separator = max(
        (
            (score(header), -line, separator)
            for separator in SEPARATORS[:-1]
            for line, text_line in enumerate(head, 1)
            for header in [_split(text_line, separator)[:MAX_COLUMNS]]
        ),
        key=lambda found: found[:2],
    )
    if not points:
        return _without_header(head, rest)
    header = _split(head[-line - 1], separator)
    padded = any(cell != cell.strip() for cell in header)
    rows = _batches(chain([head[-line:]], rest), separator, -line, padded=padded)
    notes = [f"the header is on line {-line}"] if line < -1 else []
    return _table(header, rows, notes)


def _without_header(head: list[str], rest: Iterator[list[str]]) -> Table:
    lines = [line for line in head if line.strip()]
    # The separator is the one that every line has most of. A space is the last resort.
    separator = max(
        SEPARATORS[::-1][1:],
        key=lambda one: (
            one == "::" and one in lines[0],
            min(len(_split(line, one)) for line in lines),
        ),
    )
    if separator not in lines[0]:
        separator = " "
    first = _split(lines[0], separator)
    header = numbered(len(first))
    if separator == "::" and len(first) == len(MOVIELENS_MOVIES):
        header = MOVIELENS_MOVIES
    elif (
        separator in ("::", "\t")
        and len(first) == len(MOVIELENS_RATINGS)
        and all(cell.replace(".", "", 1).isdigit() for cell in first)
        and float(first[2]) <= 5
        and len(first[3]) in UNIX_SECONDS_DIGITS
    ):
        header = MOVIELENS_RATINGS
    rows = _batches(chain([head], rest), separator, 0, padded=False)
    note = "found no header" if header[0] == "1" else "read as a MovieLens file"
    return _table(header, rows, [note])


def _table(header: list[str], batches: Iterator[list[Row]], notes: list[str]) -> Table:
    if len(header) > MAX_COLUMNS:
        raise DeepCFError(f"it has more than the limit of {MAX_COLUMNS:,} columns.")
    alike = (list(_like(header, rows)) for rows in batches)
    return Table([cell.strip() for cell in header], selecting(alike), True, notes)


def _split(line: str, separator: str) -> list[str]:
    if len(separator) > 1:
        return line.rstrip("\r\n").split(separator)
    try:
        return next(csv.reader([line], delimiter=separator), [])
    except csv.Error:
        return []


def _batches(
    blocks: Iterator[list[str]], separator: str, line: int, *, padded: bool
) -> Iterator[list[Row]]:
    """`line` is the number of the line before the first."""
    waiting, record = deque[str](), list[str]()
    blocks = filter(None, blocks)

    def any_left() -> bool:
        if not waiting:
            waiting.extend(next(blocks, ()))
        return bool(waiting)

    def feed() -> Iterator[str]:
        size = 0
        while any_left():
            record.append(waiting.popleft())
            if (size := size + len(record[-1])) > MAX_ROW_LENGTH:
                raise too_long(f"the row that starts on line {line + 1:,}", MAX_ROW_LENGTH)
            yield record[-1]

    while any_left():
        rows, end = list[Row](), line + len(waiting)
        while line < end:
            some = list(islice(waiting, min(LINES_PER_BATCH, end - line)))
            if records := _one_a_line(some, separator, padded=padded):
                rows += map(new_row, zip(count(line + 1), records, repeat(None)))
                line += len(some)
                for _ in some:
                    waiting.popleft()
                continue
            # Some record is damaged or spans lines, so these are read one by one.
            until = line + len(some)
            while line < until:
                try:
                    # Padding after a closing quote is what a strict reader refuses.
                    cells = next(
                        csv.reader(
                            feed(), delimiter=separator, skipinitialspace=padded, strict=not padded
                        )
                    )
                    rows.append(
                        Row(line + 1, [cell.strip() for cell in cells] if padded else cells)
                    )
                    line += len(record)
                except csv.Error as error:
                    # A stray quote swallows the lines after it. Only its own line is at fault.
                    line += 1
                    rows.append(Row(line, (), f"is not valid CSV ({error})"))
                    waiting.extendleft(reversed(record[1:]))
                record.clear()
        yield rows


def _one_a_line(lines: list[str], separator: str, *, padded: bool) -> list[list[str]] | None:
    """The records of these lines, if each is a whole and valid one."""
    if len(separator) > 1:
        return [_split(text, separator) for text in lines]
    with suppress(csv.Error):
        records = [] if padded else list(csv.reader(lines, delimiter=separator, strict=True))
        if len(records) == len(lines):
            return records
    return None


def _like(header: list[str], rows: list[Row]) -> Iterator[Row]:
    """Passes over blank rows and repeated headers, and faults a row with cells to spare."""
    width = len(header)
    for row in rows:
        cells = row.cells
        if not ((cells and cells[0].strip()) or "".join(cells).strip() or row.fault):
            continue
        if len(cells) > width and any(cells[width:]):
            yield Row(row.line, (), f"has {len(cells)} cells where the header has {width}")
        elif cells != header:
            yield row
