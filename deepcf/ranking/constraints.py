"""What a list may hold, and the list that comes of it."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from deepcf.activity.trend import Trend
from deepcf.arrays import Bools, Floats, Ints
from deepcf.config import Seen, Source
from deepcf.data.events import Role
from deepcf.data.histories import Histories, SeenWindow
from deepcf.jit import kernel

NO_ITEMS = np.zeros(0, dtype=np.int64)


class Ranked(NamedTuple):
    """Best first. An item that the model cannot score has NaN."""

    items: Ints
    scores: Floats
    source: Source


# Picks a list from the ranked candidates. To get further ones, it returns the items to leave out.
PostFilter: TypeAlias = Callable[[Ranked], Ranked | Ints]


class RankRequest(NamedTuple):
    """What one list may hold."""

    k: int
    allowed: Bools  # [items]
    seen: Seen = "exclude"
    excluded: Ints = NO_ITEMS
    log_boost: Floats | None = None  # [items], added to the scores for ordering only
    post_filter: PostFilter | None = None
    merit: Floats | None = None  # [items], above -1: what orders the list in place of the trend

    def boosted_score(self, keys: Ints, scores: Floats) -> Floats:
        return scores if self.log_boost is None else scores + self.log_boost.take(keys)


class Eligibility:
    def __init__(self, histories: Histories, window: SeenWindow, trend: Trend) -> None:
        self._events, self._seen, self._trend = histories.events, histories.seen(window), trend
        self._offsets = histories.offsets.tolist()

    def __call__(self, row: int, request: RankRequest) -> Bools:
        """A new mask over the items."""
        mask = _mask(
            request.allowed,
            request.excluded,
            self._events.item,
            self._events.role,
            self._seen,
            self._offsets[row],
            self._offsets[row + 1],
            request.seen == "exclude",
            request.seen == "only",
        )
        if request.seen == "only":
            own = self.items_of(row)
            mask[own[self._trend.dormant(own)]] = False
        return mask

    def items_of(self, row: int) -> Ints:
        return self._events.item[self._offsets[row] : self._offsets[row + 1]]


@kernel
def _mask(
    allowed: Bools,
    excluded: Ints,
    items: Ints,
    roles: Ints,
    seen: Bools,
    start: int,
    end: int,
    unseen_only: bool,
    had_only: bool,
) -> Bools:
    mask = np.zeros_like(allowed) if had_only else allowed.copy()
    for at in range(start, end):
        if had_only and (roles[at] == Role.CONSUMED or roles[at] == Role.WEAK):
            mask[items[at]] = allowed[items[at]]
    for at in range(start, end):
        if roles[at] == Role.DISLIKED or roles[at] == Role.UNDONE or (unseen_only and seen[at]):
            mask[items[at]] = False
    for item in excluded:
        mask[item] = False
    return mask
