"""Keeps near-copies from filling a list, by a form of maximal marginal relevance."""

import numpy as np

from deepcf.arrays import Floats, Ints
from deepcf.content.index import DESCRIBED, TextIndex, cosines_of_pair
from deepcf.jit import kernel

# Where the catalogue has text. Without it, nothing tells a near-copy from a good match.
DEFAULT_DIVERSITY = 0.2
BASKET_DIVERSITY = 0.05  # people do complete sets
MAX_DIVERSIFIED = 100  # a longer list is no row that anyone takes in at a glance
# Two items count as one whole copy of each other from this similarity on.
COPY_SIMILARITY = 0.45
# As diversity goes from 0 to 1, these fall to zero: the similarity from which two items are partly
# a copy, and the number of copies that an item may have in the list at no cost.
UNLIKE_SIMILARITY, FREE_COPIES = 0.25, 2.5
MAX_LOSS = 5.0  # times the strength, so that an item which does not suit never wins by variety


@kernel
def diverse_places(
    text: TextIndex,
    vectors: Floats,
    keys: Ints,
    indices: Ints,
    scores: Floats,
    k: int,
    diversity: float,
) -> Ints:
    """The places of k of these candidates, which are in order of their scores. Sorted.

    Each pick's score loses by the square of its copies among the earlier picks, less the free ones.
    """
    strength, unlike = 2 * diversity / (1.01 - diversity), UNLIKE_SIMILARITY * (1 - diversity)
    broad = diversity if text.sizes[DESCRIBED] else 1.0
    picks, taken = np.empty(k, np.int64), np.zeros(len(keys), np.bool_)
    copies = np.full(len(keys), -FREE_COPIES * (1 - diversity))
    compared = np.zeros(len(keys), np.int64)
    for size in range(k):
        best = -np.inf
        for at in range(len(keys)):
            if scores[at] <= best:  # copies can only lower a score
                break
            while not taken[at]:
                merit = scores[at] - strength * min(max(copies[at], 0.0) ** 2, MAX_LOSS)
                if merit <= best:
                    break
                if compared[at] == size or copies[at] + size - compared[at] <= 0:
                    best, picks[size] = merit, at
                    break
                alike = _similarity(text, vectors, keys, indices, at, picks[compared[at]], broad)
                share = min(max((alike - unlike) / (COPY_SIMILARITY - unlike), 0.0), 1.0)
                copies[at] += share * (0.9 + 0.1 * alike)  # so that even copies differ in degree
                compared[at] += 1
        taken[picks[size]] = True
    return np.sort(picks)


@kernel
def _similarity(
    text: TextIndex,
    vectors: Floats,
    keys: Ints,
    indices: Ints,
    first: int,
    second: int,
    broad: float,
) -> float:
    """From 0 to 1. Near-copies share words, and are alike by their vectors if they have any.

    Items that are only of one kind, by their vectors or else their labels, count by `broad`.
    """
    words, everything = cosines_of_pair(text, keys[first], keys[second])
    if max(indices[first], indices[second]) >= len(vectors):
        return max(words, broad * everything)
    total, left, right = np.float32(0), vectors[indices[first]], vectors[indices[second]]
    for at in range(len(left)):
        total += left[at] * right[at]
    close = max(float(total) / len(left), 0.0)
    return float(max(np.sqrt(words * close), broad * close * close))
