"""Opens a file by what it holds, whatever its name ends in."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from app.ingest.sources.csv_file import read_csv
from app.ingest.sources.excel_file import read_workbook
from app.ingest.sources.json_file import read_json
from app.ingest.sources.table import HeaderScore, Table
from deepcf.errors import DeepCFError

GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass
class FileSource:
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


@contextmanager
def open_table(source: FileSource, score: HeaderScore) -> Iterator[Table]:
    try:
        with source.open() as file:
            start = file.peek(4)[:4]
            if start == PARQUET:
                from app.ingest.sources.parquet_file import read_parquet

                yield read_parquet(file)
            elif start in WORKBOOKS:
                yield read_workbook(source.path, score, zipped=isinstance(file, gzip.GzipFile))
            else:
                encoding = source.encoding or json.detect_encoding(start)
                with io.TextIOWrapper(file, encoding, newline="") as text:
                    is_json = text.read(256).lstrip("\ufeff \t\r\n").startswith(("{", "["))
                    text.seek(0)
                    yield read_json(text) if is_json else read_csv(text, score)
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
