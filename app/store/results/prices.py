"""What the catalogue's prices were, for a purchase that arrives late with no price of its own."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import select

from app.schemas.fields import now
from app.schemas.records import Item
from app.store.engine.bulk import in_array, insert_new
from app.store.engine.database import Transaction
from app.store.schema import items, past_prices


def note_prices(transaction: Transaction, changes: Iterable[tuple[Item, Item]]) -> None:
    """Nothing is credited where there has never been a placement."""
    if transaction.state.placements_changed:
        moment = now()
        prices = ((old.key, _price(old.attributes), _price(new.attributes)) for old, new in changes)
        if rows := [(key, moment, old) for key, old, new in prices if old not in (None, new)]:
            insert_new(transaction.connection, list(past_prices.c), rows)


class Prices:
    def __init__(self, transaction: Transaction, keys: Collection[int]) -> None:
        connection, self._past = (
            transaction.connection,
            defaultdict[int, list[tuple[int, float]]](list),
        )
        entries = select(items.c.key, items.c.attributes).where(in_array(items.c.key, keys))
        self._current = {key: _price(attributes) for key, attributes in connection.execute(entries)}
        past = select(past_prices).where(in_array(past_prices.c.item_key, keys))
        for key, until, price in connection.execute(past.order_by(past_prices.c.until)):
            self._past[key].append((until, price))

    def at(self, key: int, time: int) -> float:
        """0 for an item that has none."""
        at = bisect_right(past := self._past[key], time, key=lambda pair: pair[0])
        return past[at][1] if at < len(past) else self._current.get(key) or 0.0


def _price(attributes: Mapping[str, object] | None) -> float | None:
    price = (attributes or {}).get("price")
    return float(price) if isinstance(price, int | float) and not isinstance(price, bool) else None
