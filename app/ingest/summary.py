"""Accounts for every row of an import."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import BaseModel

from app.ingest import rejects
from app.ingest.parsing.columns import Layout
from app.schemas.usual_types import RoleName
from app.store.engine.database import Database
from deepcf.errors import DeepCFError

# What is being done, and the share of it that is done.
type ProgressCallback = Callable[[str, float], None]
REJECTS_PER_BATCH = 5_000


class Rejected(NamedTuple):
    line: int
    reason: str
    cells: Mapping[str, object] = {}  # by the names of their columns


class FileSummary(BaseModel):
    file: str
    format: str | None  # if it is a known export
    columns: dict[str, str]
    unused_columns: list[str]
    notes: list[str]

    @classmethod
    def of(cls, name: str, layout: Layout, columns: dict[str, str], notes: list[str]) -> Self:
        unused = [one.name for one in layout.unused if one.name]
        known = layout.profile.name or None
        return cls(file=name, format=known, columns=columns, unused_columns=unused, notes=notes)


class Summary(BaseModel):
    import_id: int | None = None
    read: int = 0
    stored: int = 0
    duplicates: int = 0
    skipped: int = 0  # sound rows that are no event or item, such as a cancelled order's lines
    rejected: int = 0
    undone: int = 0  # stored purchases whose orders no longer count
    made_unavailable: int = 0  # items that a sync did not find
    guest_rows: int = 0  # that have an order and no user
    dry_run: bool = False
    files: list[FileSummary] = []
    unused_columns: list[str] = []  # of any of the files
    roles: dict[str, RoleName | None] = {}  # of each event type that was met
    scales: dict[str, float] = {}  # the top rating of each rated one
    fees: dict[str, str] = {}  # the titles of the items that are no product, by id
    skip_reasons: dict[str, int] = {}
    reasons: dict[str, int] = {}  # for rejecting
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

    def __enter__(self) -> ImportReport:
        return self

    def __exit__(self, *_: object) -> None:
        self._write()
        summary = self.summary
        summary.reasons = dict(self._reasons.most_common(10))
        summary.read = summary.stored + summary.duplicates + summary.skipped + summary.rejected
        unused = (name for file in summary.files for name in file.unused_columns)
        summary.unused_columns = list(dict.fromkeys(unused))

    def count(self, stored: int, out_of: int) -> None:
        self.summary.stored += stored
        self.summary.duplicates += out_of - stored

    def skip(self, reasons: Counter[str]) -> None:
        self.summary.skipped += reasons.total()
        self.summary.skip_reasons = dict(Counter(self.summary.skip_reasons) + reasons)

    def reject(self, file: str, rows: Iterable[Rejected]) -> None:
        for row in rows:
            self._unwritten.append(rejects.describe(file, *row))
            self.summary.rejected += 1
            self._reasons[row.reason] += 1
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
    oldest: int | None = None  # the time before which events are not kept


@contextmanager
def with_file_context(name: object) -> Iterator[None]:
    """Puts the file's name in front of whatever is wrong with it."""
    try:
        yield
    except DeepCFError as error:
        if type(error) is not DeepCFError:
            raise
        raise DeepCFError(f"Cannot import {name}: {error}") from error
