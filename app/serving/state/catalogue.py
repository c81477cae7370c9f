"""One worker's copy of the catalogue, arranged for filtering."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from app.schemas.fields import now
from app.schemas.records import Scalar
from app.schemas.rules import CATEGORY, PUBLISHED, ancestors_of
from app.serving.state.attribute_index import EMPTY_INDEX, AttributeIndex
from app.serving.state.field_cache import FieldCache
from app.store.items import ItemPage
from app.store.snapshot import descriptions_of
from deepcf.activity.tables import NEVER
from deepcf.arrays import Bools, Floats, Ints
from deepcf.content.descriptions import Content, Descriptions
from deepcf.data.events import DAY

CACHED_BYTES, ENTRY_BYTES = 64 * 2**20, 2**15
LAUNCH_SPAN = 14 * DAY
ANCESTORS = "\0category"  # no attribute can have this name


class CompiledRules(NamedTuple):
    """What a list's filters and boosts make of the catalogue as it now stands."""

    allowed: Bools
    log_boost: Floats | None
    warnings: list[str]

    def size(self) -> int:
        boosts = 0 if self.log_boost is None else self.log_boost.nbytes
        texts = 2 * sum(map(len, self.warnings))
        return min(self.allowed.nbytes + boosts + texts + ENTRY_BYTES, CACHED_BYTES)


class Catalogue:
    """Indexed by item key."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.titles: list[str | None] = []
        self.key_of: dict[str, int] = {}
        # `available` is what the shop has marked so, and is between its two dates now.
        self.available, self._marked, self.catalogued = (np.zeros(0, dtype=bool) for _ in range(3))
        # NEVER where an item has no such time.
        self.published, self._expires, self.added = (np.zeros(0, np.int64) for _ in range(3))
        self._now, self._next_date = now(), NEVER
        self.by_rules = LRUCache[Hashable, CompiledRules](CACHED_BYTES, CompiledRules.size)
        self.fields = FieldCache()
        self.content, self._first_model = Content(), NEVER
        self._attributes: dict[str, AttributeIndex] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def update(self, pages: Iterable[ItemPage], size: int, first_model: int | None) -> None:
        """Takes the items that have changed."""
        self.by_rules.clear()
        self.content.grow(size)
        self._first_model, descriptions, fees = first_model or NEVER, [], []
        if added := size - len(self):
            self.ids += [""] * added
            self.titles += [None] * added
            self.available, self._marked, self.catalogued = (
                np.pad(flags, (0, added))
                for flags in (self.available, self._marked, self.catalogued)
            )
            self.published, self._expires, self.added = (
                np.pad(times, (0, added), constant_values=NEVER)
                for times in (self.published, self._expires, self.added)
            )
        changed, parts = [EMPTY_INDEX.keys], defaultdict[str, list[AttributeIndex]](list)
        for page in pages:
            for key, item_id, title in zip(page.keys, page.ids, page.titles, strict=True):
                self.titles[key] = title
                if not self.ids[key]:
                    self.ids[key], self.key_of[item_id] = item_id, key
            self._marked[page.keys] = page.listed
            self.fields.forget(page.keys)
            fees += [
                key for key, one in zip(page.keys, page.recommendable, strict=True) if one == 0
            ]
            descriptions.append(descriptions_of(page))
            self.published[page.keys] = _times(page.published)
            self._expires[page.keys], self.added[page.keys] = (
                _times(page.expires),
                _times(page.added),
            )
            changed.append(np.array(page.keys, dtype=np.int32))
            for name, attribute in _indexes_of(page).items():
                parts[name].append(attribute)
        self.content.update(np.concatenate(changed), Descriptions.join(descriptions))
        keys = np.sort(np.concatenate(changed))
        self.content.fees = np.union1d(np.setdiff1d(self.content.fees, keys), np.array(fees, int))
        self._marked[fees] = False
        self.catalogued[keys] = self.added[keys] != NEVER
        self._apply_dates(keys)
        held = [name for name, attribute in self._attributes.items() if attribute.has_any(keys)]
        for name in {*held, *parts}:
            new = AttributeIndex.join([EMPTY_INDEX, *parts.pop(name, ())])
            old = self._attributes.get(name)
            self._attributes[name] = new if old is None else old.replaced(keys, new)
            if not len(self._attributes[name].keys):
                del self._attributes[name]

    def set_time(self, moment: int) -> None:
        self._now = moment
        if moment >= self._next_date:
            self.by_rules.clear()
            self._next_date = NEVER
            self._apply_dates(np.arange(len(self)))

    def _apply_dates(self, keys: Ints) -> None:
        published, expires, moment = self.published[keys], self._expires[keys], self._now
        started = (published <= moment) | (published == NEVER)
        self.available[keys] = self._marked[keys] & started & (moment < expires)
        # What the catalogue held before the first model is old stock, unless it says otherwise.
        added = np.where(self.added[keys] > self._first_model, self.added[keys], NEVER)
        settles = np.minimum(np.where(published == NEVER, added, published) + LAUNCH_SPAN, NEVER)
        self.content.launched[keys] = (moment < settles) & (settles != NEVER)
        self.content.launches = int(np.count_nonzero(self.content.launched))
        dates = np.concatenate([published, expires, settles])
        self._next_date = int(dates[dates > moment].min(initial=self._next_date))

    def keys(self, ids: Sequence[str]) -> Ints:
        """-1 for an unknown id."""
        return np.fromiter(map(self.key_of.get, ids, repeat(-1)), np.int64, len(ids))

    def listed(self, keys: Ints) -> Bools:
        """Whether each may be listed. Nothing is known against an unknown id."""
        return (keys < 0) | self.available.take(keys) if len(self) else keys < 0

    def attribute(self, name: str) -> AttributeIndex:
        return self._attributes.get(name, EMPTY_INDEX)

    def having(self, name: str, values: Sequence[str]) -> Ints:
        """An item in `Kitchen > Tea` is in `Kitchen` too. A key may come twice."""
        return np.concatenate([index.having(values) for index in self._matched(name)])

    def held(self, name: str, values: set[str]) -> set[str]:
        """Those of the values that `having` finds an item for."""
        return set().union(*(index.held(values) for index in self._matched(name)))

    def _matched(self, name: str) -> list[AttributeIndex]:
        return list(map(self.attribute, (CATEGORY, ANCESTORS) if name == CATEGORY else (name,)))


def _times(column: list[int | None]) -> list[int]:
    return [NEVER if time is None else time for time in column]


def _indexes_of(page: ItemPage) -> dict[str, AttributeIndex]:
    pairs = defaultdict[str, tuple[list[int], list[Scalar]]](lambda: ([], []))
    for key, categories, attributes, published in zip(
        page.keys, page.categories, page.attributes, page.published, strict=True
    ):
        if published is not None:
            attributes = (attributes or {}) | {PUBLISHED: published / 1e6}
        if categories:
            keys, values = pairs[CATEGORY]
            keys += [key] * len(categories)
            values += categories
            if ancestors := [name for path in categories for name in ancestors_of(path)]:
                keys, values = pairs[ANCESTORS]
                keys += [key] * len(ancestors)
                values += ancestors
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
