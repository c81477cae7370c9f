"""Keeps a list within its caps: at most so many items for each value."""

from collections.abc import Sequence

import numpy as np

from app.schemas.recommendations import Filters
from app.serving.state.catalogue import Catalogue
from deepcf.arrays import Bools, Ints
from deepcf.jit import kernel
from deepcf.ranking.constraints import Ranked


class Caps:
    """A `PostFilter` for one list. If too few items fit, the best of the skipped ones follow."""

    def __init__(self, catalogue: Catalogue, filters: Filters, beside: Sequence[int] = ()) -> None:
        """The items `beside` are in the list already, and count towards its caps."""
        self._beside = np.array(beside, dtype=np.int32)
        self._attributes = [catalogue.attribute(cap.name) for cap in filters.cap]
        self._limits, self._k = np.array([cap.count for cap in filters.cap], float), filters.k
        self._earlier: tuple[Ranked, Ranked] | None = None  # the first candidates, and the chosen

    def __call__(self, candidates: Ranked) -> Ranked | Ints:
        first = self._earlier[0] if self._earlier else candidates
        keys, scores, source = (
            _joined(self._earlier[1], candidates) if self._earlier else candidates
        )
        places, filled = self.fitting(keys, self._k)
        chosen = Ranked(keys[places], scores[places], source)
        if len(places) == self._k:
            return chosen
        if len(candidates.items) < self._k:
            rest = np.flatnonzero(~np.isin(first.items, chosen.items))[: self._k - len(places)]
            return _joined(chosen, Ranked(first.items[rest], first.scores[rest], source))
        self._earlier = (first, chosen)
        excluded = [
            attribute.coded([code for _, own, code in filled.tolist() if own == cap])
            for cap, attribute in enumerate(self._attributes)
        ]
        return np.concatenate([chosen.items, *excluded])

    def fitting(self, keys: Ints, k: int) -> tuple[Ints, Ints]:
        """The first k places that fit, and the values that then fill a cap."""
        fixed = len(self._beside)
        for some in (keys[: 3 * k], keys):  # the first few are usually enough
            values = self._values_of(np.concatenate([self._beside, some], dtype=np.int32))
            places, full = _choose(values, self._limits, fixed + len(some), fixed + k, fixed)
            if len(places) == fixed + k or len(some) == len(keys):
                break
        return places[fixed:] - fixed, values[full]

    def _values_of(self, keys: Ints) -> Ints:
        parts = [
            _values(one.keys, one.codes, keys, cap) for cap, one in enumerate(self._attributes)
        ]
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate(parts)
        return values[np.argsort(values[:, 0], kind="stable")]


def _joined(first: Ranked, second: Ranked) -> Ranked:
    items, scores = np.append(first.items, second.items), np.append(first.scores, second.scores)
    return Ranked(items, scores, first.source)


@kernel
def _values(indexed_keys: Ints, codes: Ints, keys: Ints, cap: int) -> Ints:
    """A row for each distinct value of each item: the item's place, the cap, and the code."""
    starts = np.searchsorted(indexed_keys, keys)
    ends = starts.copy()
    for place in range(len(keys)):
        while ends[place] < len(codes) and indexed_keys[ends[place]] == keys[place]:
            ends[place] += 1
    values, size = np.empty(((ends - starts).sum(), 3), dtype=np.int64), 0
    for place in range(len(keys)):
        for at in range(starts[place], ends[place]):
            values[size, 0], values[size, 1], values[size, 2] = place, cap, codes[at]
            size += 1
            for earlier in range(starts[place], at):
                if codes[earlier] == codes[at]:
                    size -= 1
                    break
    return values[:size]


@kernel
def _choose(values: Ints, limits: np.ndarray, count: int, k: int, fixed: int) -> tuple[Ints, Bools]:
    """The first k places that fit, and the rows of `values` that filled a cap.

    The first `fixed` places count as fitting.
    """
    used = {(-1, 0): 0}
    chosen, full = np.empty(k, dtype=np.int64), np.zeros(len(values), dtype=np.bool_)
    size = end = 0
    for place in range(count):
        if size == k:
            break
        start, fits = end, True
        while end < len(values) and values[end, 0] == place:
            fits = fits and used.get((values[end, 1], values[end, 2]), 0) < limits[values[end, 1]]
            end += 1
        if fits or place < fixed:
            chosen[size] = place
            size += 1
            for at in range(start, end):
                value = (values[at, 1], values[at, 2])
                used[value] = used.get(value, 0) + 1
                full[at] = used[value] >= limits[values[at, 1]]
    return chosen[:size], full
