"""Excel workbooks.

Their reader allocates every cell up to the last filled one, and aborts if it cannot. So it runs in
a process of its own, whose memory is limited in proportion to the file.
"""

import gzip
import multiprocessing
import os
import resource
import sys
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from datetime import date, time
from pathlib import Path

lazy from python_calamine import CalamineWorkbook

from app.ingest.sources.header import Header, guess_header
from app.ingest.sources.table import (
    EMPTY,
    HEAD_ROWS,
    MAX_COLUMNS,
    HeaderScore,
    Row,
    Table,
    selecting,
)
from deepcf.errors import DeepCFError

# A spreadsheet keeps 15 digits of a number.
EXACT_IN_A_SHEET = 1e15
BASE_MEMORY, MEMORY_PER_BYTE = 384 * 2**20, 200
ROWS_PER_BATCH = 20_000


def read_workbook(
    path: Path, score: HeaderScore, has_header: bool | None, *, zipped: bool
) -> Table:
    memory = BASE_MEMORY + MEMORY_PER_BYTE * path.stat().st_size
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            sheets = pool.submit(_filled_rows, path, zipped, memory).result()
    except BrokenExecutor, MemoryError:
        raise DeepCFError(
            f"reading it takes more than the limit of {memory // 2**20:,} MiB, as when a stray "
            "cell lies far from the table; delete that cell (Ctrl+End finds it), or save it as CSV."
        ) from None
    found = {
        name: max((score(row.cells[:MAX_COLUMNS]), -at) for at, row in enumerate(rows[:HEAD_ROWS]))
        for name, rows in sheets.items()
        if rows
    }
    if not found:
        return EMPTY
    best = max(points for points, _ in found.values())
    names = [name for name in found if found[name][0] == best]
    if len(names) > 1 and best:
        raise DeepCFError(f"the sheets {names} all fit; save each as a file of its own.")
    rows, above = sheets[names[0]], -found[names[0]][1]
    header = Header(list(rows[above].cells), above + 1)
    if not best or has_header is False:
        header = guess_header([row.cells for row in rows[:HEAD_ROWS]], has_header)
    starts = range(header.rows, len(rows), ROWS_PER_BATCH)
    batches = selecting(rows[at : at + ROWS_PER_BATCH] for at in starts)
    notes = [f"read the sheet {names[0]!r}"] if len(sheets) > 1 else []
    return Table(header.names, batches, True, notes, header_in_doubt=header.in_doubt)


def _filled_rows(path: Path, zipped: bool, memory: int) -> dict[str, list[Row]]:
    """By sheet."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # where an abort would print
    with suppress(ValueError, OSError):  # a lower limit is in force, or this is macOS
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (_data_bytes() + memory,) * 2)
    sheets = {}
    try:
        with gzip.open(path) if zipped else path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = enumerate(sheet.to_python(skip_empty_area=False), 1)
            texts = (
                Row(line, [*map(_text, row)]) for line, row in rows if row.count("") < len(row)
            )
            sheets[name] = [row for row in texts if "".join(row.cells).strip()]
    except MemoryError:
        raise
    except BaseException as error:  # a panic in the reader is no Exception
        raise DeepCFError(
            f"it is not a readable workbook ({error}); save it as xlsx or CSV, or unpack it if it "
            "is a zip archive."
        ) from None
    return sheets


def _data_bytes() -> int:
    """What this process has mapped already, such as its libraries' thread buffers."""
    return int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < EXACT_IN_A_SHEET else f"{cell:.14E}"
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
