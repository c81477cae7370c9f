"""What an import may be given: files, folders, standard input, and a query."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from app.ingest.parsing.options import ReadOptions
from app.ingest.sources.file import FileSource
from app.ingest.sources.records import table_of
from app.ingest.sources.table import HeaderScore, Source, Table
from app.ingest.spool import Spool
from app.store.external import Query
from deepcf.errors import DeepCFError

type Input = Path | Query
STANDARD_INPUT = Path("-")
# Such as .DS_Store, the _SUCCESS that Spark leaves, and Excel's lock on an open workbook.
NOT_DATA = (".", "_", "~$")


def name_of(given: Input) -> str:
    if isinstance(given, Query):
        return given.name
    return "standard input" if given == STANDARD_INPUT else str(given)


def files_of(inputs: Sequence[Input]) -> list[Path]:
    paths = [given for given in inputs if isinstance(given, Path) and given != STANDARD_INPUT]
    return [file for path in paths for file in (_files_in(path) if path.is_dir() else [path])]


def sources_of(inputs: Sequence[Input], options: ReadOptions) -> Iterator[Source]:
    """Each can be opened until the next is asked for."""
    reading = (options.encoding, options.header)
    for given in inputs:
        if isinstance(given, Query):
            yield _QuerySource(given)
        elif given != STANDARD_INPUT and given.is_dir():
            yield from (FileSource(path, *reading, may_be_empty=True) for path in _files_in(given))
        elif given == STANDARD_INPUT or (given.exists() and not given.is_file()):
            # Most formats are read more than once, which a pipe cannot be.
            with tempfile.NamedTemporaryFile() as copy:
                stdin = given == STANDARD_INPUT
                with nullcontext(sys.stdin.buffer) if stdin else given.open("rb") as pipe:
                    shutil.copyfileobj(pipe, copy)
                copy.flush()
                yield FileSource(Path(copy.name), *reading, name=name_of(given))
        else:
            yield FileSource(given, *reading)


def _files_in(folder: Path) -> list[Path]:
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith(NOT_DATA) for part in path.relative_to(folder).parts)
    )
    if not files:
        raise DeepCFError(f"Cannot import {folder}: there are no files in it.")
    return files


class _QuerySource:
    may_be_empty, share_read = True, 0.0

    def __init__(self, query: Query) -> None:
        self._query, self.name = query, query.name

    @contextmanager
    def open(self, _: HeaderScore) -> Iterator[Table]:
        """The query runs once, and its connection is closed before any row is looked at."""
        with Spool.open() as spool:
            places, rows = [], 0
            for records in self._query.records():
                places.append(spool.put(list(enumerate(records, rows + 1))))
                rows += len(records)
            yield table_of(lambda: map(spool.get, places))
