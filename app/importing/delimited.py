"""CSV, TSV and their relatives. The separator and the header are the ones that name our columns."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, count, islice, repeat

from app.importing.tables import HEAD_ROWS, HeaderScore, Row, Table, numbered
from deepcf.errors import DeepCFError

SEPARATORS = (",", "\t", ";", "|", "::", " ")
# MovieLens publishes these with no header.
MOVIELENS_RATINGS = ["user_id", "item_id", "rating", "timestamp"]
MOVIELENS_MOVIES = ["item_id", "title", "genres"]
UNIX_SECONDS_DIGITS = (9, 10)
LINES_AT_ONCE = 500
_ROW = partial(tuple.__new__, Row)  # takes half the time of Row(...)


def read_delimited(text: Iterator[str], score: HeaderScore) -> Table:
    head = list(islice(text, HEAD_ROWS))
    if not any(line.strip() for line in head):
        raise DeepCFError("it is empty; export it again.")
    head[0] = head[0].removeprefix("\ufeff")
    points, line, separator = max(
        (
            (score(header), -line, separator)
            for separator in SEPARATORS[:-1]
            for line, text_line in enumerate(head, 1)
            for header in [_split(text_line, separator)]
        ),
        key=lambda found: found[:2],
    )
    if not points:
        return _without_header(head, text)
    header = _split(head[-line - 1], separator)
    padded = any(cell != cell.strip() for cell in header)
    rows = _rows(chain(head[-line:], text), separator, -line, padded=padded)
    notes = [f"the header is on line {-line}"] if line < -1 else []
    return Table(
        [cell.strip() for cell in header], _like(header, rows), spreadsheet=True, notes=notes
    )


def _without_header(head: list[str], rest: Iterator[str]) -> Table:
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
    rows = _rows(chain(head, rest), separator, 0, padded=False)
    note = "found no header" if header[0] == "1" else "read as a MovieLens file"
    return Table(header, _like(header, rows), spreadsheet=True, notes=[note])


def _split(line: str, separator: str) -> list[str]:
    if len(separator) > 1:
        return line.rstrip("\r\n").split(separator)
    try:
        return next(csv.reader([line], delimiter=separator), [])
    except csv.Error:
        return []


def _rows(lines: Iterable[str], separator: str, line: int, *, padded: bool) -> Iterator[Row]:
    """`line` is the number of the line before the first."""
    if len(separator) > 1:
        yield from (Row(at, _split(text, separator)) for at, text in enumerate(lines, line + 1))
        return
    source, record, again = iter(lines), list[str](), deque[str]()

    def feed() -> Iterator[str]:
        while text := again.popleft() if again else next(source, None):
            record.append(text)
            yield text

    while block := list(islice(source, LINES_AT_ONCE)):
        with suppress(csv.Error):
            if not padded and len(block) == len(
                records := list(csv.reader(block, delimiter=separator, strict=True))
            ):
                yield from map(_ROW, zip(count(line + 1), records, repeat(None)))
                line += len(block)
                continue
        # Some record is damaged or spans lines, so these are read one by one.
        again.extend(block)
        while again:
            try:
                # Padding after a closing quote is what a strict reader refuses.
                cells = next(
                    csv.reader(
                        feed(), delimiter=separator, skipinitialspace=padded, strict=not padded
                    )
                )
                yield Row(line + 1, [cell.strip() for cell in cells] if padded else cells)
                line += len(record)
            except csv.Error as error:
                # A stray quote swallows the lines after it. Only its own line is at fault.
                line += 1
                yield Row(line, [record[0].rstrip("\r\n")], f"is not valid CSV ({error})")
                again.extendleft(reversed(record[1:]))
            record.clear()


def _like(header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    """Passes over blank rows and repeated headers, and faults a row with cells to spare."""
    width = len(header)
    for row in rows:
        cells = row.cells
        if not ((cells and cells[0].strip()) or "".join(cells).strip()) or cells == header:
            continue
        if len(cells) > width and any(cells[width:]):
            yield row._replace(fault=f"has {len(cells)} cells where the header has {width}")
        else:
            yield row
