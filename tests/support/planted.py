"""Data with one known right answer: each user keeps to one of four groups of items."""

from functools import cache

import numpy as np
import torch

from app.schemas.records import Interaction
from deepcf.activity.state import Activity
from deepcf.activity.trend import Trend
from deepcf.data.events import DAY, Events
from deepcf.data.provenance import Provenance
from deepcf.ranking.ranker import Ranker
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


def news_events(visits=3000, seed=0):
    """A visit a minute. A story comes every ten minutes and fades. Readers keep to a section."""
    rng, rows = np.random.default_rng(seed), []
    appeal, stories = rng.lognormal(0, 1, visits // 10 + 20), np.arange(visits // 10 + 20)
    for visit in range(visits):
        age = visit / 10 + 20 - stories
        chance = appeal * np.where(age > 0, np.exp(-abs(age) / 12), 0)
        chance *= np.where(stories % 3 == rng.integers(3), 6, 1)
        for click, story in enumerate(rng.choice(stories, 3, False, chance / chance.sum())):
            rows.append((visit, story, START + (visit * 60 + click * 15) * 10**6))
    return Events.of(*zip(*rows, strict=True))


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


def trend_of(events=None, n_items=ITEMS, *, catalogued=True):
    """The live state of these events, by default the planted ones."""
    events = planted_events() if events is None else events
    return Trend(Activity.of(events, np.full(n_items, catalogued)))


def ranker_of(model, events=None, n_items=0):
    return Ranker(model, np.arange(model.n_items), trend_of(events, n_items or model.n_items))


@torch.no_grad()
def all_scores(ranker, histories):
    model, items = (
        ranker.model,
        torch.arange(len(ranker.live) if ranker.model.scores_untrained else ranker.model.n_items),
    )
    return model.predict(model.encode(histories, ranker.live), items.expand(len(histories), -1))


def group_of(item_id):
    return int(item_id[1])
