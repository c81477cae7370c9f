"""The sizes, dropout and length of training of `deepcf-a-live`, from the shape of the data."""

import math
from typing import Any

import numpy as np

from deepcf.arrays import Ints
from deepcf.config import Pool
from deepcf.histories import Histories

STEP_DECAYS = (1e-9, 0.6, 0.9, 0.99)
HALF_LIFE_DAYS = 30.0
# The wide network needs this many events to pay, and above the other bound its memory does not.
WIDE_EVENTS = (120_000, 4_000_000)
# It also needs this much time for each event, in seconds.
WIDE_SECONDS = 2e-4
# Events for each item, from which a deeper encoder does better.
DENSE = 150
ORDER_SAMPLE = 1_000_000


def live_settings(
    histories: Histories, n_items: int, seconds: float, *, recency: bool
) -> dict[str, Any]:
    """`seconds` is the time allowed, which may be infinite."""
    n_events = len(histories.events)
    density = n_events / n_items
    wide = WIDE_EVENTS[0] <= n_events <= WIDE_EVENTS[1] and seconds > WIDE_SECONDS * n_events
    ordered = recency and histories.step[-1] + 1 > 1.05 * len(histories)
    pools = [Pool(per_step=-math.log(decay)) for decay in STEP_DECAYS] if ordered else [Pool()]
    if ordered and histories.pause.any():
        pools.append(Pool(per_day=math.log(2) / HALF_LIFE_DAYS))
    return {
        "gmf_size": 128 if wide else 64,
        "gated_layers": ((192, 192) if density > DENSE else (128,)) if wide else (64,),
        "pools": pools,
        "as_sets": _share_as_sets(histories) if ordered else float(not recency),
        "dropout": float(
            np.clip(0.85 - 0.125 * math.log(density), 0.1, 0.55) * (1.15 if wide else 1)
        ),
        "negatives": int(np.clip(n_items // 8, 256, 1536 if wide else 512)),
        # Each step also updates every item's row, which a larger batch spreads over more events.
        "batch_size": int(
            max(np.clip(n_events // 100, 256, 1024), n_items // 12, n_events // 2500)
        ),
        "learning_rate": 0.003 if wide else 0.005,
        # Small data has many steps' worth of time but must stay quick, and large data has seen
        # enough after a few passes.
        "epochs": int(
            np.clip(14e6 / n_events if wide or n_events > WIDE_EVENTS[0] else 1e6 / n_events, 3, 24)
        ),
    }


def _share_as_sets(histories: Histories) -> float:
    """How many histories to train on as one set, whose members all predict each other.

    That doubles what each event teaches, at the price of its order. So it suits data in which
    neighbouring events recur across users little more than any two events of one user do.
    """
    rng, size = np.random.default_rng(0), min(len(histories.events), ORDER_SAMPLE)
    row, items = histories.row[:size], histories.events.item[:size]

    def recurrences(groups: Ints) -> int:
        item = items[np.argsort(groups + rng.random(size))].astype(np.int64)
        pairs = (item[:-1] << 32 | item[1:])[(row[:-1] == row[1:]) & (item[:-1] != item[1:])]
        counts = np.unique(pairs, return_counts=True)[1]
        return int(counts @ (counts - 1)) + 1

    share = recurrences(row) / recurrences(histories.step[:size]) - 0.15
    return round(min(share, 0.5), 2) if share > 0.1 else 0.0
