"""Picks the best few of many scores."""

import numpy as np

from deepcf.arrays import Bools, Floats, Ints
from deepcf.jit import kernel

IDENTITY_KEYS = np.zeros(0, dtype=np.int32)
LOW_HALF = 2**32 - 1
LOWEST = np.float32(-np.inf)
SAMPLED_STEP = 12


@kernel
def top_k_indices(scores: Floats, keys: Ints, eligible: Bools, count: int) -> Ints:
    """The places of the best `count` scores whose keys are eligible, best first.

    With IDENTITY_KEYS, each place is its own key. Of equal scores, the earlier wins.
    """
    if len(scores) > SAMPLED_STEP * count:
        # Keeping the heap costs more than reading the scores. A sample tells which can be skipped.
        sample = _top_k_above(scores, keys, eligible, count // 8 + 3, LOWEST, SAMPLED_STEP)
        if len(sample):
            places = _top_k_above(scores, keys, eligible, count, scores[sample[-1]], 1)
            if len(places) == count:
                return places
    return _top_k_above(scores, keys, eligible, count, LOWEST, 1)


@kernel
def _top_k_above(
    scores: Floats, keys: Ints, eligible: Bools, count: int, floor: np.float32, step: int
) -> Ints:
    # A heap with the worst on top. Each entry is a score and a place, packed to compare as one.
    heap = np.full(count + 1, np.iinfo(np.int64).min)
    heap[count] = np.iinfo(np.int64).max
    bits, worst, found = scores.view(np.int32), floor, 0
    for place in range(0, len(scores), step):
        if scores[np.uint32(place)] > worst and eligible[keys[place] if len(keys) else place]:
            ordered = bits[place] ^ (bits[place] >> 31 & 0x7FFFFFFF)
            _sift_down(heap, count, np.int64(ordered) << 32 | LOW_HALF - place)
            found += 1
            if found >= count:
                worst = scores[LOW_HALF - (heap[0] & LOW_HALF)]
    places = np.empty(count, dtype=np.int64)
    for rank in range(count - 1, -1, -1):
        places[rank] = LOW_HALF - (heap[0] & LOW_HALF)
        last, heap[rank] = heap[rank], heap[count]
        _sift_down(heap, rank, last)
    return places[: min(found, count)]


@kernel
def _sift_down(heap: Ints, size: int, entry: np.int64) -> None:
    """Replaces the top. The slot after the heap holds the greatest number."""
    at, child = 0, 1
    while child < size:
        child += heap[np.uint32(child + 1)] < heap[np.uint32(child)]
        if heap[np.uint32(child)] >= entry:
            break
        heap[np.uint32(at)] = heap[np.uint32(child)]
        at, child = child, 2 * child + 1
    heap[at] = entry


def best_allowed(items: Ints, scores: Floats, allowed: Bools, count: int) -> Ints:
    """The best `count` of these items that are allowed, best first."""
    items, scores = items.astype(np.int32, copy=False), np.ascontiguousarray(scores, np.float32)
    return items[top_k_indices(scores, items, allowed, count)]
