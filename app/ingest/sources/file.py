"""Opens a file by what it holds, whatever its name ends in."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from app.ingest.sources.csv_file import read_csv
from app.ingest.sources.excel_file import read_workbook
from app.ingest.sources.json_file import read_json
from app.ingest.sources.table import HeaderScore, Table
from deepcf.errors import DeepCFError
lazy from app.ingest.sources.parquet_file import read_parquet
lazy from app.ingest.sources.xml_file import read_feed

GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
START_BYTES = 1024
CONVERT, UNPACK = "export it as CSV, JSON or Parquet", "unpack it first"
QUERY = "load it into a database, and use --from and --query"
# How each starts, what it is, and what to do.
NOT_READ = [
    (rb"SQLite format 3\0", "a SQLite database", "use --from sqlite:///FILE and --query"),
    (rb"PGDMP|\s*(--\s.*dump|(CREATE TABLE|DROP TABLE|INSERT INTO) )", "a SQL dump", QUERY),
    (rb"\W*<(!doctype html|html|table|meta|body)\b", "a web page", CONVERT),
    (rb"%PDF-", "a PDF document", CONVERT),
    (rb"Obj\x01", "an Avro file", CONVERT),
    (rb"ARROW1", "an Arrow file", CONVERT),
    (rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar", "an archive", UNPACK),
]
CONTROLS = re.compile("[\0-\x08\x0e-\x1c]")


class FileSource:
    def __init__(
        self,
        path: Path,
        encoding: str | None = None,
        has_header: bool | None = None,
        *,
        name: str | None = None,
        may_be_empty: bool = False,
    ) -> None:
        self.name, self.may_be_empty = name or str(path), may_be_empty
        self._path, self._encoding, self._has_header = path, encoding, has_header
        self._file: IO[bytes] | None = None

    @contextmanager
    def open(self, score: HeaderScore) -> Iterator[Table]:
        try:
            with self._path.open("rb") as raw:
                self._file = raw
                file = gzip.GzipFile(fileobj=raw) if raw.peek().startswith(GZIP) else raw
                start = file.read(START_BYTES)
                file.seek(0)
                with self._read(file, start, score) as table:
                    yield table
        except UnicodeError as error:
            raise DeepCFError(
                f"it is not {self._encoding or 'UTF-8'} text; name its encoding, "
                "as in --encoding cp1252."
            ) from error
        except LookupError as error:
            if type(error) is not LookupError:
                raise
            raise DeepCFError(f"{error}; give --encoding a name such as cp1252.") from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise DeepCFError(f"it is cut short or damaged ({error}); export it again.") from error

    @property
    def share_read(self) -> float:
        if self._file is None or self._file.closed:
            return 1.0
        return self._file.tell() / max(self._path.stat().st_size, 1)

    @contextmanager
    def _read(
        self, file: io.BufferedReader | gzip.GzipFile, start: bytes, score: HeaderScore
    ) -> Iterator[Table]:
        if start.startswith(PARQUET):
            yield read_parquet(file)
        elif start.startswith(WORKBOOKS):
            zipped = isinstance(file, gzip.GzipFile)
            yield read_workbook(self._path, score, self._has_header, zipped=zipped)
        else:
            encoding = self._encoding or json.detect_encoding(start)
            first = start.decode(encoding, errors="replace").lstrip("\ufeff \t\r\n")
            _refuse_other_formats(start, first)
            with io.TextIOWrapper(file, encoding, newline="") as text:
                if re.match(r"<[?!A-Za-z]", first):
                    yield read_feed(file, self._encoding)
                elif first.startswith(("{", "[")):
                    yield read_json(text, score)
                else:
                    yield read_csv(text, score, self._has_header)


def _refuse_other_formats(start: bytes, text: str) -> None:
    for pattern, what, remedy in NOT_READ:
        if re.match(pattern, start, re.IGNORECASE | re.DOTALL):
            raise DeepCFError(f"it is {what}, which is not read; {remedy}.")
    if len(CONTROLS.findall(text)) > max(len(text) / 20, 4):
        raise DeepCFError(f"it is in a binary format that is not read; {CONVERT}.")
