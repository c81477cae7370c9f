"""A training's own numbers for the items."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from deepcf.activity.clock import QUORUM
from deepcf.arrays import Bools, Ints
from deepcf.content.descriptions import Descriptions
from deepcf.data.events import Events
from deepcf.data.histories import Histories
from training.data.splits import Split


@dataclass(frozen=True)
class Numbering:
    """First the items with a positive before the split, and then those that get one later.

    So a model in its first round has a prefix of the items, and the rest are untrained to it.
    Unsold stock comes last. It is never trained, but a replay must rank it too.
    """

    keys: Ints  # the snapshot's number for each item that has a positive
    catalogued: Ints
    size: int
    descriptions: Descriptions

    @classmethod
    def of(cls, split: Split, known: Ints | None = None) -> Self:
        """`known` has the first items in their order, where a model has numbered them already."""
        train, holdout = split.train, split.holdout[split.holdout.weight > 0]
        known = np.flatnonzero(np.bincount(train.item, train.weight)) if known is None else known
        later = holdout.item[np.argsort(holdout.moment, kind="stable")]
        later = later[np.sort(np.unique(later, return_index=True)[1])]
        keys = np.append(known, later[~np.isin(later, known)])
        places = positions_of(split.catalogued, keys)
        everything = np.append(keys, split.catalogued[places < 0][: len(keys)])
        catalogued = np.append(places[places >= 0], np.arange(len(keys), len(everything)))
        return cls(keys, catalogued, len(everything), split.descriptions.take(everything))

    def apply(self, events: Events) -> Events:
        """Less the events of items that have no positive."""
        item = positions_of(events.item, self.keys)
        events = replace(events, item=item)
        return events if item.min(initial=0) >= 0 else events[item >= 0]

    def apply_to_split(self, split: Split) -> Split:
        train, holdout = self.apply(split.train), self.apply(split.holdout)
        return Split(train, holdout, split.method, self.catalogued, self.descriptions)

    def confirmed(self, histories: Histories, n_items: int) -> Bools:
        """Of the first `n_items`: whether each is in the catalogue, or has had several people."""
        confirmed = histories.popularity(self.size) >= QUORUM
        confirmed[self.catalogued] = True
        return confirmed[:n_items]


def positions_of(values: Ints, keys: Ints) -> Ints:
    """Where each value is among the distinct `keys`, or -1."""
    positions = np.full(max(values.max(initial=0), keys.max(initial=0)) + 2, -1, dtype=np.int32)
    positions[keys] = np.arange(len(keys))
    return positions[values]
