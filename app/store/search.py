"""Finding users and items, whatever the case and the accents.

The two databases fold text differently, and no index serves a part of a text. So a call reads a
window of keys, and compares the texts here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from sqlalchemy import Column, ColumnElement, or_, select

from app.schemas.records import ItemResponse
from app.store.engine.bulk import JsonAgg, in_array
from app.store.engine.database import Transaction
from app.store.items import items_with_keys
from app.store.schema import items, users
from deepcf.content.terms import folded

KEYS_PER_PAGE, KEYS_PER_QUERY = 100_000, 5_000
MATCHES_PER_PAGE, MAX_EXACT, MAX_WORDS = 20, 100, 8


@dataclass(frozen=True)
class Found[Match]:
    matches: list[Match]
    next_cursor: int | None


def search_users(transaction: Transaction, text: str, cursor: int | None) -> Found[str]:
    search = _Search(transaction, [users.c.id], users.c.id.is_not(None), text)
    found = search.page(cursor, transaction.state.next_user)
    query = select(users.c.key, users.c.id).where(in_array(users.c.key, found.matches))
    ids = {row.key: row.id for row in transaction.connection.execute(query)}
    return Found([ids[key] for key in found.matches], found.next_cursor)


def search_items(transaction: Transaction, text: str, cursor: int | None) -> Found[ItemResponse]:
    search = _Search(transaction, [items.c.id, items.c.title], ~items.c.deleted, text)
    found = search.page(cursor, transaction.state.next_item)
    entries = items_with_keys(transaction, found.matches)
    return Found([entries[key].described() for key in found.matches], found.next_cursor)


class _Search:
    def __init__(
        self,
        transaction: Transaction,
        columns: Sequence[Column[str]],  # the id first
        shown: ColumnElement[bool],
        text: str,
    ) -> None:
        self._connection, self._columns, self._shown = transaction.connection, columns, shown
        self._key, self._text, self._words = columns[0].table.c.key, text, folded(text).split()
        bare = text.strip()
        self._spellings = {text, bare, bare.lower(), bare.upper(), bare.title(), bare.capitalize()}

    def page(self, cursor: int | None, size: int) -> Found[int]:
        """The keys of the exact matches, and then of those that hold each word, newest first."""
        end = size if cursor is None else min(cursor, size)
        start = max(end - KEYS_PER_PAGE, 0)
        exact: list[int] = []

        def others() -> Iterator[int]:
            for key, texts in self._holding_the_words(start, end):
                if not self._is_exact(texts, among_newest=key >= size - KEYS_PER_PAGE):
                    yield key
                elif cursor is None:
                    exact.append(key)

        keys = list(islice(rest := others(), MATCHES_PER_PAGE))
        if cursor is None and self._words:
            for _ in rest:
                pass  # to find the exact ones
        if cursor is None and self._text:
            exact = list(dict.fromkeys(self._as_spelled() + exact))[:MAX_EXACT]
        return Found(exact + keys, (keys[-1] if len(keys) == MATCHES_PER_PAGE else start) or None)

    def _is_exact(self, texts: Sequence[str], *, among_newest: bool) -> bool:
        if not self._spellings.isdisjoint(texts):
            return True
        return among_newest and any(folded(text).split() == self._words != [] for text in texts)

    def _as_spelled(self) -> list[int]:
        """From the whole table, with the very id first."""
        spelled = or_(*(column.in_(self._spellings) for column in self._columns))
        ids = self._columns[0]
        order = (ids != self._text, ids != self._text.strip(), self._key.desc())
        query = select(self._key).where(self._shown, spelled).order_by(*order)
        return list(self._connection.scalars(query.limit(MAX_EXACT)))

    def _holding_the_words(self, start: int, end: int) -> Iterator[tuple[int, list[str]]]:
        query = select(*map(JsonAgg, (self._key, *self._columns))).where(self._shown)
        for top in range(end, start, -KEYS_PER_QUERY):
            part = query.where(self._key >= max(top - KEYS_PER_QUERY, start), self._key < top)
            keys, *columns = self._connection.execute(part).one()
            joined = columns[0]
            for column in columns[1:]:
                joined = [f"{one} {more or ''}" for one, more in zip(joined, column, strict=True)]
            found = list(enumerate(map(folded, joined)))
            for word in self._words[:MAX_WORDS]:
                found = [one for one in found if word in one[1]]
            for at in sorted((at for at, _ in found), key=keys.__getitem__, reverse=True):
                yield keys[at], [column[at] for column in columns if column[at]]
