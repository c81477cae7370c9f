"""Each user's events in order, once returns and dislikes are applied."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from deepcf.arrays import Bools, Floats, Ints, offsets_of, ranges, run_starts
from deepcf.data.events import DAY, EARLIEST_TIME, UNORDERED, Events, Role
from deepcf.data.reversals import in_effect
from deepcf.jit import kernel

# A longer pause counts as this long, so that one event today does not erase an old export.
MAX_GAP_DAYS = 60.0
ROWS_PER_BATCH = 20_000


@dataclass(frozen=True)
class SeenWindow:
    now: int
    repeat_after: int | None = None  # how long a consumed item stays seen; by default for good


@dataclass(frozen=True)
class Histories:
    """A batch of histories, end to end, oldest event first. Each holds positives and dislikes."""

    users: Ints  # [rows]
    offsets: Ints  # [rows + 1]
    events: Events

    @classmethod
    def of(cls, events: Events, users: Ints | None = None, *, returns: bool = False) -> Self:
        """One history for each of `users` (sorted; by default all who have events).

        With `returns`, it also holds the returns that keep an item out of the user's lists.
        No model reads those.
        """
        if users is None:
            users = events.user[run_starts(events.user)]
        kept = in_effect(events)
        if not returns:
            kept &= events.role != Role.UNDONE
        remaining = events if kept.all() else events[kept]
        return cls(
            users, np.append(np.searchsorted(remaining.user, users), len(remaining)), remaining
        )

    @classmethod
    def join(cls, parts: Sequence[Histories]) -> Self:
        if len(parts) == 1:
            return cls(parts[0].users, parts[0].offsets, parts[0].events)
        lengths = np.concatenate([part.lengths for part in parts])
        users = np.concatenate([part.users for part in parts])
        return cls(
            users, offsets_of(lengths), Events(*Events.columns([part.events for part in parts]))
        )

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: Ints, starts: Ints | None = None, ends: Ints | None = None) -> Self:
        """The given rows, whole or only their events from `starts` up to `ends`."""
        starts = self.offsets[rows] if starts is None else starts
        lengths = (self.offsets[rows + 1] if ends is None else ends) - starts
        return type(self)(
            self.users[rows], offsets_of(lengths), self.events[ranges(starts, lengths)]
        )

    def where(self, keep: Bools) -> Self:
        """The same rows, with only some of their events."""
        if keep.all():
            return self
        return type(self)(self.users, offsets_of(keep)[self.offsets], self.events[keep])

    def below(self, n_items: int) -> Self:
        """With only the events of the first `n_items` items."""
        return self.where(self.events.item < n_items)

    def latest(self, count: int) -> Self:
        too_long = len(self.events) > count and self.lengths.max() > count
        return self.where(self.among_latest(count)) if too_long else self

    def among_latest(self, count: int) -> Bools:
        excess, latest = np.maximum(self.lengths - count, 0), np.ones(len(self.events), dtype=bool)
        latest[ranges(self.offsets[:-1], excess)] = False
        return latest

    def with_items(self, item: Ints) -> Self:
        """Each event's item replaced, less the events for which that is -1."""
        renamed = replace(self.events, item=item)
        return type(self)(self.users, self.offsets, renamed).where(item >= 0)

    def clear_caches(self) -> None:
        for name in vars(self).keys() - {field.name for field in fields(self)}:
            del vars(self)[name]

    @cached_property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def row(self) -> Ints:
        """Each event's row."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    @cached_property
    def step(self) -> Ints:
        """Each event's step, counted through the whole batch."""
        return np.cumsum(run_starts(self.row, self.events.moment), dtype=np.int32) - 1

    @cached_property
    def gap_days(self) -> Floats:
        """Days between each event and the one before it in its row."""
        return _gap_days(self.offsets, self.events.moment)

    @cached_property
    def steps_back(self) -> Floats:
        """How many steps lie between each event and the end of its row."""
        return _steps_back(self.offsets, self.events.moment)

    @cached_property
    def days_back(self) -> Floats:
        return _days_back(self.offsets, self.gap_days)

    @cached_property
    def repeated(self) -> Bools:
        """The events whose item came earlier in the same row."""
        events, recurring = self.events, np.empty(len(self.events), dtype=bool)
        for start, end in pairwise([*self.offsets[:-1:ROWS_PER_BATCH], len(recurring)]):
            key = (self.row[start:end] - self.row[start:end][:1]).astype(np.int64) << 32
            key |= events.item[start:end]
            order = np.argsort(key, kind="stable")
            recurring[start:end][order] = ~run_starts(key[order])
        return recurring

    @property
    def with_positives(self) -> Bools:
        """The rows that hold more than dislikes."""
        return _with_positives(self.offsets, self.events.role)

    def decay_weights(self, rates: Floats) -> Floats:
        """[rates, events]: what is left of each event, at each pair of rates by step and by day."""
        return np.exp(_fading(rates, self.steps_back, self.days_back))

    def popularity(self, n_items: int) -> Floats:
        """How many rows have each item as a positive."""
        liked = self.events.item[~self.repeated & (self.events.weight > 0)]
        return np.bincount(liked, minlength=n_items).astype(np.float32)

    def cells(self, n_items: int) -> Ints:
        """Each event's place in a flattened [rows, n_items] matrix."""
        return self.row.astype(np.int64) * n_items + self.events.item

    def total(self, values: Floats | Bools) -> Floats:
        """The sum of `values` over each row's events."""
        return np.bincount(self.row, values, len(self)).astype(np.float32)

    def seen(self, window: SeenWindow) -> Bools:
        """The events that make their item seen. An untimed event counts as long ago."""
        since = UNORDERED - 1 if window.repeat_after is None else window.now - window.repeat_after
        roles, moments = self.events.role, self.events.moment
        consumed = ((roles == Role.CONSUMED.value) | (roles == Role.WEAK.value)) & (moments > since)
        browsed_since = max(window.now - DAY, EARLIEST_TIME)
        seen: Bools = consumed | ((roles == Role.BROWSED.value) & (moments > browsed_since))
        return seen


@kernel
def _with_positives(offsets: Ints, roles: Ints) -> Bools:
    found = np.zeros(len(offsets) - 1, dtype=np.bool_)
    for row in range(len(found)):
        for at in range(offsets[row], offsets[row + 1]):
            if roles[at] != Role.DISLIKED:
                found[row] = True
                break
    return found


@kernel
def _fading(rates: Floats, steps_back: Floats, days_back: Floats) -> Floats:
    logs = np.empty((len(rates), len(steps_back)), dtype=np.float32)
    for row, (per_step, per_day) in enumerate(rates):
        for at in range(len(steps_back)):
            logs[row, at] = -min(
                per_step * steps_back[at] + per_day * days_back[at], np.float32(50)
            )
    return logs


@kernel
def _gap_days(offsets: Ints, moment: Ints) -> Floats:
    gap_days = np.zeros(len(moment), dtype=np.float32)
    for row in range(len(offsets) - 1):
        for at in range(offsets[row] + 1, offsets[row + 1]):
            if moment[at] > EARLIEST_TIME:
                gap_days[at] = min((moment[at] - moment[at - 1]) / DAY, MAX_GAP_DAYS)
    return gap_days


@kernel
def _steps_back(offsets: Ints, moment: Ints) -> Floats:
    back = np.zeros(len(moment), dtype=np.float32)
    for row in range(len(offsets) - 1):
        steps = 0
        for at in range(offsets[row + 1] - 1, offsets[row], -1):
            steps += moment[at] != moment[at - 1]
            back[at - 1] = steps
    return back


@kernel
def _days_back(offsets: Ints, gap_days: Floats) -> Floats:
    back = np.zeros_like(gap_days)
    for row in range(len(offsets) - 1):
        days = 0.0
        for at in range(offsets[row + 1] - 1, offsets[row], -1):
            days += gap_days[at]
            back[at - 1] = days
    return back
