"""Which events are held out, for testing and for validation."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deepcf.arrays import Bools, ranges, run_starts
from deepcf.data.events import Events

TEST_FRACTION = 0.1
# A cut in time takes whole baskets, so it needs more events to give as many cases.
VALIDATION_FRACTION, VALIDATION_FRACTION_BY_TIME = 0.07, 0.15
# Small data spares a larger share, up to this many events.
FEW_EVENTS = 1_000
# More held-out events than this would add nothing but time.
MAX_VALIDATION_EVENTS = 100_000
MAX_PER_USER = 5
ENOUGH_RETURNING_USERS = 300


@dataclass(frozen=True)
class Split:
    train: Events
    holdout: Events
    method: str

    @classmethod
    def of(cls, events: Events, holdout: Bools, method: str) -> Self:
        return cls(events[~holdout], events[holdout], method)


def mostly_timed(events: Events) -> bool:
    return 2 * int(np.count_nonzero(events.timed)) > len(events)


def split_by_time(events: Events, share: float = TEST_FRACTION) -> Split:
    """Holds out the newest `share` of events. A cut by days could leave one event on its own."""
    moments = events.moment[events.timed]
    cut = np.quantile(moments, 1 - share, method="lower") if len(moments) else 0
    return Split.of(events, events.timed & (events.moment > cut), "time")


def split_last(events: Events, seed: int) -> Split:
    """Holds out each user's last positive, chosen at random where several share a step."""
    return Split.of(events, _last(events, np.random.default_rng(seed), 0.0, len(events)), "last")


def split_for_validation(events: Events, seed: int) -> Split:
    """A cut in time where that leaves enough returning users, or else some users' last events."""
    most = MAX_VALIDATION_EVENTS / len(events)
    if mostly_timed(events):
        split = split_by_time(events, min(VALIDATION_FRACTION_BY_TIME, most))
        users = split.train.user[run_starts(split.train.user)]
        returning = np.intersect1d(users, split.holdout.user[split.holdout.weight > 0])
        if len(returning) >= max(min(ENOUGH_RETURNING_USERS, len(users) / 4), 1):
            return split
    count = max(min(VALIDATION_FRACTION, most) * len(events), min(0.2 * len(events), FEW_EVENTS))
    holdout = _last(events, np.random.default_rng(seed), VALIDATION_FRACTION, round(count))
    return Split.of(events, holdout, "last")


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
