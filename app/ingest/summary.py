"""Accounts for every row of an import."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from pydantic import BaseModel

from app.ingest import rejects
from app.ingest.sources.table import Row
from app.schemas.usual_types import RoleName
from app.store.engine.database import Database
from deepcf.errors import DeepCFError

# What is being done, and the share of it that is done.
ProgressCallback: TypeAlias = Callable[[str, float], None]
REJECTS_PER_BATCH = 5_000


class FileSummary(BaseModel):
    file: str
    columns: dict[str, str]
    notes: list[str]


class Summary(BaseModel):
    read: int = 0
    stored: int = 0
    duplicates: int = 0
    rejected: int = 0
    guest_rows: int = 0  # that have an order and no user
    dry_run: bool = False
    files: list[FileSummary] = []
    roles: dict[str, RoleName | None] = {}  # of each event type that was met
    scales: dict[str, float] = {}  # the top rating of each rated one
    fees: dict[str, str] = {}  # the titles of the items that are no product, by id
    reasons: dict[str, int] = {}
    rejects_file: str | None = None


@dataclass
class ImportReport:
    """Counts rows, and writes each reject out. The file appears with the first of them."""

    summary: Summary
    path: Path
    shared: bool = False  # whether the file is under DEEPCF_HOME
    _unwritten: list[list[object]] = field(default_factory=list)
    _reasons: Counter[str] = field(default_factory=Counter)
    _started: bool = False

    def __enter__(self) -> "ImportReport":
        return self

    def __exit__(self, *_: object) -> None:
        self._write()
        summary = self.summary
        summary.reasons = dict(self._reasons.most_common(10))
        summary.read = summary.stored + summary.duplicates + summary.rejected

    def count(self, stored: int, out_of: int) -> None:
        self.summary.stored += stored
        self.summary.duplicates += out_of - stored

    def reject(self, file: Path, row: Row, reason: str, names: Sequence[str] = ()) -> None:
        """`names` are those of the row's cells. Without them, no cell is written."""
        cells = dict(zip(names, row.cells, strict=False))
        self._unwritten.append(rejects.describe(file, row.line, reason, cells))
        self.summary.rejected += 1
        self._reasons[reason] += 1
        if len(self._unwritten) >= REJECTS_PER_BATCH:
            self._write()

    def _write(self) -> None:
        if self._unwritten:
            rejects.append(self.path, self._unwritten, first=not self._started, shared=self.shared)
            self._unwritten, self._started, self.summary.rejects_file = [], True, str(self.path)


@dataclass(frozen=True)
class ImportContext:
    database: Database
    overrides: Mapping[str, RoleName]  # of the stored roles
    report: ImportReport
    progress: ProgressCallback


@contextmanager
def with_file_context(path: Path) -> Iterator[None]:
    """Puts the file's name in front of whatever is wrong with it."""
    try:
        yield
    except DeepCFError as error:
        if type(error) is not DeepCFError:
            raise
        raise DeepCFError(f"Cannot import {path}: {error}") from error
