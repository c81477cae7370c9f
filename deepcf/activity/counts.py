"""Each item's count of people, fading at every half-life."""

import numpy as np

from deepcf.activity.clock import elapsed
from deepcf.activity.tables import ALL_TIME, HALF_LIVES, ITEM, OLDER, WEIGHT, Tables
from deepcf.arrays import Floats, Ints
from deepcf.jit import kernel

RATES = 1 / np.array(list(HALF_LIVES.values()))
# After this many half-lives nothing is left, which also keeps denormal numbers away.
MAX_HALVINGS = 50.0
NEGLIGIBLE = 2**-MAX_HALVINGS


@kernel
def add_count(counts: Floats, item: int, halves: int, age: float) -> None:
    counts[item, ALL_TIME] += halves / 2
    for column, rate in enumerate(RATES):
        if age * rate < MAX_HALVINGS:
            counts[item, column] += halves / 2 * np.exp2(-age * rate)


@kernel
def recount(tables: Tables, used: int, clock: int) -> None:
    entries, latest, counts, days = tables.entries, tables.latest, tables.counts, tables.active_days
    counts[:] = 0
    for entry in range(1, used):
        item, halves = entries[entry, ITEM], entries[entry, WEIGHT]
        if halves:
            add_count(counts, item, halves, elapsed(days, latest[entry], clock))


@kernel
def fade(tables: Tables, before: int, clock: int) -> None:
    """Moves the counts forward in time. The entries that were ahead of the clock fade less."""
    entries, latest, counts, days = tables.entries, tables.latest, tables.counts, tables.active_days
    passed = elapsed(days, before, clock)
    left = np.exp2(-passed * RATES)
    for item, entry in enumerate(tables.newest[ITEM]):
        if not entry:
            continue
        for column in range(ALL_TIME):
            count = counts[item, column] * left[column]
            counts[item, column] = count if abs(count) > NEGLIGIBLE else 0.0
        while entry and latest[entry] > before:
            halves = entries[entry, WEIGHT]
            add_count(counts, item, -halves, passed)
            add_count(counts, item, halves, elapsed(days, latest[entry], clock))
            entry = entries[entry, OLDER + ITEM]


@kernel
def counts_since(tables: Tables, items: Ints, start: int) -> Floats:
    """The people of each of these items whose latest event came after `start`."""
    entries, latest, newest = tables.entries, tables.latest, tables.newest[ITEM]
    totals = np.zeros(len(items), dtype=np.float32)
    for at, item in enumerate(items):
        entry = newest[item]
        while entry and latest[entry] > start:
            totals[at] += entries[entry, WEIGHT] / 2
            entry = entries[entry, OLDER + ITEM]
    return totals
