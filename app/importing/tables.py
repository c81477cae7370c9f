"""A file of any format, as a header and rows."""

import gzip
import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeAlias

from deepcf.errors import DeepCFError

# How many of a row's cells are names of columns that the import is looking for.
HeaderScore: TypeAlias = Callable[[Sequence[str]], int]
# The header is looked for this far down, below any title and notes.
HEAD_ROWS = 50
GZIP = b"\x1f\x8b"


class Row(NamedTuple):
    line: int
    cells: Sequence[Any]
    fault: str | None = None  # why the row could not be read


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: Iterator[Row]
    spreadsheet: bool  # CSV or xlsx, where `NULL` is a missing id and ids may have gained `.0`
    notes: Sequence[str] = ()


@dataclass
class Source:
    """A file that can be read more than once, and knows how far the reading has come."""

    path: Path
    encoding: str | None = None
    _file: IO[bytes] | None = None

    @contextmanager
    def open(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        if self.path.exists() and not self.path.is_file():
            raise DeepCFError(
                f"{self.path} is not a file that can be read twice; name a saved file."
            )
        with self.path.open("rb") as file:
            self._file = file
            yield gzip.GzipFile(fileobj=file) if file.peek().startswith(GZIP) else file

    @property
    def share_read(self) -> float:
        if self._file is None or self._file.closed:
            return 1.0
        return self._file.tell() / max(self.path.stat().st_size, 1)


def numbered(width: int) -> list[str]:
    """The header of a file that has none."""
    return [str(number) for number in range(1, width + 1)]
