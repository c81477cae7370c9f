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
UNTIMED_DAY = -(2**31)  # where events are counted by day
DTYPES = ("i4", "i8", "i1", "f4", "i1", "i4")  # of every column but the item


class Role(IntEnum):
    """What an event says about the user's taste. Snapshots store these numbers."""

    CONSUMED = 0
    BROWSED = 1
    UNDONE = 2
    DISLIKED = 3
    WEAK = 5  # a middling rating: consumed, but no more of a positive than a view


class Action(IntEnum):
    """What the user did, or undid. An undone event offsets only events of its own action."""

    USE = 0  # buying, watching, playing, reading
    LIKE = 1
    RATE = 2
    VIEW = 3
    CART = 4
    WISHLIST = 5


# How much an event of each role counts as a positive.
ROLE_WEIGHTS = np.array([1.0, 0.5, 0.0, 0.0, 0.0, 0.5], dtype=np.float32)
# The same, with a dislike counting against.
SIGNED_WEIGHTS = np.array([1.0, 0.5, 0.0, -0.5, 0.0, 0.5], dtype=np.float32)


@dataclass(frozen=True)
class Events:
    """Sorted by user, then moment. Build them with `Events.of`."""

    user: Ints  # internal keys, never ids
    item: Ints
    moment: Ints
    role: Ints
    value: Floats  # a quantity, or a rating out of five. NaN where there is none.
    action: Ints
    order: Ints  # a hash of the order id, or 0 where there is none

    @classmethod
    def of(
        cls,
        user: ArrayLike,
        item: ArrayLike,
        moment: ArrayLike = UNORDERED,
        role: ArrayLike = Role.CONSUMED,
        value: ArrayLike = np.nan,
        action: ArrayLike | None = None,
        order: ArrayLike = 0,
    ) -> Self:
        """A positive with a negative value becomes the undoing of its action."""
        items = np.asarray(item, dtype=np.int32)
        if action is None:
            action = np.where(np.equal(role, Role.BROWSED), Action.VIEW, Action.USE)
        users, moments, roles, values, actions, orders = (
            array if array.ndim else np.full(items.shape, array)
            for array in map(
                np.asarray, (user, moment, role, value, action, order), DTYPES, strict=True
            )
        )
        roles = np.where((values < 0) & (roles <= Role.BROWSED), np.int8(Role.UNDONE), roles)
        # Within a step the order is canonical, so the stored order cannot matter. Returns and
        # dislikes go last, so that they apply to the positives beside them.
        kinds = (ROLE_WEIGHTS.take(roles) == 0) * np.int8(64) + roles * np.int8(8) + actions
        rows = np.lexsort((values, kinds, items, moments, users))
        columns: list[NDArray[Any]] = [users, items, moments, roles, values, actions, orders]
        return cls(*(column[rows] for column in columns))

    @classmethod
    def join(cls, parts: Sequence[Events]) -> Self:
        return cls.of(*cls.columns(parts))

    @classmethod
    def columns(cls, parts: Sequence[Events]) -> list[NDArray[Any]]:
        """Each column of the parts, end to end."""
        return [np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS]

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, rows: Bools | Ints | slice) -> Self:
        return type(self)(*(getattr(self, name)[rows] for name in COLUMNS))

    @property
    def timed(self) -> Bools:
        return self.moment > EARLIEST_TIME

    @property
    def weight(self) -> Floats:
        """How much each event counts as a positive."""
        return ROLE_WEIGHTS.take(self.role)

    @property
    def consumed(self) -> Bools:
        return np.asarray((self.role == Role.CONSUMED) | (self.role == Role.WEAK))

    @property
    def pair(self) -> Ints:
        """One number for each distinct user and item."""
        return (self.user.astype(np.int64) << 32) | self.item


COLUMNS = [field.name for field in fields(Events)]
