"""Parquet. Only the columns in use are read, so the others may hold anything."""

import gzip
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count, repeat
from typing import IO, Any

import pyarrow
from pyarrow import parquet

from app.ingest.sources.table import Row, Table, new_row
from deepcf.errors import DeepCFError

ROWS_PER_BATCH = 10_000
UNREADABLE = b"unreadable"  # no reader of cells takes bytes, so its row is rejected
NOT_IN_PYTHON = (ValueError, OverflowError, KeyError, pyarrow.ArrowException)


def read_parquet(file: IO[bytes] | gzip.GzipFile) -> Table:
    with _checked():
        reader = parquet.ParquetFile(file)
        header = reader.schema_arrow.names

    def batches(columns: Sequence[int] | None) -> Iterator[list[Row]]:
        names, lines = header if columns is None else [header[at] for at in columns], count(1)
        if len(set(header)) < len(header) and (twice := [n for n in names if header.count(n) > 1]):
            raise DeepCFError(f"it has two columns named {twice[0]!r}; rename one.")
        with _checked():
            for batch in reader.iter_batches(ROWS_PER_BATCH, columns=list(dict.fromkeys(names))):
                cells = list(zip(*(_values(batch[name]) for name in names), strict=True))
                numbers = [next(lines) for _ in cells]
                yield list(map(new_row, zip(numbers, cells, repeat(None))))

    nested = [path for one in reader.schema_arrow for path in _paths(one.type, (one.name,))]
    return Table(header, batches, spreadsheet=False, nested=nested)


def _paths(kind: Any, above: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if pyarrow.types.is_struct(kind):
        for field in kind:
            yield (*above, field.name)
            yield from _paths(field.type, (*above, field.name))
    elif pyarrow.types.is_list(kind) or pyarrow.types.is_large_list(kind):
        yield from _paths(kind.value_type, above)


def _values(column: Any) -> list[Any]:
    if pyarrow.types.is_timestamp(column.type):
        coarse = column.type.unit in ("s", "ms")  # scaled up, a huge one would wrap around
        unit = column.type.unit if coarse else "us"
        column = column.cast(pyarrow.timestamp(unit, column.type.tz), safe=False)
    try:
        return list(column.to_pylist())
    except NOT_IN_PYTHON:  # such as the date infinity
        return list(map(_value, column))


def _value(cell: Any) -> object:
    with suppress(*NOT_IN_PYTHON):
        return cell.as_py()
    return UNREADABLE


@contextmanager
def _checked() -> Iterator[None]:
    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise DeepCFError(f"it is not readable Parquet ({cause}); export it again.") from error
