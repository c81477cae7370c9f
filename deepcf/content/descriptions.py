"""The catalogue's terms and groups: as a value for training, and as an index that follows it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from deepcf.arrays import Bools, Ints, distinct, ranges
from deepcf.content.index import TextIndex
from deepcf.content.terms import Terms

NO_GROUP = 0


def group_codes(group_ids: Sequence[str | None]) -> Ints:
    """Equal for equal ids, in any process."""
    codes = {
        name: int.from_bytes(hashlib.blake2b(name.encode(), digest_size=7).digest()) + 1
        for name in set(group_ids)
        if name
    }
    return np.array([codes[name] if name else NO_GROUP for name in group_ids], dtype=np.int64)


@dataclass(frozen=True)
class Descriptions:
    """Of some items in order. Any further item has no text and no group."""

    terms: Terms = field(default_factory=lambda: Terms.none(0))
    groups: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def join(cls, parts: Sequence[Descriptions]) -> Self:
        groups = np.concatenate([cls().groups, *(part.groups for part in parts)])
        return cls(Terms.join([part.terms for part in parts]), groups)

    def take(self, items: Ints) -> Self:
        """Any of the items may be -1."""
        size, padded = len(self.groups), np.append(self.terms.offsets, self.terms.offsets[-1])
        rows = np.where((items >= 0) & (items < size), items, size)
        terms = self.terms._replace(offsets=padded).take(rows)
        return type(self)(terms, np.append(self.groups, NO_GROUP)[rows])

    @cached_property
    def content(self) -> Content:
        content = Content()
        content.grow(len(self.groups))
        content.update(np.arange(len(self.groups)), self)
        return content


class Content:
    """By item key."""

    def __init__(self) -> None:
        self.text, self.labels = TextIndex.empty(), TextIndex.empty()  # all terms, and labels alone
        # An item's fingerprint changes with its terms, and is 0 if it has none.
        self.fingerprints, self.groups = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self.version = 0  # changes with any item's terms
        self.has_groups = False
        self._by_group: tuple[Ints, Ints] | None = None  # the codes in order, and their items
        # Items that are new to the shop, and so have had no chance to sell.
        self.launched: Bools = np.zeros(0, dtype=bool)
        self.launches = 0  # how many there are, not counting simulated ones
        self.fees: Ints = np.zeros(0, np.int64)  # lines that are no product, and show no taste

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def has_text(self) -> bool:
        return self.text.has_terms

    def grow(self, size: int) -> None:
        if (added := size - len(self)) > 0:
            more = (0, added + len(self) // 8)
            self.fingerprints, self.groups = (
                np.pad(self.fingerprints, more),
                np.pad(self.groups, more),
            )
            self.launched = np.pad(self.launched, more)
            self.text, self.labels = self.text.grown(more[1]), self.labels.grown(more[1])

    def update(self, keys: Ints, descriptions: Descriptions) -> None:
        """Of distinct items."""
        if not np.array_equal(self.groups[keys], descriptions.groups):
            self.groups[keys], self._by_group = descriptions.groups, None
            self.has_groups = bool(self.groups.any())
        fingerprints = descriptions.terms.fingerprints
        if len(changed := np.flatnonzero(self.fingerprints[keys] != fingerprints)):
            terms = descriptions.terms
            terms = terms if len(changed) == len(keys) else terms.take(changed)
            self.text = self.text.with_terms(keys[changed], terms)
            self.labels = self.labels.with_terms(keys[changed], terms.labels)
            self.fingerprints[keys], self.version = fingerprints, self.version + 1

    def first_of_groups(self, keys: Ints) -> Bools:
        """Whether each is the first of its group among these, or has none."""
        codes = self.groups[keys]
        first: Bools = codes == NO_GROUP
        first[np.unique(codes, return_index=True)[1]] = True
        return first

    def variants_of(self, keys: Ints) -> Ints:
        """Every item of the groups that these items are in."""
        if self._by_group is None:
            grouped = np.flatnonzero(self.groups)
            grouped = grouped[np.argsort(self.groups[grouped])]
            self._by_group = self.groups[grouped], grouped
        (codes, members), wanted = self._by_group, distinct(self.groups[keys])
        starts = codes.searchsorted(wanted)
        return members[ranges(starts, codes.searchsorted(wanted, "right") - starts)]
