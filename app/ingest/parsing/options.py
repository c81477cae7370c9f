"""What the user has said about how to read a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from app.ingest.parsing.values import DecimalMark


@dataclass(frozen=True)
class ReadOptions:
    columns: dict[str, str] = field(default_factory=dict)  # by role. Empty for no such column.
    time_format: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    header: bool | None = None
    keep_status: Sequence[str] = ()
    drop_status: Sequence[str] = ()


@dataclass(frozen=True)
class EventOptions(ReadOptions):
    type: str | None = None
    ordered: bool = False
    guest_ids: Sequence[str] = ()


@dataclass(frozen=True)
class ItemOptions(ReadOptions):
    attributes: Sequence[str] = ()  # each a column, or NAME=COLUMN
    category_separator: str | None = None
    sync: bool = False
    force: bool = False
