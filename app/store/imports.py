"""The record of each import: what it stored, and what else it sent."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic_core import from_json, to_json
from sqlalchemy import delete, func, insert, select, update

from app import limits
from app.errors import ConflictError, NotFoundError
from app.schemas.fields import iso_time, now
from app.schemas.records import Interaction, Item
from app.store.engine.database import Database, Transaction
from app.store.interactions import WriteStatus, add_interactions
from app.store.schema import import_parts, imports
from deepcf.arrays import Ints, distinct

Kind = Literal["events", "items"]
Status = Literal["unfinished", "done", "undoing", "undone"]
NO_EVENTS = np.zeros(0, np.int64)


@dataclass(frozen=True)
class Import:
    id: int
    kind: Kind
    source: str
    started: str
    status: Status
    stored: int

    @property
    def stands(self) -> bool:
        return self.status in ("unfinished", "done")


class EventPart(NamedTuple):
    seqs: Ints
    first_new: int  # those before it were stored already


class ImportLog:
    """Each change is recorded in the transaction that makes it."""

    def __init__(self, import_id: int) -> None:
        self.id, self.parts = import_id, 0

    @classmethod
    @contextmanager
    def open(cls, database: Database, kind: Kind, sources: Iterable[str]) -> Iterator[Self]:
        """The import stays unfinished if the block fails."""
        source = ", ".join(sources)[: limits.TITLE_LENGTH].encode(errors="replace").decode()
        with database.write() as transaction:
            connection = transaction.connection
            log = cls((connection.scalar(select(func.max(imports.c.id))) or 0) + 1)
            row = (log.id, kind, source, now(), "unfinished", 0)
            connection.execute(insert(imports).values(row))
            for column in (imports.c.id, import_parts.c.import_id):
                connection.execute(delete(column.table).where(column <= log.id - limits.IMPORTS))
        yield log
        with database.write() as transaction:
            log._update(transaction, status="done")

    def add_events(
        self, transaction: Transaction, rows: Sequence[Interaction], also: Ints = NO_EVENTS
    ) -> list[WriteStatus]:
        """`also` are stored events that the import has, though not as these rows."""
        first_new, seqs = transaction.state.last_interaction + 1, list[int]()
        (statuses,) = add_interactions(transaction, [rows], all_or_nothing=False, seqs=seqs)
        if len(held := distinct(np.append(also, np.array(seqs, np.int64)))):
            steps = np.diff(held, prepend=0).astype("<i8").tobytes()
            self._add(transaction, steps, statuses.count(WriteStatus.STORED), first_new)
        return statuses

    def add_items(self, transaction: Transaction, changes: Sequence[tuple[Item, Item]]) -> None:
        """Each as it was, and as it is now."""
        if changes:
            self._add(transaction, to_json(changes), len(changes), 0)

    def events(self, transaction: Transaction, first_part: int) -> Ints:
        """The sorted `seq` of those that it has had since then."""
        return joined(event_parts(transaction, self.id, first_part))

    def _add(self, transaction: Transaction, data: bytes, stored: int, first_new: int) -> None:
        self._update(transaction, stored=imports.c.stored + stored)
        row = (self.id, self.parts, first_new, zlib.compress(data, 1))
        transaction.connection.execute(insert(import_parts).values(row))
        self.parts += 1

    def _update(self, transaction: Transaction, **changes: object) -> None:
        running = update(imports).where(imports.c.id == self.id, imports.c.status == "unfinished")
        if not transaction.connection.execute(running.values(changes)).rowcount:
            raise ConflictError(f"The import {self.id} was undone while it ran, so it has stopped.")


def list_imports(transaction: Transaction, most: int = limits.IMPORTS) -> list[Import]:
    """Newest first."""
    rows = transaction.connection.execute(select(imports).order_by(imports.c.id.desc()).limit(most))
    return [
        Import(row.id, row.kind, row.source, iso_time(row.started), row.status, row.stored)
        for row in rows
    ]


def get_import(transaction: Transaction, import_id: int) -> Import:
    for one in list_imports(transaction):
        if one.id == import_id:
            return one
    raise NotFoundError(f"There is no import {import_id}; see `deepcf imports list`.")


def set_status(transaction: Transaction, ids: Sequence[int], status: Status) -> None:
    transaction.connection.execute(
        update(imports).where(imports.c.id.in_(ids)).values(status=status)
    )


def event_parts(
    transaction: Transaction, import_id: int, first_part: int = 0
) -> Iterator[EventPart]:
    query = select(import_parts.c.data, import_parts.c.first_new).where(
        import_parts.c.import_id == import_id, import_parts.c.part >= first_part
    )
    for data, first_new in transaction.connection.execute(query):
        yield EventPart(np.frombuffer(zlib.decompress(data), "<i8").cumsum(), first_new)


def joined(parts: Iterable[EventPart]) -> Ints:
    return distinct(np.concatenate([NO_EVENTS, *(part.seqs for part in parts)]))


def take_item_changes(transaction: Transaction, import_id: int) -> list[tuple[Item, Item]]:
    """Removes the import's last part, and gives it. Empty once there is none."""
    theirs = import_parts.c.import_id == import_id
    last = select(func.max(import_parts.c.part)).where(theirs).scalar_subquery()
    taken = delete(import_parts).where(theirs, import_parts.c.part == last)
    data = transaction.connection.scalar(taken.returning(import_parts.c.data))
    changes = from_json(zlib.decompress(data)) if data else []
    return [(Item(*before), Item(*after)) for before, after in changes]
