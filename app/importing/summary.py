"""Accounts for every row of an import."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from pydantic import BaseModel

from app.importing.output import inert
from app.importing.tables import Row
from app.roles import RoleName, Roles
from app.store.database import Database
from deepcf.errors import DeepCFError

# What is being done, and the share of it that is done.
Reporter: TypeAlias = Callable[[str, float], None]


class FileSummary(BaseModel):
    file: str
    columns: dict[str, str]
    notes: list[str]


class Summary(BaseModel):
    read: int = 0
    stored: int = 0
    duplicates: int = 0
    rejected: int = 0
    dry_run: bool = False
    files: list[FileSummary] = []
    roles: dict[str, RoleName] = {}  # of each event type that was met
    reasons: dict[str, int] = {}
    rejects_file: str | None = None


@dataclass
class Ledger:
    """Counts rows, and writes each reject out. The file appears with the first of them."""

    summary: Summary
    path: Path
    _stack: ExitStack = field(default_factory=ExitStack)
    _writer: Any = None
    _reasons: Counter[str] = field(default_factory=Counter)

    def __enter__(self) -> "Ledger":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        summary = self.summary
        summary.reasons = dict(self._reasons.most_common(10))
        summary.read = summary.stored + summary.duplicates + summary.rejected

    def count(self, stored: int, out_of: int) -> None:
        self.summary.stored += stored
        self.summary.duplicates += out_of - stored

    def reject(self, file: Path, row: Row, reason: str) -> None:
        if self._writer is None:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            opened = self.path.open("w", encoding="utf-8", errors="backslashreplace", newline="")
            self._writer = csv.writer(self._stack.enter_context(opened))
            self._writer.writerow(["file", "line", "reason", "row"])
            self.summary.rejects_file = str(self.path)
        cells = json.dumps(row.cells, ensure_ascii=False, default=str)
        self._writer.writerow([inert(str(file)), row.line, reason, cells])
        self.summary.rejected += 1
        self._reasons[reason] += 1


@dataclass(frozen=True)
class Destination:
    database: Database
    roles: Roles
    ledger: Ledger
    report: Reporter


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file's name in front of whatever is wrong with it."""
    try:
        yield
    except DeepCFError as error:
        if type(error) is not DeepCFError:
            raise
        raise DeepCFError(f"Cannot import {path}: {error}") from error
