"""Simulated launches, from which the head learns what an item with only its text is worth.

Some trained items get a copy that has the same text and no events. In some of the examples, each
copy takes the place of its original, as a candidate, as a target and in the history.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deepcf.arrays import Bools, Ints
from deepcf.content.descriptions import Content
from deepcf.data.histories import Histories
from training.data.splits import Split

SHARE, MOST = 0.1, 5_000


@dataclass(frozen=True)
class Launches:
    content: Content  # of the split's items, and then of the copies
    originals: Ints
    stand_ins: Ints  # by item: its copy, or itself

    @classmethod
    def of(cls, split: Split, n_trained: int, seed: int) -> Self:
        n_items, descriptions = split.n_items, split.descriptions
        described = np.flatnonzero(descriptions.terms.lengths[:n_trained])
        count = min(int(SHARE * len(described)), MOST)
        originals = np.random.default_rng(seed).choice(described, count, replace=False)
        content = descriptions.take(np.append(np.arange(n_items), originals)).content
        content.launched[n_items : n_items + count] = True
        stand_ins = np.arange(n_items + count, dtype=np.int32)
        stand_ins[originals] = n_items + np.arange(count)
        return cls(content, originals, stand_ins)

    @property
    def n_items(self) -> int:
        return len(self.stand_ins)

    def swapped(self, histories: Histories) -> Histories:
        return histories.with_items(self.stand_ins[histories.events.item])

    def present(self, confirmed: Bools) -> Bools:
        """The candidates while the copies stand in. Nobody has had one, so none is confirmed."""
        present = confirmed.copy()
        present[self.originals], present[self.stand_ins[self.originals]] = False, True
        return present
