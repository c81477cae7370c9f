"""From ranked candidates to a list: one item of a group, variety, and then the post-filter."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deepcf.activity.view import LiveView
from deepcf.arrays import Bools, Floats
from deepcf.ranking.constraints import Ranked, RankRequest
from deepcf.ranking.diversity import MAX_DIVERSIFIED, diverse_picks

MIN_CANDIDATES, CANDIDATES_PER_K = 100, 3


def n_candidates(request: RankRequest) -> int:
    return max(MIN_CANDIDATES, CANDIDATES_PER_K * request.k)


@dataclass(frozen=True)
class Selection:
    live: LiveView
    vectors: Floats
    confirmed: Callable[[], Bools]

    def length(self, request: RankRequest) -> int:
        """How many ranked candidates the list is chosen from."""
        chooses = request.post_filter or self._diversity(request) or self._groups(request)
        return n_candidates(request) if chooses else request.k + request.spare

    def lists(
        self,
        rank: Callable[[dict[int, Bools]], list[Ranked]],
        requests: list[RankRequest],
        eligible: list[Bools],
    ) -> list[Ranked]:
        """Ranks, and ranks again with fewer eligible items for as long as a list needs more."""
        masks, lists = dict(enumerate(eligible)), {}
        while masks:
            for at, ranked in zip(list(masks), rank(masks), strict=True):
                if (chosen := self._choose(ranked, requests[at], masks[at])) is not None:
                    lists[at] = chosen
                    del masks[at]
        return [lists[at] for at in range(len(requests))]

    def _choose(self, ranked: Ranked, request: RankRequest, eligible: Bools) -> Ranked | None:
        """None if it needs further candidates, for which it has narrowed `eligible`."""
        grouped, offered = self._groups(request), len(ranked.items)
        ranked = ranked.at(self.live.content.first_of_groups(ranked.items)) if grouped else ranked
        if len(ranked.items) < min(request.k, offered):
            left_out = ranked.items[:0]
        else:
            ranked = self._diversified(ranked, request)
            if not request.post_filter:
                return ranked.at(slice(request.k + request.spare))
            if isinstance(outcome := request.post_filter(ranked), Ranked):
                return outcome
            left_out = outcome
        if grouped:
            eligible[self.live.content.variants_of(ranked.items)] = False
            eligible[ranked.items] = True
        eligible[left_out] = False
        return None

    def _diversified(self, ranked: Ranked, request: RankRequest) -> Ranked:
        """The k that are picked come first, in the order that they had."""
        (keys, scores, source), k = ranked, request.k
        if len(keys) <= k or not (diversity := self._diversity(request)):
            return ranked
        merit = request.boosted_score(keys, scores.astype(np.float32, copy=False))
        if source == "trending":  # where the unconfirmed items come last, but have scores
            merit = np.where(self.confirmed()[keys], merit, np.float32(np.nan))
        if math.isnan(merit[k]):
            return ranked
        text, indices = self.live.content.text, self.live.all_indices
        picked = diverse_picks(text, self.vectors, indices, keys, merit, k, diversity)
        if (picks := picked.nonzero()[0])[-1] == k - 1:
            return ranked
        rest = np.ones(len(keys), dtype=bool)
        rest[picks if request.post_filter else slice(picks[-1] + 1)] = False
        return ranked.at(np.append(picks, np.flatnonzero(rest)))

    def _diversity(self, request: RankRequest) -> float:
        if request.k > MAX_DIVERSIFIED:
            return 0.0
        if request.diversity is not None:
            return float(request.diversity)
        ruled = request.merit is not None or request.post_filter is not None  # by the caller
        return 0.0 if ruled or not self.live.content.has_text else request.usual_diversity

    def _groups(self, request: RankRequest) -> bool:
        return self.live.content.has_groups and not request.variants
