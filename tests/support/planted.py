"""Data with one known right answer: each user keeps to one of four groups of items."""

from functools import cache

import numpy as np

from app.schemas.records import Interaction
from deepcf.data.events import DAY, Events
from deepcf.data.provenance import Provenance
from training.data.snapshot import Snapshot
from training.engine.context import RunContext
from training.hyperparams.options import Options
from training.pipeline import train

GROUPS, GROUP_SIZE, USERS, EVENTS_EACH = 4, 30, 240, 12
ITEMS = GROUPS * GROUP_SIZE
ITEM_IDS = [f"g{item // GROUP_SIZE}-{item % GROUP_SIZE}" for item in range(ITEMS)]
START = 1_600_000_000_000_000


def planted_events(seed=0):
    """User u keeps to group u % 4, in which the lower-numbered items are the more popular."""
    rng = np.random.default_rng(seed)
    appeal = 1 / np.sqrt(np.arange(GROUP_SIZE) + 2)
    users = np.repeat(np.arange(USERS), EVENTS_EACH)
    picks = [
        rng.choice(GROUP_SIZE, EVENTS_EACH, False, appeal / appeal.sum()) for _ in range(USERS)
    ]
    items = np.concatenate([rng.permutation(some) for some in picks]) + users % GROUPS * GROUP_SIZE
    return Events.of(users, items, START + rng.integers(0, 100 * DAY, len(users)))


def planted_interactions():
    events = planted_events()
    return [
        Interaction(f"u{user}", ITEM_IDS[item], None, int(moment))
        for user, item, moment in zip(events.user, events.item, events.moment, strict=True)
    ]


def planted_snapshot():
    return Snapshot(planted_events(), ITEM_IDS, Provenance())


@cache
def planted_checkpoint(name):
    return train(planted_snapshot(), name, Options(), RunContext())


def group_of(item_id):
    return int(item_id[1])
