"""What a list may hold, and the list that comes of it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from deepcf.activity.view import LiveView
from deepcf.arrays import Bools, Floats, Ints
from deepcf.config import Seen, Source
from deepcf.data.events import Role
from deepcf.data.histories import Histories, SeenWindow
from deepcf.jit import kernel
from deepcf.ranking.diversity import DEFAULT_DIVERSITY

NO_ITEMS = np.zeros(0, dtype=np.int64)


class Ranked(NamedTuple):
    """Best first. An item that the model cannot score has NaN."""

    items: Ints
    scores: Floats
    source: Source

    def at(self, places: Ints | Bools | slice) -> Ranked:
        return Ranked(self.items[places], self.scores[places], self.source)


# Picks a list from the ranked candidates. To get further ones, it returns the items to leave out.
type PostFilter = Callable[[Ranked], Ranked | Ints]


class RankRequest(NamedTuple):
    """What one list may hold."""

    k: int
    allowed: Bools  # [items]
    seen: Seen = "exclude"
    excluded: Ints = NO_ITEMS
    log_boost: Floats | None = None  # [items], added to the scores for ordering only
    post_filter: PostFilter | None = None
    merit: Floats | None = None  # [items], above -1: what orders the list in place of the trend
    apart: Ints = NO_ITEMS  # left out, and so are their variants
    variants: bool = False  # whether the items of one group count as any others do
    diversity: float | None = None
    usual_diversity: float = DEFAULT_DIVERSITY  # where that is None, and a default applies
    spare: int = 0  # further items that follow the list, to show what ties with its end
    order: Ints | None = None  # the only candidates, best first, for a list that nothing scores

    def boosted_score(self, keys: Ints, scores: Floats) -> Floats:
        return scores if self.log_boost is None else _boosted(scores, keys, self.log_boost)


class Eligibility:
    def __init__(self, histories: Histories, window: SeenWindow, live: LiveView) -> None:
        self._events, self._seen = histories.events, histories.seen(window)
        self._trend, self._content = live.trend, live.content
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
        if len(request.apart):
            mask[request.apart] = False
        if self._content.has_groups and not request.variants:
            span = slice(self._offsets[row], self._offsets[row + 1])
            seen = self._seen[span] & (request.seen == "exclude")
            had = self._events.item[span][seen | (self._events.role[span] == Role.DISLIKED)]
            mask[self._content.variants_of(np.append(had, request.apart))] = False
        return mask

    def items_of(self, row: int) -> Ints:
        return self._events.item[self._offsets[row] : self._offsets[row + 1]]


@kernel
def _boosted(scores: Floats, keys: Ints, log_boost: Floats) -> Floats:
    boosted = np.empty_like(scores)
    for at in range(len(scores)):
        boosted[at] = scores[at] + log_boost[np.uint32(keys[at])]
    return boosted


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
