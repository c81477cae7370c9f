"""Counts which items go together, to fill the neighbour tables."""

from itertools import pairwise

import numpy as np
import torch
from scipy import sparse

from deepcf.arrays import Ints
from deepcf.data.histories import Histories
from deepcf.models.layers.item_neighbours import ItemNeighbours

# Pairs grow with the square of a history's length, so only its newest events are counted.
MAX_HISTORY_LENGTH = 400
PAIRS_PER_BATCH = 8_000_000
# A pair's count is divided by the neighbour's own count to a power, and by the item's to the rest
# of 1. A half gives the cosine, and less than that leans towards popular neighbours.
COSINE_EXPONENT, POPULARITY_EXPONENT = 0.5, 0.3
WINDOW_STEPS, WINDOW_DECAY, BACKWARD_WEIGHT = 8, 0.75, 0.5


def fit_cooccurrence(
    table: ItemNeighbours, histories: Histories, power: float = POPULARITY_EXPONENT
) -> None:
    """Neighbours by having the same users, with long histories counting less."""
    had = _incidence(histories, histories.row, len(table.items))
    _fill(table, had.T.tocsr(), _by_size(had), power)


def fit_transitions(table: ItemNeighbours, histories: Histories) -> None:
    """Neighbours by coming in the same step or a close one, and most of all by coming next."""
    steps = _by_size(_incidence(histories, histories.step, len(table.items)))
    owner = np.zeros(steps.shape[0], dtype=np.int32)
    owner[histories.step] = histories.row
    _fill(table, steps.T.tocsr(), steps, POPULARITY_EXPONENT, owner)


def _incidence(histories: Histories, rows: Ints, n_items: int) -> sparse.csr_array:
    """[rows, items]: the weights of the positives that are counted, up to 1."""
    weight = histories.events.weight * histories.among_latest(MAX_HISTORY_LENGTH)
    starts = np.append(np.searchsorted(rows, np.arange(rows[-1] + 1, dtype=rows.dtype)), len(rows))
    matrix = sparse.csr_array(
        (weight, histories.events.item.copy(), starts.astype(np.int32)), (len(starts) - 1, n_items)
    )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    np.minimum(matrix.data, 1, out=matrix.data)
    return matrix


def _by_size(matrix: sparse.csr_array) -> sparse.csr_array:
    """Divides each row by the root of its sum, in place."""
    matrix.data *= np.repeat(np.maximum(matrix.sum(1), 1) ** -0.5, np.diff(matrix.indptr))
    return matrix


def _window(left: sparse.csr_array, owner: Ints) -> sparse.csr_array:
    """Spreads each entry of `left` [items, steps] over the steps around it of the same user."""
    lags = np.arange(-WINDOW_STEPS, WINDOW_STEPS + 1, dtype=np.int32)
    weights = WINDOW_DECAY ** np.maximum(abs(lags) - 1, 0) * np.where(lags > 0, 1, BACKWARD_WEIGHT)
    steps = left.indices[:, None] + lags
    inside = steps.clip(0, len(owner) - 1)
    same = (steps == inside) & (owner[inside] == owner[left.indices, None])
    data = left.data[:, None] * weights.astype(np.float32) * same
    spread = sparse.csr_array((data.ravel(), inside.ravel(), left.indptr * len(lags)), left.shape)
    spread.eliminate_zeros()
    return spread


def _fill(
    table: ItemNeighbours,
    left: sparse.csr_array,
    right: sparse.csr_array,
    power: float,
    owner: Ints | None = None,
) -> None:
    """Keeps the best of each row of left @ right, a block of rows at a time. It changes `right`."""
    n_items, count = table.items.shape
    counts = np.diff(left.indptr).astype(np.float32) + 1
    right.data *= (counts**-power)[right.indices]
    reach = 1 if owner is None else 2 * WINDOW_STEPS + 1
    work = left.sign() @ np.diff(right.indptr).astype(np.float32) * reach
    blocks = np.cumsum(work, dtype=np.float64) // PAIRS_PER_BATCH
    items, weights = np.zeros((n_items, count), np.int32), np.zeros((n_items, count), np.float32)
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(blocks)) + 1), n_items]):
        block = left[start:stop]
        scores = (block if owner is None else _window(block, owner)) @ right
        for item, (first, last) in enumerate(pairwise(scores.indptr.tolist()), start):
            others, values = scores.indices[first:last], scores.data[first:last]
            values[others == item] = 0
            if len(values) > count:
                best = np.argpartition(values, -count)[-count:]
                others, values = others[best], values[best]
            items[item, : len(others)], weights[item, : len(others)] = others, values
    table.items = torch.from_numpy(items)
    table.weights = torch.from_numpy(weights * counts[:, None] ** (power - 1))
