"""An item's text and attributes as hashed terms, which need no vocabulary in any language.

The terms are words, pairs of words, and the two ends of a long word, which stand in for its stem
and for the parts of a compound. In a script that has no spaces, each character counts as a word.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from deepcf.arrays import Ints, offsets_of
from deepcf.jit import kernel

# A term is packed into one number: its bucket, and then its weight.
BUCKETS, WEIGHT_BITS = 2**20, 8
# Labels have the last of the buckets to themselves, so that they can also be compared alone.
FIRST_LABEL = BUCKETS - BUCKETS // 8
# The fields of an item's text. A label is a whole value, such as a category or a brand.
TITLE, DESCRIPTION, LABEL, DETAIL = range(4)
N_FIELDS = 4
# By field: the weight of a word, a pair and a word's end, and the most terms that are kept.
WEIGHTS = np.array([(100, 50, 50), (40, 0, 0), (100, 0, 0), (50, 0, 0)], dtype=np.int32)
MAX_TERMS = np.array([96, 48, 24, 16])
MOST_TERMS, END_LENGTH = int(MAX_TERMS.sum()), 4
# In characters: what is read of a title, of a description without its markup, and of a value.
MAX_TITLE, MAX_DESCRIPTION, MAX_LABEL = 200, 500, 80
# Classes of characters. A word is a run of letters, or one character that stands alone.
SPACE, LETTER, ALONE = range(3)
END_OF_FIELD, END_OF_LABEL = "\0", "\x01"
UNSPACED = re.compile("CJK|IDEOGRAPHIC|HIRAGANA|KATAKANA|HANGUL|THAI|LAO |KHMER|MYANMAR|TIBETAN")
ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
MARKUP = re.compile(r"<[^<>]*>?|&#?\w{1,8};")
ADDRESSES = {"url", "image"}


class Terms(NamedTuple):
    """Of some items, end to end. Each item's are distinct and sorted."""

    offsets: Ints  # [items + 1]
    packed: Ints

    @classmethod
    def none(cls, n_items: int) -> Self:
        return cls(np.zeros(n_items + 1, np.int64), np.zeros(0, np.int32))

    @classmethod
    def of(
        cls,
        titles: Sequence[str | None],
        descriptions: Sequence[str | None],
        categories: Sequence[Sequence[str] | None],
        attributes: Sequence[Mapping[str, Any] | None],
    ) -> Self:
        text = "".join(map(_fields, titles, descriptions, categories, attributes, strict=True))
        codes = np.frombuffer(folded(text).encode("utf-32-le"), dtype=np.int32)
        classes = np.zeros(int(codes.max(initial=0)) + 1, dtype=np.int8)
        classes[codes] = 1
        for code in np.flatnonzero(classes).tolist():
            classes[code] = _class_of(chr(code))
        room = np.empty(min(3 * len(codes), len(titles) * MOST_TERMS), dtype=np.int32)
        offsets = _hashed(codes, classes, len(titles), room)
        return cls(offsets, room[: offsets[-1]].copy())

    @classmethod
    def join(cls, parts: Sequence[Terms]) -> Self:
        lengths = np.concatenate([np.zeros(0, np.int64), *(part.lengths for part in parts)])
        packed = np.concatenate([np.zeros(0, np.int32), *(part.packed for part in parts)])
        return cls(offsets_of(lengths), packed)

    @classmethod
    def gathered(cls, packed: Ints, starts: Ints, ends: Ints) -> Self:
        offsets = offsets_of(ends - starts)
        return cls(offsets, _gathered(packed, np.ascontiguousarray(starts), offsets))

    def take(self, rows: Ints) -> Self:
        return self.gathered(self.packed, self.offsets[rows], self.offsets[rows + 1])

    def without(self, others: Terms) -> Self:
        """Each item's terms, less those that the same item has among `others`."""
        if not len(others.packed):
            return self
        return type(self)(*_without(self.offsets, self.packed, others.offsets, others.packed))

    @property
    def labels(self) -> Self:
        kept = self.buckets >= FIRST_LABEL
        return type(self)(offsets_of(kept)[self.offsets], self.packed[kept])

    @property
    def fingerprints(self) -> Ints:
        """Equal for items whose terms are equal, and 0 for one that has none."""
        return _fingerprints(self.offsets, self.packed)

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def buckets(self) -> Ints:
        return self.packed >> WEIGHT_BITS


def _fields(
    title: str | None,
    description: str | None,
    categories: Sequence[str] | None,
    attributes: Mapping[str, Any] | None,
) -> str:
    """Each field with END_OF_FIELD after it. No stored text can hold that character."""
    labels = END_OF_LABEL.join(categories).replace(">", END_OF_LABEL) if categories else ""
    title, details = title[:MAX_TITLE] if title else "", ""
    description = MARKUP.sub(" ", description)[:MAX_DESCRIPTION] if description else ""
    if attributes:
        details = END_OF_LABEL.join(_details(attributes))
        if brand := attributes.get("brand"):
            labels = f"brand {brand}{END_OF_LABEL}{labels}"
    return f"{title}\0{description}\0{labels}\0{details}\0"


def _details(attributes: Mapping[str, Any]) -> Iterable[str]:
    """Price bands, and short texts. Other numbers, such as the stock, say nothing of taste."""
    if type(price := attributes.get("price")) in (int, float) and price and price > 0:
        doublings = math.log2(price) + 100
        yield f"price a{int(doublings)}{END_OF_LABEL}price b{int(doublings + 0.5)}"
    for name in sorted(attributes):
        if name not in ADDRESSES and name != "brand":
            values = attributes[name]
            for value in values if type(values) is list else (values,):
                if type(value) is str and len(value) <= MAX_LABEL:
                    yield f"{name} {value}"


def folded(text: str) -> str:
    """Without case, accents, or the difference between full and half width."""
    if text.isascii():
        return text.lower()
    bare = ACCENTS.sub("", unicodedata.normalize("NFKD", text.replace("™", " ")).casefold())
    return unicodedata.normalize("NFC", bare)


def _class_of(character: str) -> int:
    if unicodedata.category(character)[0] not in "LMN":
        return SPACE
    return ALONE if UNSPACED.match(unicodedata.name(character, "")) else LETTER


@kernel
def _hashed(codes: Ints, classes: Ints, n_items: int, packed: Ints) -> Ints:
    """Fills `packed` from its start, and gives the items' offsets in it."""
    offsets, size, start = np.zeros(n_items + 1, dtype=np.int64), 0, 0
    for item in range(n_items):
        for field in range(N_FIELDS):
            end = start
            while codes[end]:
                end += 1
            room = packed[size : size + MAX_TERMS[field]]
            if field >= LABEL:
                size += _add_labels(codes[start:end], classes, field, room)
            else:
                size += _add_words(codes[start:end], classes, WEIGHTS[field], room)
            start = end + 1
        offsets[item + 1] = size = offsets[item] + _sort_distinct(packed[offsets[item] : size])
    return offsets


@kernel
def _sort_distinct(terms: Ints) -> int:
    """Keeps each bucket's heaviest, and gives their number. Numba's sort compiles slowly."""
    for at in range(1, len(terms)):
        term, place = terms[at], at
        while place and terms[place - 1] > term:
            terms[place], place = terms[place - 1], place - 1
        terms[place] = term
    size = 0
    for at, term in enumerate(terms):
        if at + 1 == len(terms) or terms[at + 1] >> WEIGHT_BITS != term >> WEIGHT_BITS:
            terms[size], size = term, size + 1
    return size


@kernel
def _add_words(codes: Ints, classes: Ints, weights: Ints, room: Ints) -> int:
    """Fills `room` from its start, and gives the number of terms."""
    size = start = before = 0
    while start < len(codes) and size + 4 <= len(room):
        kind, end = classes[codes[start]], start + 1
        while kind == LETTER and end < len(codes) and classes[codes[end]] == LETTER:
            end += 1
        if kind != SPACE:
            word = _hash(codes[start:end], 1)
            # One character says much less than a word, and a pair of them about as much.
            alone, pair = (
                (weights[0] // 3, weights[0]) if kind == ALONE else (weights[0], weights[1])
            )
            room[size], size = _term(word, alone, False), size + 1
            if before and pair:
                room[size], size = _term(before * 31 + word, pair, False), size + 1
            if end - start >= END_LENGTH and weights[2] and codes[start] > ord("9"):
                room[size] = _term(_hash(codes[start : start + END_LENGTH], 2), weights[2], False)
                room[size + 1] = _term(
                    _hash(codes[end - END_LENGTH : end], 3), weights[2] // 2, False
                )
                size += 2
            before = word
        start = end
    return size


@kernel
def _add_labels(codes: Ints, classes: Ints, field: int, room: Ints) -> int:
    """Each label is one term, whatever its spaces and punctuation."""
    size = label = 0
    for at in range(len(codes) + 1):
        if at == len(codes) or codes[at] == ord(END_OF_LABEL):
            if label and size < len(room):
                room[size], size = _term(label, WEIGHTS[field, 0], field == LABEL), size + 1
            label = 0
        elif classes[codes[at]] != SPACE:
            label = _hash(codes[at : at + 1], label)
    return size


@kernel
def _gathered(packed: Ints, starts: Ints, offsets: Ints) -> Ints:
    gathered = np.empty(offsets[-1], dtype=np.int32)
    for row, start in enumerate(starts):
        for at in range(offsets[row + 1] - offsets[row]):
            gathered[offsets[row] + at] = packed[start + at]
    return gathered


@kernel
def _without(offsets: Ints, packed: Ints, other_offsets: Ints, others: Ints) -> tuple[Ints, Ints]:
    ends, kept, size = np.zeros_like(offsets), np.empty_like(packed), 0
    for item in range(len(offsets) - 1):
        at, end = other_offsets[item], other_offsets[item + 1]
        for term in packed[offsets[item] : offsets[item + 1]]:
            while at < end and others[at] < term:
                at += 1
            if at == end or others[at] != term:
                kept[size], size = term, size + 1
        ends[item + 1] = size
    return ends, kept[:size]


@kernel
def _fingerprints(offsets: Ints, packed: Ints) -> Ints:
    fingerprints = np.empty(len(offsets) - 1, dtype=np.int64)
    for item in range(len(fingerprints)):
        fingerprints[item] = _hash(packed[offsets[item] : offsets[item + 1]], 0)
    return fingerprints


@kernel
def _hash(codes: Ints, seed: int) -> int:
    value = np.int64(seed)
    for code in codes:
        value = (value * 0x100000001B3 ^ code) * 0x1E3779B97F4A7C15 + 1
        value ^= value >> 29
    return value  # type: ignore[return-value]


@kernel
def _term(value: int, weight: int, is_label: bool) -> int:
    mixed = value * 0x1E3779B97F4A7C15 >> 24 & 2**39 - 1
    bucket = FIRST_LABEL + mixed % (BUCKETS - FIRST_LABEL) if is_label else mixed % FIRST_LABEL
    return bucket << WEIGHT_BITS | weight
