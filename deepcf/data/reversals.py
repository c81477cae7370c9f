"""Which events still count, once returns, removals and dislikes are applied."""

import numpy as np

from deepcf.arrays import Bools, Floats, Ints
from deepcf.data.events import Action, Events, Role
from deepcf.jit import kernel

N_ACTIONS = len(Action)


def in_effect(events: Events) -> Bools:
    """The positives that nothing later has cancelled, and the dislikes and returns that hold.

    A return holds while none of what it undoes is left, and no positive has come since.
    """
    kept: Bools = events.weight > 0
    if kept.all():
        return kept
    pair = events.pair
    touched = np.flatnonzero(np.isin(pair, pair[~kept]))
    touched = touched[np.argsort(pair[touched], kind="stable")]
    ends = np.append(np.flatnonzero(np.diff(pair[touched])) + 1, len(touched))
    _apply(touched, ends, events.role, events.action, events.value, kept)
    return kept


@kernel
def _apply(rows: Ints, ends: Ints, roles: Ints, actions: Ints, values: Floats, kept: Bools) -> None:
    """Walks each user and item backwards, since what comes later decides what counts."""
    # By action: the quantity still to be offset, and the events to be cancelled whole.
    quantity, whole, start = np.zeros(N_ACTIONS), np.zeros(N_ACTIONS), 0
    for end in ends:
        quantity[:], whole[:] = 0, 0
        positive_since, consumed_since, disliked, returned = False, False, False, -1
        for row in rows[start:end][::-1]:
            role, action, value = roles[row], actions[row], abs(values[row])
            if role == Role.DISLIKED:
                # Looking at an item again does not take back a low rating.
                overruled = consumed_since if action == Action.RATE else positive_since
                kept[row], disliked = not (overruled or disliked), True
            elif role == Role.UNDONE:
                if value > 0 and action != Action.LIKE:
                    quantity[action] += value
                else:  # one purchase, but every earlier like or addition to a cart
                    whole[action] += 1 if action == Action.USE else np.inf
                if action <= Action.LIKE and not positive_since and returned < 0:
                    returned = row
            else:
                if whole[action] > 0:
                    kept[row] = False
                    whole[action] -= 1
                elif quantity[action] > 0:
                    amount = 1.0 if np.isnan(value) else value
                    kept[row] = amount > quantity[action] * (1 + 1e-6)
                    quantity[action] = max(quantity[action] - amount, 0.0)
                kept[row] &= not disliked
                if kept[row]:
                    positive_since = True
                    consumed_since |= role != Role.BROWSED
                    if returned >= 0 and (action == Action.USE or action == actions[returned]):
                        returned = -1
        if returned >= 0:
            kept[returned] = True
        start = end
