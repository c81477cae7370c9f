"""Keeps near-copies from filling a list, by a form of maximal marginal relevance."""

import numpy as np

from deepcf.arrays import Bools, Floats, Ints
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
def diverse_picks(
    text: TextIndex,
    vectors: Floats,
    indices: Ints,  # each key's row of `vectors`, which an untrained item lies beyond
    keys: Ints,
    scores: Floats,
    k: int,
    diversity: float,
) -> Bools:
    """Marks k of these candidates, which are in order of their scores.

    Each pick's score loses by the square of its copies among the earlier picks, less the free ones.
    Near-copies share words, and have close vectors if they have any. Items that are only of one
    kind, by their vectors or else by their labels, count for more as `diversity` rises.
    """
    strength, unlike = 2 * diversity / (1.01 - diversity), UNLIKE_SIMILARITY * (1 - diversity)
    broad = diversity if text.sizes[DESCRIBED] else 1.0
    picks, taken = np.empty(k, np.int64), np.zeros(len(keys), np.bool_)
    copies = np.full(len(keys), -FREE_COPIES * (1 - diversity))
    compared = np.zeros(len(keys), np.int64)
    for size in range(k):
        best = -np.inf
        for at in range(len(keys)):
            if not scores[at] > best:  # copies can only lower a score, and NaN comes last
                break
            while not taken[at]:
                merit = scores[at] - strength * min(max(copies[at], 0.0) ** 2, MAX_LOSS)
                if merit <= best:
                    break
                if compared[at] == size or copies[at] + size - compared[at] <= 0:
                    best, picks[size] = merit, at
                    break
                key, other = keys[at], keys[picks[compared[at]]]
                close = _closeness(vectors, indices[key], indices[other])
                words, everything = cosines_of_pair(text, key, other)
                alike = (
                    max(np.sqrt(words * close), broad * close**2)
                    if close >= 0
                    else max(words, broad * everything)
                )
                share = min(max((alike - unlike) / (COPY_SIMILARITY - unlike), 0.0), 1.0)
                copies[at] += share * (0.9 + 0.1 * alike)  # so that even copies differ in degree
                compared[at] += 1
        taken[picks[size]] = True
    return taken


@kernel
def _closeness(vectors: Floats, first: int, second: int) -> float:
    """Their cosine, or 0 in place of a negative one. It is -1 if either has no vector."""
    if max(first, second) >= len(vectors):
        return -1.0
    total = np.float32(0)
    for at in range(vectors.shape[1]):
        total += vectors[np.uint32(first), at] * vectors[np.uint32(second), at]
    return max(float(total) / vectors.shape[1], 0.0)
