"""The features of one batch of histories, read for some candidates or for the whole catalogue."""

from typing import NamedTuple

import numpy as np

from deepcf.activity.pairs import N_PAIR, Pair, Pairs
from deepcf.arrays import Bools, Floats, Ints
from deepcf.jit import kernel, log1p, prefetch
from deepcf.models.layers.item_neighbours import column_of
from deepcf.models.live.feature_names import (
    FIRST_ITEM,
    FIRST_LIVE,
    FIRST_PAIR,
    FIRST_UNTRAINED,
    FIRST_USER_ITEM,
    N_FEATURES,
    N_ITEM,
    N_LIVE,
    N_NEIGHBOUR,
    N_USER_ITEM,
    Untrained,
    User,
)
from deepcf.models.live.live_features import PEOPLE
from deepcf.topk import best_allowed

UNTRAINED_FLAG, UNTRAINED_PEOPLE, UNTRAINED_PAIR, SOURCE_PAIR = (
    FIRST_UNTRAINED + one for one in Untrained
)
PAIR_SHARE, UNTRAINED_SHARE = int(Pair.RECENT_SHARE), int(User.UNTRAINED_SHARE)


class BatchFeatures(NamedTuple):
    tables: Ints  # [rows, columns], or [rows, 0] where each item has a column: see `column_of`
    related: Floats  # [N_NEIGHBOUR, rows, columns], sums of neighbours
    scale: Floats  # [N_NEIGHBOUR, rows]
    user_item_rows: Ints  # [rows, columns], of rows in `own`
    own: Floats  # [pairs, N_USER_ITEM]. The first is zero, for an item that the user never had.
    pairs: Pairs
    user: Floats  # [rows, N_USER]

    def top_related(self, row: int, allowed: Bools, count: int) -> Ints:
        """A row's own items, and the allowed ones that are most related to them."""
        items = self.tables[row] if self.tables.shape[1] else np.arange(self.related.shape[2])
        relatedness = self.scale[:, row] @ self.related[:, row]
        (columns,), span = (relatedness > 0).nonzero(), slice(*self.pairs.offsets[row : row + 2])
        shares = self.pairs.counts[span, PAIR_SHARE]
        return np.concatenate(
            [
                items[self.user_item_rows[row] > 0],
                best_allowed(items[columns], relatedness[columns], allowed, count),
                best_allowed(self.pairs.items[span], shares, allowed, count),
            ]
        )


@kernel
def candidate_features(
    batch: BatchFeatures,
    candidates: Ints,
    untrained: Bools,
    gmf: Floats,  # these three are [rows, candidates]
    item: Floats,  # [trained items, N_ITEM]
    live: Floats,  # [N_LIVE, rows * candidates]
    places: Ints,  # scratch space for each item, which is left zero
) -> Floats:
    """[rows, candidates, N_FEATURES]"""
    tables, related, scale, user_item_rows, own, pairs, user = batch
    (rows, count), (offsets, paired, pair_counts) = candidates.shape, pairs
    features = np.zeros((rows, count, N_FEATURES), dtype=np.float32)
    for row in range(rows):
        for place in range(offsets[row], offsets[row + 1]):
            places[paired[place]] = place + 1
        for candidate in candidates[row]:
            prefetch(item, candidate)
            prefetch(places, candidate)
        for at in range(count):
            candidate = np.uint32(candidates[row, at])
            column = np.uint32(column_of(tables, row, candidates[row, at]))
            features[row, at, 0] = gmf[row, at]
            for kind in range(N_USER_ITEM):
                features[row, at, FIRST_USER_ITEM + kind] = own[user_item_rows[row, column], kind]
            for kind in range(N_LIVE):
                features[row, at, FIRST_LIVE + kind] = live[kind, row * count + at]
            for kind in range(N_PAIR if places[candidate] else 0):
                features[row, at, FIRST_PAIR + kind] = pair_counts[places[candidate] - 1, kind]
            share = features[row, at, FIRST_PAIR + PAIR_SHARE]
            features[row, at, SOURCE_PAIR] = share * user[row, UNTRAINED_SHARE]
            if untrained[row, at]:
                features[row, at, UNTRAINED_FLAG] = 1
                features[row, at, UNTRAINED_PEOPLE] = features[row, at, FIRST_LIVE + PEOPLE]
                features[row, at, UNTRAINED_PAIR] = share
                continue
            for kind in range(N_NEIGHBOUR):
                features[row, at, 1 + kind] = _damped(related[kind, row, column] * scale[kind, row])
            for kind in range(N_ITEM):
                features[row, at, FIRST_ITEM + kind] = item[candidate, kind]
        for place in range(offsets[row], offsets[row + 1]):
            places[paired[place]] = 0
    return features


@kernel
def linear_scores(
    batch: BatchFeatures,
    gmf: Floats,  # [rows, trained items]
    item: Floats,  # [N_ITEM, trained items]
    live: Floats,  # [N_LIVE, items]
    weights: Floats,
) -> Floats:
    """[rows, items]: every item's features times `weights`."""
    _, related, scale, user_item_rows, own, pairs, user = batch
    (offsets, paired, pair_counts), trained, n_items = pairs, gmf.shape[1], live.shape[1]
    scores = np.empty((len(gmf), n_items), dtype=np.float32)
    for row in range(len(gmf)):
        weight = weights[row]
        for at in range(trained):
            scores[row, at] = weight[0] * gmf[row, at]
        for at in range(trained, n_items):
            scores[row, at] = weight[UNTRAINED_FLAG] + weight[UNTRAINED_PEOPLE] * live[PEOPLE, at]
        for kind in range(N_NEIGHBOUR):
            factor, share = scale[kind, row], weight[1 + kind]
            for at in range(trained):
                scores[row, at] += share * _damped(related[kind, row, at] * factor)
        for at in range(trained):
            total = np.float32(0)
            for kind in range(N_ITEM):
                total += weight[FIRST_ITEM + kind] * item[kind, at]
            scores[row, at] += total
        for at in range(n_items):
            total = np.float32(0)
            for kind in range(N_LIVE):
                total += weight[FIRST_LIVE + kind] * live[kind, at]
            scores[row, at] += total
        for at in range(n_items):
            pair = user_item_rows[row, at]
            if pair > 0:
                total = np.float32(0)
                for kind in range(N_USER_ITEM):
                    total += weight[FIRST_USER_ITEM + kind] * own[pair, kind]
                scores[row, at] += total
        for place in range(offsets[row], offsets[row + 1]):
            total = weight[SOURCE_PAIR] * user[row, UNTRAINED_SHARE]
            total += weight[UNTRAINED_PAIR] * np.float32(paired[place] >= trained)
            total *= pair_counts[place, PAIR_SHARE]
            for kind in range(N_PAIR):
                total += weight[FIRST_PAIR + kind] * pair_counts[place, kind]
            scores[row, paired[place]] += total
    return scores


@kernel
def _damped(related: np.float32) -> np.float32:
    return log1p(related if related > np.float32(-0.5) else np.float32(-0.5))
