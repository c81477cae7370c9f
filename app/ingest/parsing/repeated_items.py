"""Adds up the rows of an item that has several, as in an order export."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

# An attribute that differs between the rows of more than this share of the items is not theirs.
MAX_VARYING = 0.01


class RepeatedItems:
    """Only an item whose rows are not all read yet is held in memory."""

    def __init__(self) -> None:
        self._hashes, self._rows, self._items = array("q"), dict[int, int](), 0
        self._first_values, self._varying = (
            dict[tuple[int, str], int](),
            defaultdict[str, set[int]](set),
        )

    def __bool__(self) -> bool:
        return bool(self._rows)

    def observe(self, item_id: str) -> None:
        self._hashes.append(hash(item_id))

    def count(self) -> None:
        hashes, rows = np.unique(self._hashes, return_counts=True)
        self._rows = dict(zip(hashes[rows > 1].tolist(), rows[rows > 1].tolist(), strict=True))
        self._hashes, self._items = array("q"), len(hashes)

    def compare(self, change: dict[str, Any], names: Iterable[str]) -> None:
        """In a second pass, notes which of these attributes differ from an earlier row's."""
        if (item := hash(change["item_id"])) in self._rows:
            attributes = change.get("attributes", {})
            for name in attributes.keys() & names:
                value = hash(repr(attributes[name]))
                if self._first_values.setdefault((item, name), value) != value:
                    self._varying[name].add(item)

    def varying(self) -> list[str]:
        self._first_values = {}
        limit = MAX_VARYING * self._items
        return sorted(name for name, items in self._varying.items() if len(items) > limit)

    def merged(self, changes: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """Each item once, when its last row has come."""
        open_items: dict[str, _Merged] = {}
        for change in changes:
            if (rows := self._rows.get(hash(item_id := change["item_id"]))) is None:
                yield change
                continue
            if item_id not in open_items:
                open_items[item_id] = _Merged()
            if open_items[item_id].add(change) == rows:
                yield open_items.pop(item_id).result()
        yield from (one.result() for one in open_items.values())  # if two ids shared a hash


class _Merged:
    """The commonest title and price win. Of two values for anything else, the later does."""

    def __init__(self) -> None:
        self._change, self._attributes, self._rows = dict[str, Any](), dict[str, Any](), 0
        self._titles, self._prices = Counter[str](), Counter[float]()

    def add(self, change: dict[str, Any]) -> int:
        """Returns how many rows it has had."""
        # Variants with no ids of their own are one item, which is on sale if any of them is.
        on_sale = self._change.get("available") and change.get("group_id") == change["item_id"]
        self._change |= change | ({"available": True} if on_sale else {})
        self._attributes |= (attributes := change.get("attributes", {}))
        if "title" in change:
            self._titles[change["title"]] += 1
        if type(price := attributes.get("price")) is float:
            self._prices[price] = self._prices.pop(price, 0) + 1
        self._rows += 1
        return self._rows

    def result(self) -> dict[str, Any]:
        if self._titles:
            self._change["title"] = self._titles.most_common(1)[0][0]
        if self._prices:
            self._attributes["price"] = max(reversed(self._prices), key=self._prices.__getitem__)
        return self._change | ({"attributes": self._attributes} if self._attributes else {})
