"""The live state in one model's numbering: its own items first, and then every other item."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from deepcf.activity.pairs import Pairs, find_pairs
from deepcf.activity.state import NO_KEYS, Version
from deepcf.activity.tables import ITEM
from deepcf.activity.trend import Trend
from deepcf.arrays import Bools, Floats, Ints
from deepcf.content.descriptions import Content
from deepcf.data.histories import Histories


class LiveView:
    def __init__(self, trend: Trend, trained: Ints, content: Content | None = None) -> None:
        """`trained` has the key of each of the model's items."""
        self._content = Content() if content is None else content
        self.trend, self.activity, self.n_trained = trend, trend.activity, len(trained)
        self._keys: Ints = trained.astype(np.int32)
        self._indices = np.full(len(self.activity), -1, dtype=np.int32)
        self._indices[trained] = np.arange(len(trained))
        self._number(np.flatnonzero(self._indices < 0))
        self._cache: dict[object, tuple[Version, NDArray[Any]]] = {}

    def __len__(self) -> int:
        return len(self.activity)

    @property
    def keys(self) -> Ints:
        """By index."""
        if added := len(self) - len(self._keys):
            self._indices = np.pad(self._indices, (0, added))
            self._number(np.arange(len(self._keys), len(self)))
        return self._keys

    @property
    def all_indices(self) -> Ints:
        """By key."""
        return self._indices if len(self.keys) else NO_KEYS

    @property
    def content(self) -> Content:
        """By key, and with a place for every item."""
        self._content.grow(len(self))
        return self._content

    @property
    def scratch(self) -> Ints:
        """A zero for each item, which a kernel may use and must then restore."""
        return self.activity.tables.cursors[ITEM]

    def first_allowed(self, keys: Ints, allowed: Bools, count: int) -> Ints:
        """The indices of the first `count` of these keys that are allowed by index."""
        for some in (keys[: 2 * count], keys):
            items = self.indices(some)
            if len(items := items[allowed[items]]) >= count:
                break
        return items[:count]

    def indices(self, keys: Ints) -> Ints:
        """Of keys that exist."""
        return self._indices.take(keys) if len(self.keys) else NO_KEYS

    def cached(self, compute: Callable[[LiveView], NDArray[Any]]) -> NDArray[Any]:
        """Its result, which is kept until the live state changes."""
        return self._kept(compute, self.activity.version)

    def described(self, compute: Callable[[LiveView], NDArray[Any]]) -> NDArray[Any]:
        """Its result, which is kept until there are other items or other texts."""
        return self._kept(compute, (len(self), self._content.version))

    def tracked(self, compute: Callable[[LiveView, Ints], Floats]) -> Floats:
        """Its result [..., items] for all items. Only those that change are computed again."""
        version, values = self._cache.get(compute, (None, NO_KEYS))
        if version != self.activity.version:
            changed = self.activity.changed_since(version)
            if changed is None or values.shape[-1] != len(self):
                values = compute(self, np.arange(len(self)))
            else:
                items = self.indices(changed)
                values[..., items] = compute(self, items)
            self._cache[compute] = self.activity.version, values
        return self._cache[compute][1]

    def pairs(self, histories: Histories, *, counted_in_training: bool = False) -> Pairs:
        """A model that has counted the untimed events of its own items need not read them again."""
        events, activity = histories.events, self.activity
        offsets, keys, counts = find_pairs(
            activity.tables,
            activity.clock,
            histories.users.astype(np.int32, copy=False),
            histories.offsets,
            self.keys.take(events.item),
            events.role,
            histories.steps_back,
            events.item < self.n_trained * counted_in_training,
        )
        return Pairs(offsets, self.indices(keys), counts)

    def _kept(self, compute: Callable[[LiveView], NDArray[Any]], now: Version) -> NDArray[Any]:
        version, values = self._cache.get(compute, (None, NO_KEYS))
        if version != now:
            self._cache[compute] = now, (values := compute(self))
        return values

    def _number(self, keys: Ints) -> None:
        self._indices[keys] = np.arange(len(keys)) + len(self._keys)
        self._keys = np.append(self._keys, keys.astype(np.int32))
