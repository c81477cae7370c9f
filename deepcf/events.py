"""Interactions as columns, exactly as they were stored."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deepcf.arrays import Bools, Floats, Ints

DAY = 86_400_000_000  # microseconds

# One integer, the moment, orders a user's events. A timed event's moment is its Unix time in
# microseconds. Untimed events lie far below any date: all at UNORDERED, or counting up from
# ORDERED where their order is known. Events that share a moment are a set, called a step.
UNORDERED = -(2**62)
ORDERED = UNORDERED + 1
EARLIEST_TIME = -(2**61)


class Role(IntEnum):
    """What an event's type says about the user's taste."""

    CONSUMED = 0
    BROWSED = 1
    UNDONE = 2
    DISLIKED = 3
    STAND_IN = 4  # never stored: a known item in the place of one that the model does not know


# How much an event of each role counts as a positive.
ROLE_WEIGHTS = np.array([1.0, 0.5, 0.0, 0.0, 1.0], dtype=np.float32)


@dataclass(frozen=True)
class Events:
    """Sorted by user, then moment. Build them with `Events.of`."""

    user: Ints  # internal keys, never ids
    item: Ints
    moment: Ints
    role: Ints
    value: Floats  # NaN where there is none

    @classmethod
    def of(
        cls,
        user: ArrayLike,
        item: ArrayLike,
        moment: ArrayLike = UNORDERED,
        role: ArrayLike = Role.CONSUMED,
        value: ArrayLike = np.nan,
    ) -> Self:
        items = np.asarray(item, dtype=np.int32)
        users, moments, roles, values = (
            np.broadcast_to(np.array(column, dtype), items.shape)
            if np.isscalar(column)
            else np.asarray(column, dtype)
            for column, dtype in zip(
                (user, moment, role, value), ("i4", "i8", "i1", "f4"), strict=True
            )
        )
        # Within a step the order is canonical, so the stored order cannot matter. Returns and
        # dislikes go last, so that they apply to the positives beside them.
        order = np.lexsort((values, roles, values < 0, items, moments, users))
        return cls(users[order], items[order], moments[order], roles[order], values[order])

    @classmethod
    def join(cls, parts: Sequence["Events"]) -> Self:
        return cls.of(*cls.columns(parts))

    @classmethod
    def columns(cls, parts: Sequence["Events"]) -> list[NDArray[Any]]:
        """Each column of the parts, end to end."""
        return [np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS]

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, rows: Bools | Ints) -> Self:
        return type(self)(*(getattr(self, name)[rows] for name in COLUMNS))

    @property
    def timed(self) -> Bools:
        return self.moment > EARLIEST_TIME

    @property
    def weight(self) -> Floats:
        """How much each event counts as a positive."""
        return np.where(self.value < 0, np.float32(0), ROLE_WEIGHTS.take(self.role))

    @property
    def pair(self) -> Ints:
        """One number for each distinct user and item."""
        return (self.user.astype(np.int64) << 32) | self.item


COLUMNS = [field.name for field in fields(Events)]
