"""The features of one batch of histories, read for some candidates or for the whole catalogue."""

from typing import NamedTuple

import numpy as np

from deepcf.arrays import Floats, Ints
from deepcf.jit import kernel, log1p
from deepcf.models.layers.item_neighbours import column_of
from deepcf.models.live.feature_names import (
    FIRST_ITEM,
    FIRST_USER_ITEM,
    N_FEATURES,
    N_ITEM,
    N_NEIGHBOUR,
    N_USER_ITEM,
)


class BatchFeatures(NamedTuple):
    tables: Ints  # [rows, columns], or [rows, 0] where each item has a column: see `column_of`
    related: Floats  # [N_NEIGHBOUR, rows, columns], sums of neighbours
    scale: Floats  # [N_NEIGHBOUR, rows]
    user_item_rows: Ints  # [rows, columns], of rows in `own`
    own: Floats  # [pairs, N_USER_ITEM]. The first is zero, for an item that the user never had.
    user: Floats  # [rows, N_USER]

    def of_candidates(self, item: Floats, gmf: Floats, candidates: Ints) -> Floats:
        """[rows, candidates, N_FEATURES], given all items' features and the candidates' `gmf`."""
        return _candidate_features(
            self.tables,
            self.related,
            self.scale,
            self.user_item_rows,
            self.own,
            item,
            gmf,
            candidates,
        )

    def linear_scores(self, item: Floats, gmf: Floats, weights: Floats) -> Floats:
        """[rows, n_items]: every item's features times `weights`. `item` is [N_ITEM, n_items]."""
        return _linear_scores(
            self.related, self.scale, self.user_item_rows, self.own, item, gmf, weights
        )

    def top_related(self, row: int, count: int) -> Ints:
        """A row's own items, and those most related to them."""
        relatedness = (self.scale[:, row, None] * self.related[:, row]).sum(0)
        columns = np.flatnonzero(relatedness > 0)
        if len(columns) > count:
            columns = columns[np.argpartition(relatedness[columns], -count)[-count:]]
        columns = np.append(columns, np.flatnonzero(self.user_item_rows[row] > 0))
        return self.tables[row, columns] if self.tables.shape[1] else columns


@kernel
def _candidate_features(
    tables: Ints,
    related: Floats,
    scale: Floats,
    user_item_rows: Ints,
    own: Floats,
    item: Floats,
    gmf: Floats,
    candidates: Ints,
) -> Floats:
    rows, count = candidates.shape
    features = np.empty((rows, count, N_FEATURES), dtype=np.float32)
    for row in range(rows):
        for at in range(count):
            candidate = np.uint32(candidates[row, at])
            column = np.uint32(column_of(tables, row, candidates[row, at]))
            features[row, at, 0] = gmf[row, at]
            for kind in range(N_NEIGHBOUR):
                features[row, at, 1 + kind] = _damped(related[kind, row, column] * scale[kind, row])
            for kind in range(N_ITEM):
                features[row, at, FIRST_ITEM + kind] = item[candidate, kind]
            pair = np.uint32(user_item_rows[row, column])
            for kind in range(N_USER_ITEM):
                features[row, at, FIRST_USER_ITEM + kind] = own[pair, kind]
    return features


@kernel
def _linear_scores(
    related: Floats,
    scale: Floats,
    user_item_rows: Ints,
    own: Floats,
    item: Floats,
    gmf: Floats,
    weights: Floats,
) -> Floats:
    scores = np.empty_like(gmf)
    for row in range(len(gmf)):
        weight = weights[row]
        for at in range(gmf.shape[1]):
            scores[row, at] = weight[0] * gmf[row, at]
        for kind in range(N_NEIGHBOUR):
            factor, share = scale[kind, row], weight[1 + kind]
            for at in range(gmf.shape[1]):
                scores[row, at] += share * _damped(related[kind, row, at] * factor)
        for kind in range(N_ITEM):
            share = weight[FIRST_ITEM + kind]
            for at in range(gmf.shape[1]):
                scores[row, at] += share * item[kind, at]
        for at in range(gmf.shape[1]):
            pair = user_item_rows[row, at]
            if pair > 0:
                total = np.float32(0)
                for kind in range(N_USER_ITEM):
                    total += weight[FIRST_USER_ITEM + kind] * own[pair, kind]
                scores[row, at] += total
    return scores


@kernel
def _damped(related: np.float32) -> np.float32:
    return log1p(related if related > np.float32(-0.5) else np.float32(-0.5))
