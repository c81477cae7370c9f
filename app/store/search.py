"""Finding users and items. No index serves a part of a text, so a call reads a window of keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import Column, Row, Select, Table, or_, select

from app.schemas.records import Item, ItemResponse
from app.store.engine.database import Transaction
from app.store.schema import items, users

Match = TypeVar("Match")
KEYS_PER_PAGE, MATCHES_PER_PAGE, MAX_WORDS = 100_000, 20, 8


@dataclass(frozen=True)
class Found(Generic[Match]):
    matches: list[Match]
    next_cursor: int | None


def search_users(transaction: Transaction, text: str, cursor: int | None) -> Found[str]:
    end = transaction.state.next_user
    query = select(users.c.key, users.c.id).where(users.c.id.is_not(None))
    found = _search(transaction, query, users, [users.c.id], text, cursor, end)
    return Found([row.id for row in found.matches], found.next_cursor)


def search_items(transaction: Transaction, text: str, cursor: int | None) -> Found[ItemResponse]:
    end = transaction.state.next_item
    query = select(*(items.c[name] for name in Item._fields)).where(~items.c.deleted)
    found = _search(transaction, query, items, [items.c.id, items.c.title], text, cursor, end)
    return Found([Item(*row).described() for row in found.matches], found.next_cursor)


def _search(
    transaction: Transaction,
    query: Select[*tuple[Any, ...]],
    table: Table,
    columns: Sequence[Column[str]],
    text: str,
    cursor: int | None,
    end: int,
) -> Found[Row[*tuple[Any, ...]]]:
    """The row whose id is the text, then those that hold each of its words, newest first."""
    connection, key = transaction.connection, table.c.key
    exact = connection.execute(query.where(table.c.id == text)).all() if cursor is None else []
    end = end if cursor is None else cursor
    start = max(end - KEYS_PER_PAGE, 0)
    holds_words = (
        or_(*(column.icontains(word, autoescape=True) for column in columns))
        for word in text.split()[:MAX_WORDS]
    )
    window = query.where(key >= start, key < end, table.c.id != text, *holds_words)
    rows = connection.execute(window.order_by(key.desc()).limit(MATCHES_PER_PAGE)).all()
    reached = rows[-1].key if len(rows) == MATCHES_PER_PAGE else start
    return Found([*exact, *rows], reached or None)
