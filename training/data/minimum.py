"""The least data that a model can be trained on."""

import numpy as np

from deepcf.arrays import run_starts
from deepcf.data.events import Events
from deepcf.data.histories import Histories
from deepcf.errors import TooLittleDataError

MIN_EVENTS, MIN_USERS, MIN_ITEMS = 50, 10, 5


def require_enough(events: Events) -> None:
    if missing := shortfall(events):
        raise TooLittleDataError(
            f"Training needs at least {' and '.join(missing)}; import or post more events."
        )


def shortfall(events: Events) -> list[str]:
    """What a training would still need, as phrases."""
    effective = Histories.of(events).events
    positives = effective[effective.weight > 0] if (effective.weight == 0).any() else effective
    starts = np.flatnonzero(run_starts(positives.user))
    varied = np.minimum.reduceat(positives.item, starts) < np.maximum.reduceat(
        positives.item, starts
    )
    needs = {
        "positive events": (len(positives), MIN_EVENTS),
        "users with two or more items": (int(varied.sum()), MIN_USERS),
        "items": (int(np.count_nonzero(np.bincount(positives.item))), MIN_ITEMS),
    }
    return [
        f"{least} {what} (there {'is' if have == 1 else 'are'} {have})"
        for what, (have, least) in needs.items()
        if have < least
    ]
