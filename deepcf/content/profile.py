"""The latest described items of each history, with which candidates' texts are compared."""

from typing import NamedTuple, Self

import numpy as np

from deepcf.arrays import Floats, Ints
from deepcf.content.index import DESCRIBED, TextIndex, cosines, search
from deepcf.data.events import SIGNED_WEIGHTS
from deepcf.data.histories import Histories
from deepcf.jit import kernel

MAX_SOURCES, STEP_DECAY = 24, 0.7
RECENT, LASTING, BEST = range(3)


class Profiles(NamedTuple):
    offsets: Ints  # [rows + 1]
    keys: Ints
    shares: (
        Floats  # [2, keys], of a row's mean by recency and its plain one. A dislike's is negative.
    )

    @classmethod
    def of(cls, index: TextIndex, histories: Histories, keys: Ints) -> Self:
        """`keys` has the key of each item that the histories name."""
        events = histories.events
        return cls(
            *_latest(
                index.spans, keys, histories.offsets, events.item, events.role, histories.steps_back
            )
        )

    def closest(self, index: TextIndex, row: int, budget: int) -> tuple[Ints, Floats]:
        """The keys that a search of so many postings finds for a row, and their cosines."""
        span = slice(*self.offsets[row : row + 2])
        return search(index, self.keys[span], self.shares[RECENT, span], budget)


@kernel
def summarized_cosines(index: TextIndex, profiles: Profiles, row: int, keys: Ints) -> Floats:
    """[keys, 3]: RECENT, LASTING and BEST. An item is not compared with itself."""
    start, end = profiles.offsets[row], profiles.offsets[row + 1]
    summary = np.zeros((len(keys), 3), dtype=np.float32)
    if end > start and index.sizes[DESCRIBED]:
        sources, shares = profiles.keys[start:end], profiles.shares[:, start:end]
        found = cosines(index, sources, keys)
        for at in range(len(keys)):
            recent = lasting = best = np.float32(0)
            for source in range(len(sources)):
                cosine = found[at, source] * np.float32(sources[source] != keys[at])
                recent += cosine * shares[RECENT, source]
                lasting += cosine * shares[LASTING, source]
                best = max(best, cosine * np.float32(shares[LASTING, source] > 0))
            summary[at, RECENT], summary[at, LASTING] = (
                recent * (recent > 0),
                lasting * (lasting > 0),
            )
            summary[at, BEST] = best
    return summary


@kernel
def _latest(
    spans: Ints, keys: Ints, offsets: Ints, items: Ints, roles: Ints, steps_back: Floats
) -> tuple[Ints, Ints, Floats]:
    ends, size = np.zeros(len(offsets), np.int64), 0
    most = min(len(items), MAX_SOURCES * len(offsets))
    sources, shares = np.empty(most, np.int32), np.empty((2, most), np.float32)
    for row in range(len(offsets) - 1):
        recent = lasting = 0.0
        # Far enough back for an undescribed item or two, but not through a whole long history.
        first = max(offsets[row], offsets[row + 1] - 2 * MAX_SOURCES)
        for event in range(offsets[row + 1] - 1, first - 1, -1):
            key, weight = keys[items[event]], SIGNED_WEIGHTS[roles[event]]
            if weight and spans[key, 1] > spans[key, 0] and size < ends[row] + MAX_SOURCES:
                sources[size], shares[LASTING, size] = key, weight
                shares[RECENT, size] = weight * STEP_DECAY ** steps_back[event]
                recent, lasting = recent + abs(shares[RECENT, size]), lasting + abs(weight)
                size += 1
        for at in range(ends[row], size):
            shares[RECENT, at] /= recent
            shares[LASTING, at] /= lasting
        ends[row + 1] = size
    return ends, sources, shares
