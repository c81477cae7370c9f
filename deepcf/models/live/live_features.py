"""The features that follow every event: each item's trends and age, and its pairs."""

import numpy as np

from deepcf.activity.clock import elapsed
from deepcf.activity.pairs import N_PAIR, Pair, Pairs
from deepcf.activity.tables import ITEM, MINUTE, N_COUNTS, OLDER, Tables
from deepcf.activity.view import LiveView
from deepcf.arrays import Floats, Ints
from deepcf.data.events import DAY
from deepcf.data.histories import Histories
from deepcf.jit import kernel, log1p, prefetch
from deepcf.models.live.feature_names import N_LIVE, Live, User

# Each feature is log(1 + x), with x in these units.
PEOPLE_UNIT, AGE_UNIT, SHARE_UNIT = 0.5, 10 * MINUTE, 0.01
PAIR_SCALES = np.array(
    [1 / (SHARE_UNIT if "SHARE" in one.name else PEOPLE_UNIT) for one in Pair], dtype=np.float32
)
MAX_AGE = 365 * DAY  # which is also that of an item with no timed events
PEOPLE, AGE, IDLE = (int(Live[name]) for name in ("PEOPLE", "AGE", "IDLE"))
# A burst is the count beyond a few people. Chance and one user's whim do not reach it.
BURSTS = tuple(
    (int(Live[f"BURST_{span}"]), int(Live[f"TREND_{span}"])) for span in ("1_HOUR", "1_DAY")
)
BURST_FLOOR = 3.0
BEST_PAIRS = (
    (User.BEST_LAST_PAIR.value, Pair.LAST_QUARTER.value),
    (User.BEST_RECENT_PAIR.value, Pair.RECENT_DAYS.value),
    (User.BEST_PEER.value, Pair.PEER_MONTH.value),
)


def item_features(live: LiveView, items: Ints) -> Floats:
    """[N_LIVE, items]"""
    return _item_features(live.activity.tables, live.activity.clock, live.keys.take(items))


def pair_features(live: LiveView, histories: Histories, user: Floats) -> Pairs:
    """It also fills in the best of each row's pairs, among its features `user` [rows, N_USER]."""
    pairs = live.pairs(histories, counted_in_training=True)
    _damp_pairs(pairs.offsets, pairs.counts, user)
    return pairs


@kernel
def _item_features(tables: Tables, clock: int, keys: Ints) -> Floats:
    entries, counts, latest, days = tables.entries, tables.counts, tables.latest, tables.active_days
    people, first_seen, newest = tables.people, tables.first_seen, tables.newest[ITEM]
    features, last = np.empty((N_LIVE, len(keys)), dtype=np.float32), len(keys) - 1
    for at in range(len(keys)):
        # The way to an item's second-newest event has three steps, each loaded a few items ahead.
        far = keys[min(at + 12, last)]
        prefetch(counts, far)
        prefetch(people, far)
        prefetch(first_seen, far)
        prefetch(newest, far)
        prefetch(entries, newest[keys[min(at + 8, last)]])
        prefetch(latest, entries[newest[keys[min(at + 4, last)]], OLDER + ITEM])
        key = np.uint32(keys[at])
        for column in range(N_COUNTS):
            features[column, at] = max(counts[key, column], 0.0) * (1 / PEOPLE_UNIT)
        for burst, column in BURSTS:
            features[burst, at] = max(counts[key, column] * (1 / BURST_FLOOR) - 1, 0.0)
        age = idle = float(MAX_AGE)
        if people[key] > 1:  # so that one person cannot make an item look new, or in demand
            age = min(elapsed(days, first_seen[key], clock), age)
            idle = min(elapsed(days, latest[entries[newest[key], OLDER + ITEM]], clock), idle)
        features[AGE, at], features[IDLE, at] = age * (1 / AGE_UNIT), idle * (1 / AGE_UNIT)
    flat = features.reshape(-1)
    for at in range(len(flat)):
        flat[at] = log1p(flat[at])
    return features


@kernel
def _damp_pairs(offsets: Ints, counts: Floats, user: Floats) -> None:
    for at in range(len(counts)):
        for kind in range(N_PAIR):
            counts[at, kind] *= PAIR_SCALES[kind]
    flat = counts.reshape(-1)
    for at in range(len(flat)):
        flat[at] = log1p(flat[at])
    for row in range(len(user)):
        for best, kind in BEST_PAIRS:
            for at in range(offsets[row], offsets[row + 1]):
                user[row, best] = max(user[row, best], counts[at, kind])
