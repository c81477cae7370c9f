"""The sizes, dropout and length of training of `deepcf-a-live`, from the shape of the data."""

import math
from typing import Any

import numpy as np

from deepcf.arrays import Ints
from deepcf.config import Pool
from deepcf.data.histories import Histories

STEP_DECAYS = (1e-9, 0.6, 0.9, 0.99)
HALF_LIFE_DAYS = 30.0
# Smaller data must train in seconds, and larger data within its memory. In between, and given
# this many seconds for each event, there is room for more negatives and a wider network.
SMALL, LARGE, LARGE_CONFIG_SECONDS = 120_000, 4_000_000, 2e-4
# Events for each item, from which a wider and then a deeper encoder does better.
WIDE_DENSITY, DEEP_DENSITY = 40, 150
# Events to pass over in the first round at most: for small data, a wide encoder, and the rest.
SMALL_WORK, WIDE_WORK, WORK = 1_000_000, 9_000_000, 14_000_000
# Short histories can afford more neighbours for each event, if the table stays small.
SHORT_HISTORY, MANY_ITEMS = 30, 50_000
MAX_NEIGHBOURS = 30_000_000
ORDER_SAMPLE = 1_000_000


def live_settings(
    histories: Histories, n_items: int, seconds: float, *, recency: bool
) -> dict[str, Any]:
    """`seconds` is the time allowed, which may be infinite."""
    n_events = len(histories.events)
    density = n_events / n_items
    large_config = SMALL <= n_events <= LARGE and seconds > LARGE_CONFIG_SECONDS * n_events
    wide = large_config and density > WIDE_DENSITY
    ordered = recency and histories.step[-1] + 1 > 1.05 * len(histories)
    pools = [Pool(per_step=-math.log(decay)) for decay in STEP_DECAYS] if ordered else [Pool()]
    if ordered and histories.gap_days.any():
        pools.append(Pool(per_day=math.log(2) / HALF_LIFE_DAYS))
    work = SMALL_WORK if n_events < SMALL else WIDE_WORK if wide else WORK
    return {
        "gmf_size": 128 if wide else 64,
        "gated_layers": ((192, 192) if density > DEEP_DENSITY else (128,)) if wide else (64,),
        "pools": pools,
        "as_sets": _share_as_sets(histories) if ordered else float(not recency),
        "dropout": round(np.clip(0.85 - 0.125 * math.log(density), 0.1, 0.55) + 0.03 * wide, 2),
        "negatives": int(np.clip(n_items // 8, 256, 1536 if large_config else 512)),
        # Each step also updates every item's row, which a larger batch spreads over more events.
        "batch_size": int(
            max(np.clip(n_events // 100, 256, 1024), n_items // 12, n_events // 2500)
        ),
        "neighbours": 300
        if large_config and n_events < SHORT_HISTORY * len(histories) and n_items < MANY_ITEMS
        else int(np.clip(MAX_NEIGHBOURS // n_items, 30, 100)),
        "learning_rate": 0.006 if wide else 0.005,
        "epochs": int(np.clip(work / n_events, 3, 24)),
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

    share = 1.5 * recurrences(row) / recurrences(histories.step[:size]) - 0.2
    return round(min(share, 0.75), 2) if share > 0.1 else 0.0
