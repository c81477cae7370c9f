"""Which events are held out, for testing and for validation."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from deepcf.arrays import Bools, Ints, ranges, run_starts
from deepcf.content.descriptions import Descriptions
from deepcf.data.events import DAY, Events
from training.data.snapshot import Snapshot

TEST_FRACTION = 0.1
# A cut in time takes whole baskets, so it needs more events to give as many cases.
VALIDATION_FRACTION, VALIDATION_FRACTION_BY_TIME = 0.07, 0.15
# A longer replay would fit the head to a model far older than any that serves.
VALIDATION_DAYS, ENOUGH_REPLAYED_EVENTS = 60, 12_000
# Small data spares a larger share, up to this many events.
FEW_EVENTS = 1_000
# More held-out events than this would add nothing but time.
MAX_VALIDATION_EVENTS = 100_000
MAX_PER_USER = 5
ENOUGH_RETURNING_USERS = 40
# replay: the newest events, each step asked for and then revealed. time: the same, all at once.
Method = Literal["replay", "time", "last", "file"]


@dataclass(frozen=True)
class Split:
    train: Events
    holdout: Events
    method: Method
    catalogued: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # the shop's items
    descriptions: Descriptions = field(default_factory=Descriptions)

    @classmethod
    def of(cls, events: Events, holdout: Bools, method: Method) -> Self:
        return cls(events[~holdout], events[holdout], method)

    def with_catalogue(self, of: Snapshot | Split) -> Self:
        return replace(self, catalogued=of.catalogued, descriptions=of.descriptions)

    @property
    def n_items(self) -> int:
        """Enough to number every item that it names."""
        named = (self.train.item, self.holdout.item, self.catalogued)
        return int(max(items.max(initial=0) for items in named)) + 1

    @property
    def is_replay(self) -> bool:
        return self.method == "replay"


def mostly_timed(events: Events) -> bool:
    return 2 * int(np.count_nonzero(events.timed)) > len(events)


def split_by_time(events: Events, share: float = TEST_FRACTION, method: Method = "time") -> Split:
    """Holds out the newest `share` of events. A cut by days could leave one event on its own."""
    moments = events.moment[events.timed]
    cut = np.quantile(moments, 1 - share, method="lower") if len(moments) else 0
    return Split.of(events, events.timed & (events.moment > cut), method)


def split_last(events: Events, seed: int) -> Split:
    """Holds out each user's last positive, chosen at random where several share a step."""
    return Split.of(events, _last(events, np.random.default_rng(seed), 0.0, len(events)), "last")


def split_for_validation(events: Events, seed: int) -> Split:
    """A replay where enough users come back during it, or else some users' last events."""
    most = MAX_VALIDATION_EVENTS / len(events)
    if mostly_timed(events):
        recent = np.count_nonzero(events.moment > events.moment.max() - VALIDATION_DAYS * DAY)
        enough = max(int(recent), ENOUGH_REPLAYED_EVENTS) / len(events)
        split = split_by_time(events, min(VALIDATION_FRACTION_BY_TIME, most, enough), "replay")
        users = np.count_nonzero(run_starts(split.train.user))
        if returning_users(split) >= max(min(ENOUGH_RETURNING_USERS, users / 4), 1):
            return split
    count = max(min(VALIDATION_FRACTION, most) * len(events), min(0.2 * len(events), FEW_EVENTS))
    holdout = _last(events, np.random.default_rng(seed), VALIDATION_FRACTION, round(count))
    return Split.of(events, holdout, "last")


def returning_users(split: Split) -> int:
    """How many users have a held-out positive that comes after another step of theirs."""
    liked = split.holdout[split.holdout.weight > 0]
    steps = liked.user[run_starts(liked.user, liked.moment)]
    earlier = split.train.user[run_starts(split.train.user)]
    return len(np.unique(steps[~run_starts(steps) | np.isin(steps, earlier)]))


def _last(events: Events, rng: np.random.Generator, share: float, most: int) -> Bools:
    positive = np.flatnonzero(events.weight > 0)
    user = events.user[positive]
    step = np.cumsum(run_starts(user, events.moment[positive]))
    positive = positive[np.argsort(step + rng.random(len(step)), kind="stable")]
    starts = np.flatnonzero(run_starts(user))
    lengths = np.diff(starts, append=len(user))
    counts = np.minimum((lengths * share).round().clip(1, MAX_PER_USER), lengths - 1).astype(
        np.int64
    )
    order = rng.permutation(len(counts))
    counts[order[np.cumsum(counts[order]) - counts[order] >= most]] = 0
    holdout = np.zeros(len(events), dtype=bool)
    first = starts + lengths - counts
    holdout[positive[ranges(first, counts)]] = True
    # A return or a dislike that comes later is as much the future as the held event is.
    first = positive[first[counts > 0]]
    cut = np.full(events.user.max(initial=0) + 1, np.iinfo(np.int64).max)
    cut[events.user[first]] = events.moment[first]
    return holdout | (events.moment > cut[events.user])
