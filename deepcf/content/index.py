"""TF-IDF cosines between items, and an inverted index that finds the similar ones.

Document frequencies follow the catalogue, so an item counts in full as soon as it is described.
"""

from typing import NamedTuple, Self

import numpy as np

from deepcf.arrays import Floats, Ints
from deepcf.content.terms import BUCKETS, FIRST_LABEL, WEIGHT_BITS, Terms
from deepcf.jit import kernel, log1p, prefetch

# A bucket's columns: how many items have it, and where its posting list lies.
FREQUENCY, START, SIZE, ROOM = range(4)
# The sizes: how many items have terms, and how much of `packed` and of `postings` is in use.
DESCRIBED, PACKED, POSTED = range(3)
# A commoner term says little, so only this many of its items can be found through it.
MAX_POSTINGS = 4096
MIN_SHARE = 0.02  # a source that counts for less is not worth searching for
MIN_IDF = np.float32(0.1)


class TextIndex(NamedTuple):
    spans: Ints  # [items, 2]: where each item's terms start and end
    packed: Ints
    buckets: Ints  # [BUCKETS, 4], or no rows while no item has any text
    postings: Ints
    sizes: Ints
    scales: Floats  # [items], 1 over each vector's length, or 0 until that is needed
    sums: Floats  # [items], scratch space that is zero between calls

    @classmethod
    def empty(cls) -> Self:
        keys, floats = np.zeros(0, np.int32), np.zeros(0, np.float32)
        spans, sizes = np.zeros((0, 2), np.int64), np.zeros(3, np.int64)
        return cls(spans, keys, keys.reshape(0, 4), keys, sizes, floats, floats)

    @property
    def has_terms(self) -> bool:
        return bool(self.sizes[DESCRIBED])

    def terms_of(self, keys: Ints) -> Terms:
        return Terms.gathered(self.packed, *self.spans[keys].T)

    def grown(self, added: int) -> TextIndex:
        more = (0, added)
        return self._replace(
            spans=np.pad(self.spans, (more, (0, 0))),
            scales=np.pad(self.scales, more),
            sums=np.pad(self.sums, more),
        )

    def with_terms(self, keys: Ints, terms: Terms) -> TextIndex:
        """With other terms for these distinct items. It takes the place of this index."""
        index, keys, size = self, keys.astype(np.int32), len(terms.packed)
        if not len(self.buckets):
            if not size:
                return self
            index = index._replace(buckets=np.zeros((BUCKETS, 4), np.int32))
        before = index.terms_of(keys)
        _withdraw(index, keys, *before.without(terms))
        index.sizes[DESCRIBED] += np.count_nonzero(terms.lengths) - np.count_nonzero(before.lengths)
        if index.sizes[PACKED] + size > len(index.packed):
            kept = index.terms_of(np.arange(len(index.spans)))  # less those that were replaced
            packed = np.pad(kept.packed, (0, size + (len(kept.packed) + size) // 8))
            index = index._replace(spans=_spans(kept.offsets), packed=packed)
            index.sizes[PACKED] = len(kept.packed)
        start = index.sizes[PACKED]
        index.packed[start : start + size], index.sizes[PACKED] = terms.packed, start + size
        index.spans[keys], index.scales[:] = start + _spans(terms.offsets), 0
        return index._replace(postings=_post(index, keys, *terms.without(before)))


def _spans(offsets: Ints) -> Ints:
    return np.stack([offsets[:-1], offsets[1:]], 1)


@kernel
def _withdraw(index: TextIndex, keys: Ints, offsets: Ints, lost: Ints) -> None:
    buckets, postings = index.buckets, index.postings
    for item, key in enumerate(keys):
        for term in lost[offsets[item] : offsets[item + 1]]:
            row = buckets[term >> WEIGHT_BITS]
            row[FREQUENCY] -= 1
            listed, end = postings[row[START] : row[START] + row[SIZE]], np.int32(0)
            for at in range(len(listed)):  # with no early exit, it runs on vector instructions
                end = max(end, np.int32((at + 1) * (listed[at] == key)))
            if end:
                listed[end - 1], row[SIZE] = listed[-1], row[SIZE] - 1


@kernel
def _post(index: TextIndex, keys: Ints, offsets: Ints, gained: Ints) -> Ints:
    """Gives the postings, which are a new array if they had to grow."""
    buckets, postings = index.buckets, index.postings
    for term in gained:
        buckets[term >> WEIGHT_BITS, FREQUENCY] += 1
    for item, key in enumerate(keys):
        for term in gained[offsets[item] : offsets[item + 1]]:
            row = buckets[term >> WEIGHT_BITS]
            if row[SIZE] == MAX_POSTINGS:
                postings[row[START] + key % MAX_POSTINGS] = key
                continue
            if row[SIZE] == row[ROOM]:
                # With room to spare, or the first new items would move every list that they join.
                wanted = max(row[FREQUENCY] + row[FREQUENCY] // 8 + 1, 2 * row[ROOM])
                start, room = index.sizes[POSTED], min(wanted, MAX_POSTINGS)
                if start + room > len(postings):
                    used, postings = postings, np.empty(2 * start + MAX_POSTINGS, np.int32)
                    for at in range(start):  # the rest takes no memory until it is written
                        postings[at] = used[at]
                for at in range(row[SIZE]):
                    postings[start + at] = postings[row[START] + at]
                row[START], row[ROOM], index.sizes[POSTED] = start, room, start + room
            postings[row[START] + row[SIZE]] = key
            row[SIZE] += 1
    return postings


@kernel
def cosines(index: TextIndex, sources: Ints, candidates: Ints) -> Floats:
    """[candidates, sources]"""
    slots, terms, weights = _profile(index, sources)
    spans, packed, n_sources = index.spans, index.packed, len(sources)
    found = np.zeros((len(candidates), n_sources), dtype=np.float32)
    _prefetch_terms(index, candidates)
    for at, key in enumerate(candidates):
        scale = _scale(index, key)
        for place in range(spans[key, 0], spans[key, 1]):
            term = packed[np.uint64(place)]
            row = slots[_slot(slots, terms, term >> WEIGHT_BITS)]
            if row:
                weight = _weight(term) * scale
                for source in range(n_sources):
                    found[at, source] += weight * weights[row, source]
    return found


@kernel
def _prefetch_terms(index: TextIndex, keys: Ints) -> None:
    """And their frequencies, where an item's scale must be computed again."""
    spans, packed, scales = index.spans, index.packed, index.scales
    for key in keys:
        prefetch(spans, key)
        prefetch(scales, key)
    for key in keys:
        prefetch(packed, spans[key, 0])
        prefetch(packed, spans[key, 1] - 1)
    for key in keys:
        for place in range(spans[key, 0], spans[key, 1] * (scales[key] == 0)):
            prefetch(index.buckets, packed[place] >> WEIGHT_BITS)


@kernel
def cosines_of_pair(index: TextIndex, first: int, second: int) -> tuple[float, float]:
    """The part of their cosine that is not from labels, and all of it."""
    packed, words, total = index.packed, 0.0, 0.0
    at, end = index.spans[first, 0], index.spans[first, 1]
    other, other_end = index.spans[second, 0], index.spans[second, 1]
    while at < end and other < other_end:
        one, two = packed[np.uint64(at)], packed[np.uint64(other)]
        if one >> WEIGHT_BITS == two >> WEIGHT_BITS:
            idf = _idf(index.buckets, index.sizes[DESCRIBED], one)
            total += float(_weight(one) * _weight(two) * idf * idf)
            words = total if one >> WEIGHT_BITS < FIRST_LABEL else words  # labels come last
        at += one >> WEIGHT_BITS <= two >> WEIGHT_BITS
        other += one >> WEIGHT_BITS >= two >> WEIGHT_BITS
    scale = float(_scale(index, first) * _scale(index, second)) if total else 0.0
    return words * scale, total * scale


@kernel
def search(index: TextIndex, sources: Ints, shares: Floats, budget: int) -> tuple[Ints, Floats]:
    """The items that have the sources' most telling terms, and their weighted mean cosines.

    It reads `budget` postings at most, so the cosines lack what the commoner terms would add.
    """
    telling = np.abs(shares) > MIN_SHARE
    sources, shares = sources[telling], shares[telling]
    _, terms, weights = _profile(index, sources)
    buckets, postings, sums = index.buckets, index.postings, index.sums
    merit, worth = np.zeros(len(terms), np.float32), np.zeros(len(terms), np.float32)
    for row in range(1, len(terms)):
        for source in range(len(sources)):
            merit[row] += weights[row, source] * shares[source]
        merit[row] *= _weight(terms[row])
        postings_of_term = np.float32(buckets[terms[row] >> WEIGHT_BITS, SIZE] + 30)
        worth[row] = -merit[row] / np.sqrt(postings_of_term)
    found, size = np.empty(min(budget, len(sums)) + 1, dtype=np.int32), 0
    for best in np.argsort(worth):
        if merit[best] <= 0 or not budget:
            break
        bucket = terms[best] >> WEIGHT_BITS
        end, length = buckets[bucket, START] + buckets[bucket, SIZE], buckets[bucket, SIZE]
        for at in range(end - min(length, budget), end):
            key = np.uint32(postings[np.uint64(at)])
            prefetch(index.scales, key)
            found[size], size = key, size + (sums[key] == 0)
            sums[key] += merit[best]
        budget -= min(length, budget)
    found, means = found[:size], np.empty(size, dtype=np.float32)
    _prefetch_terms(index, found[index.scales[found] == 0])
    for at in range(size):
        key = found[at]
        means[at], sums[key] = min(sums[key] * (index.scales[key] or _scale(index, key)), 1), 0
    return found, means


@kernel
def _profile(index: TextIndex, sources: Ints) -> tuple[Ints, Ints, Floats]:
    """A hash table of the sources' terms, those terms, and their weights [terms, sources].

    Row 0 is no term. A weight is that of the source's unit vector, times the IDF once more.
    """
    spans, packed, most, size = index.spans, index.packed, 1, 1
    _prefetch_terms(index, sources)
    for key in sources:
        most += spans[key, 1] - spans[key, 0]
        for place in range(spans[key, 0], spans[key, 1]):
            prefetch(index.buckets, packed[place] >> WEIGHT_BITS)
    room = 64
    while room < 8 * most:
        room *= 2
    slots, terms = np.zeros(room, dtype=np.int16), np.zeros(most, dtype=np.int32)
    weights = np.zeros((most, len(sources)), dtype=np.float32)
    for source, key in enumerate(sources):
        scale = _scale(index, key)
        for place in range(spans[key, 0], spans[key, 1]):
            term = packed[place]
            slot = _slot(slots, terms, term >> WEIGHT_BITS)
            if not slots[slot]:
                slots[slot], terms[size], size = size, term, size + 1
            idf = _idf(index.buckets, index.sizes[DESCRIBED], term)
            weights[slots[slot], source] = _weight(term) * idf * idf * scale
    return slots, terms[:size], weights


@kernel
def _slot(slots: Ints, terms: Ints, bucket: int) -> int:
    slot = np.uint32(bucket & len(slots) - 1)
    while slots[slot] and terms[slots[slot]] >> WEIGHT_BITS != bucket:
        slot = np.uint32(slot + 1 & len(slots) - 1)
    return slot  # type: ignore[return-value]


@kernel
def _scale(index: TextIndex, key: int) -> np.float32:
    if not index.scales[key]:
        total = np.float32(1e-9)
        for place in range(index.spans[key, 0], index.spans[key, 1]):
            term = index.packed[place]
            total += (_weight(term) * _idf(index.buckets, index.sizes[DESCRIBED], term)) ** 2
        index.scales[key] = total**-0.5
    return index.scales[key]  # type: ignore[no-any-return]


@kernel
def _idf(buckets: Ints, described: int, term: int) -> np.float32:
    frequency = buckets[term >> WEIGHT_BITS, FREQUENCY]
    return log1p(np.float32(described - frequency) / np.float32(frequency + 1)) + MIN_IDF


@kernel
def _weight(term: int) -> np.float32:
    return np.float32(term & 2**WEIGHT_BITS - 1)
