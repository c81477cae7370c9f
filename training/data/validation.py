"""Validation cases, for early stopping and for fitting the head."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from deepcf.arrays import Bools, Floats, Ints, positions_in_runs, run_starts
from deepcf.data.events import Events
from deepcf.data.histories import Histories
from training.data.splits import Split

MIN_CASES_PER_USER = 16


@dataclass(frozen=True)
class ValidationCases:
    """Each asks for one held-out step, from the history just before it."""

    split: Split
    source: Histories
    rows: Ints
    starts: Ints  # of the step, in the source's events
    ends: Ints
    cases_per_user: Ints  # how many cases the same user has

    @classmethod
    def of(cls, split: Split, seed: int, most: int) -> Self:
        """In random order."""
        before = split.train[np.isin(split.train.user, split.holdout.user)]
        # Held members of a set become a step of their own, after the rest.
        after = replace(split.holdout, moment=split.holdout.moment + 1)
        source = Histories.of(Events.join([before, after]))
        first_holdout = after.moment[run_starts(after.user)]
        starts = np.flatnonzero(run_starts(source.step))
        ends = np.append(starts[1:], len(source.events))
        rows = source.row[starts]
        liked = np.append(0, np.cumsum(source.events.weight > 0))
        asked = np.flatnonzero(
            (source.events.moment[starts] >= first_holdout[rows])
            & (liked[starts] > liked[source.offsets[rows]])
            & (liked[ends] > liked[starts])
        )
        rng = np.random.default_rng(seed)
        per_user = max(MIN_CASES_PER_USER, most // 4 // max(len(source), 1) * split.is_replay)
        asked = asked[np.argsort(rows[asked] + rng.random(len(asked)))]
        asked = rng.permutation(asked[positions_in_runs(rows[asked]) < per_user])[:most]
        rows = rows[asked]
        return cls(split, source, rows, starts[asked], ends[asked], np.bincount(rows)[rows])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | Bools | Ints) -> Self:
        return type(self)(
            self.split,
            self.source,
            self.rows[which],
            self.starts[which],
            self.ends[which],
            self.cases_per_user[which],
        )

    def chunks(self, size: int) -> Iterator[Self]:
        size = max(size, 1)
        return (self[start : start + size] for start in range(0, len(self), size))

    @property
    def users(self) -> Ints:
        return self.source.users[self.rows]

    @property
    def moments(self) -> Ints:
        return self.source.events.moment[self.starts] - 1

    @property
    def weights(self) -> Floats:
        """A user with many cases does not drown out the others."""
        return np.asarray(self.cases_per_user ** (-0.5 if self.split.is_replay else -1.0))

    def in_time_order(self) -> Self:
        return self[np.lexsort((self.users, self.moments))]

    @property
    def histories(self) -> Histories:
        return self.source.take(self.rows, ends=self.starts)

    @property
    def targets(self) -> Histories:
        steps = self.source.take(self.rows, self.starts, self.ends)
        return steps.where((steps.events.weight > 0) & run_starts(steps.row, steps.events.item))
