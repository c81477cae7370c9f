"""How varied lists are, and how far they reach beyond the best-sellers, whatever made them."""

import numpy as np

from deepcf.arrays import Floats, Ints
from deepcf.content.index import TextIndex, cosines_of_pair
from deepcf.jit import kernel
from training.data.splits import Split

HEAD_SHARE = 0.2  # of the items with events


class Variety:
    def __init__(self, split: Split, n_items: int) -> None:
        events = np.bincount(split.train.item, split.train.weight, n_items)
        self._in_tail = np.ones(n_items, dtype=bool)
        self._in_tail[np.argsort(-events)[: round(HEAD_SHARE * np.count_nonzero(events))]] = False
        self._content = split.descriptions.content
        self._content.grow(n_items)

    def long_tail(self, shown: Ints) -> Floats:
        """Each list's share of items that are not among the most popular. -1 pads a list."""
        listed = shown >= 0
        return np.asarray((self._in_tail[shown] & listed).sum(1) / listed.sum(1).clip(1))

    def of(self, shown: Ints) -> Floats | None:
        """1 less the mean cosine of the texts within each list. None if there is no text."""
        text = self._content.text
        return _variety(text, shown.astype(np.int32)) if self._content.has_text else None


@kernel
def _variety(text: TextIndex, shown: Ints) -> Floats:
    variety = np.ones(len(shown))
    for row, keys in enumerate(shown):
        keys = keys[keys >= 0]
        for first in range(len(keys)):
            for second in range(first):
                pairs = len(keys) * (len(keys) - 1) / 2
                variety[row] -= cosines_of_pair(text, keys[first], keys[second])[1] / pairs
    return variety
