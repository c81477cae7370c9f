"""CSV, TSV and their relatives. The separator and the header are the ones that name our columns."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, count, islice, repeat
from statistics import median_high
from typing import TextIO

from app.ingest.sources.header import guess_header
from app.ingest.sources.table import (
    EMPTY,
    HEAD_ROWS,
    MAX_COLUMNS,
    HeaderScore,
    Row,
    Table,
    line_blocks,
    new_row,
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


def read_csv(text: TextIO, score: HeaderScore, has_header: bool | None) -> Table:
    blocks = line_blocks(text, MAX_ROW_LENGTH)
    first = next(blocks, [])
    head, rest = first[:HEAD_ROWS], chain([first[HEAD_ROWS:]], blocks)
    if not any(line.strip("\ufeff \t\r\n") for line in head):
        return EMPTY
    head[0] = head[0].removeprefix("\ufeff")
    points, above, separator = max(
        (
            (score(_split(line, separator)[:MAX_COLUMNS]), -at, separator)
            for separator in SEPARATORS[:-1]
            for at, line in enumerate(head)
        ),
        key=lambda found: found[:2],
    )
    if points and has_header is not False:
        return _below_header(head, rest, separator, 1 - above)
    separator = _likeliest_separator([line for line in head if line.strip()])
    rows = [_split(line, separator)[: MAX_COLUMNS + 1] for line in head]
    names, note = _movielens_header(next(filter(None, rows), []), separator), "as a MovieLens file"
    if names is None or has_header:
        header, note = guess_header(rows, has_header), "without a header"
        if header.rows:
            table = _below_header(head, rest, separator, header.rows)
            return replace(table, header_in_doubt=header.in_doubt)
        names = header.names
    return _table(
        names, _batches(chain([head], rest), separator, 0, padded=False), [f"read {note}"]
    )


def _below_header(head: list[str], rest: Iterator[list[str]], separator: str, line: int) -> Table:
    header = _split(head[line - 1], separator)
    padded = any(cell != cell.strip() for cell in header)
    rows = _batches(chain([head[line:]], rest), separator, line, padded=padded)
    return _table(header, rows, [f"the header is on line {line}"] if line > 1 else [])


def _likeliest_separator(lines: list[str]) -> str:
    """The one that most lines have the same number of. A space is the last resort."""

    def merit(separator: str) -> tuple[bool, int, int]:
        widths = [len(_split(line, separator)) for line in lines]
        usual = median_high(widths)
        return usual > 1 and separator == "::", widths.count(usual) * (usual > 1), usual

    best = max(SEPARATORS[::-1][1:], key=merit)
    return best if merit(best)[1] else " "


def _movielens_header(first: list[str], separator: str) -> list[str] | None:
    if separator == "::" and len(first) == len(MOVIELENS_MOVIES) and first[0].isdigit():
        return MOVIELENS_MOVIES
    is_rating = (
        separator in ("::", "\t")
        and len(first) == len(MOVIELENS_RATINGS)
        and all(cell.replace(".", "", 1).isdecimal() for cell in first)
        and float(first[2]) <= 5
        and len(first[3]) in UNIX_SECONDS_DIGITS
    )
    return MOVIELENS_RATINGS if is_rating else None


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
