"""Opens a file by what it holds, whatever its name ends in."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time
from typing import IO, Any

from app.importing.delimited import read_delimited
from app.importing.documents import read_json
from app.importing.tables import HEAD_ROWS, HeaderScore, Row, Source, Table, numbered
from deepcf.errors import DeepCFError

PARQUET, WORKBOOKS = b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# A spreadsheet keeps 15 digits of a number.
EXACT_IN_A_SHEET = 1e15


@contextmanager
def open_table(source: Source, score: HeaderScore) -> Iterator[Table]:
    try:
        with source.open() as file:
            start = file.peek(4)[:4]
            if start == PARQUET:
                yield _read_parquet(file)
            elif start in WORKBOOKS:
                yield _read_workbook(file, score)
            else:
                encoding = source.encoding or json.detect_encoding(start)
                with io.TextIOWrapper(file, encoding, newline="") as text:
                    is_json = text.read(256).lstrip("\ufeff \t\r\n").startswith(("{", "["))
                    text.seek(0)
                    yield read_json(text) if is_json else read_delimited(text, score)
    except UnicodeError as error:
        raise DeepCFError(
            f"it is not {source.encoding or 'UTF-8'} text; name its encoding, "
            "as in --encoding cp1252."
        ) from error
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise DeepCFError(f"{error}; give --encoding a name such as cp1252.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DeepCFError(f"it is cut short or damaged ({error}); export it again.") from error


def _read_parquet(file: IO[bytes] | gzip.GzipFile) -> Table:
    import pyarrow
    from pyarrow import parquet

    @contextmanager
    def checked() -> Iterator[None]:
        try:
            yield
        except pyarrow.ArrowException as error:
            raise DeepCFError(f"it is not readable Parquet ({error}); export it again.") from error

    def plain(column: Any) -> list[Any]:
        if pyarrow.types.is_timestamp(column.type):
            column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
        return list(column.to_pylist())

    def rows() -> Iterator[tuple[Any, ...]]:
        with checked():
            for batch in reader.iter_batches(10_000):
                yield from zip(*map(plain, batch.columns), strict=True)

    with checked():
        reader = parquet.ParquetFile(file)
    numbered_rows = (Row(line, cells) for line, cells in enumerate(rows(), 1))
    return Table(reader.schema_arrow.names, numbered_rows, spreadsheet=False)


def _read_workbook(file: IO[bytes] | gzip.GzipFile, score: HeaderScore) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise DeepCFError(
            f"it is not a readable workbook ({error}); save it as xlsx or CSV."
        ) from error
    found = {
        name: max((score([*map(_cell_text, row)]), -at) for at, row in enumerate(rows[:HEAD_ROWS]))
        for name, rows in sheets.items()
        if rows
    }
    if not found:
        raise DeepCFError("it is empty; export it again.")
    best = max(points for points, _ in found.values())
    names = [name for name in found if found[name][0] == best]
    if len(names) > 1 and best:
        raise DeepCFError(f"the sheets {names} all fit; save each as a file of its own.")
    cells, start = sheets[names[0]], 1 - found[names[0]][1] if best else 0
    rows = (Row(line, [*map(_cell_text, row)]) for line, row in enumerate(cells[start:], start + 1))
    header = [*map(_cell_text, cells[start - 1])] if best else numbered(len(cells[0]))
    notes = [f"read the sheet {names[0]!r}"] if len(sheets) > 1 else []
    return Table(header, (row for row in rows if any(row.cells)), spreadsheet=True, notes=notes)


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < EXACT_IN_A_SHEET else f"{cell:.14E}"
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
