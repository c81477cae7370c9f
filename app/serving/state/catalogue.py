"""One worker's copy of the catalogue, arranged for filtering."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Sequence
from itertools import islice, repeat
from typing import Any

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from app.schemas.records import Scalar
from app.schemas.rules import CATEGORY
from app.serving.state.attribute_index import EMPTY_INDEX, AttributeIndex
from app.store.items import ItemPage
from deepcf.arrays import Bools, Ints

CACHED_BYTES, ENTRY_BYTES = 64 * 2**20, 2**15


class Catalogue:
    """Indexed by item key."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.titles: list[str | None] = []
        self.key_of: dict[str, int] = {}
        self.available: Bools = np.zeros(0, dtype=bool)
        # What filters and boosts make of the catalogue as it now stands.
        self.by_rules = LRUCache[Hashable, NDArray[Any]](
            CACHED_BYTES, lambda array: min(array.nbytes + ENTRY_BYTES, CACHED_BYTES)
        )
        self._attributes: dict[str, AttributeIndex] = {}
        # How many updates changed any categories, and the keys in each of the latest.
        self.category_updates, self._recategorised = 0, deque[Ints](maxlen=100)

    def __len__(self) -> int:
        return len(self.ids)

    def update(self, pages: Iterable[ItemPage], size: int) -> None:
        """Takes the items that have changed."""
        self.by_rules.clear()
        if added := size - len(self):
            self.ids += [""] * added
            self.titles += [None] * added
            self.available = np.pad(self.available, (0, added))
        changed, parts = [EMPTY_INDEX.keys], defaultdict[str, list[AttributeIndex]](list)
        for page in pages:
            for key, item_id, title in zip(page.keys, page.ids, page.titles, strict=True):
                self.titles[key] = title
                if not self.ids[key]:
                    self.ids[key], self.key_of[item_id] = item_id, key
            self.available[page.keys] = page.listed
            changed.append(np.array(page.keys, dtype=np.int32))
            for name, attribute in _indexes_of(page).items():
                parts[name].append(attribute)
        keys = np.sort(np.concatenate(changed))
        before = self.attribute(CATEGORY).rows_of(keys)
        held = [name for name, attribute in self._attributes.items() if attribute.has_any(keys)]
        for name in {*held, *parts}:
            new = AttributeIndex.join([EMPTY_INDEX, *parts.pop(name, ())])
            old = self._attributes.get(name)
            self._attributes[name] = new if old is None else old.replaced(keys, new)
            if not len(self._attributes[name].keys):
                del self._attributes[name]
        if len(differing := self.attribute(CATEGORY).rows_of(keys).differing(before)):
            self.category_updates += 1
            self._recategorised.append(differing)

    def recategorised_since(self, updates: int) -> list[Ints]:
        """The keys whose categories changed after `category_updates` was this."""
        return list(islice(reversed(self._recategorised), self.category_updates - updates))

    def keys(self, ids: Sequence[str]) -> Ints:
        """-1 for an unknown id."""
        return np.fromiter(map(self.key_of.get, ids, repeat(-1)), np.int64, len(ids))

    def listed(self, keys: Ints) -> Bools:
        """Whether each may be listed. Nothing is known against an unknown id."""
        return (keys < 0) | self.available.take(keys) if len(self) else keys < 0

    def attribute(self, name: str) -> AttributeIndex:
        return self._attributes.get(name, EMPTY_INDEX)


def _indexes_of(page: ItemPage) -> dict[str, AttributeIndex]:
    pairs = defaultdict[str, tuple[list[int], list[Scalar]]](lambda: ([], []))
    for key, categories, attributes in zip(
        page.keys, page.categories, page.attributes, strict=True
    ):
        if categories:
            keys, values = pairs[CATEGORY]
            keys += [key] * len(categories)
            values += categories
        for name, value in attributes.items() if attributes else ():
            if name == CATEGORY:  # in a filter, that name means the categories
                continue
            keys, values = pairs[name]
            if type(value) is list:
                keys += [key] * len(value)
                values += value
            else:
                keys.append(key)
                values.append(value)  # type: ignore[arg-type]
    return {name: AttributeIndex.of(*columns) for name, columns in pairs.items()}
