"""What the latest people of the user's items had next to those, and what they have had lately.

Nothing is stored for a pair. It is read from the lists when asked, so it is always exact, and the
work does not grow with the number of events.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from deepcf.activity.clock import elapsed
from deepcf.activity.tables import HOUR, ITEM, NEWER, OLDER, USER, WEIGHT, Tables
from deepcf.arrays import Bools, Floats, Ints
from deepcf.data.events import DAY, EARLIEST_TIME, ROLE_WEIGHTS
from deepcf.jit import kernel, prefetch
from deepcf.topk import top_k_indices

# Next to the user's last step, or to their recent items: a count of people that fades with time,
# or a share of the source item's latest people. Peers are the people who share most of those items.
Pair = IntEnum(
    "Pair",
    "LAST_HOUR LAST_QUARTER LAST_SHARE RECENT_HOUR RECENT_DAYS RECENT_QUARTER RECENT_SHARE "
    "LASTING_SHARE PEER_HOUR PEER_DAYS PEER_MONTH CLOSE_PEER",
    start=0,
)
N_PAIR, FIRST_PEER = len(Pair), int(Pair.PEER_HOUR)
DAYS, MONTH, QUARTER = 3 * DAY, 30 * DAY, 90 * DAY
# How many of its latest people are read for each of the user's latest items.
PEOPLE_READ = np.array([96, 48, 32, 24, 24, 16, 16, 16, 12, 12, 12, 12])
STEP_DECAY, PEER_DECAY = 0.7, 0.85
# How many items are read on each side. One counts by 1 / distance, times the weight of its side.
REACH, AFTER, SAME_STEP, BEFORE = 5, 1.0, 0.5, 0.3
PRIOR_PEOPLE = 5  # added to those of whom a share is taken
# The peers that are read, their items, and the people of an item whose sharing counts half.
PEERS, PEER_ITEMS, COMMON = 48, 10, 60
MAX_PEOPLE = int(PEOPLE_READ.sum())
MAX_FOUND = MAX_PEOPLE * 2 * REACH + PEERS * PEER_ITEMS


class Pairs(NamedTuple):
    """For each row of a batch, some items and their counts."""

    offsets: Ints  # [rows + 1]
    items: Ints
    counts: Floats  # [items, N_PAIR]


@kernel
def find_pairs(
    tables: Tables,
    clock: int,
    users: Ints,
    offsets: Ints,
    sources: Ints,
    roles: Ints,
    steps_back: Floats,
    timed_only: Bools,
) -> tuple[Ints, Ints, Floats]:
    """The fields of `Pairs`, for histories of item keys. The user's own entries do not count.

    `timed_only` marks the sources whose untimed entries are passed over.
    """
    most = len(users) * min(MAX_FOUND, len(tables.people))
    found = Pairs(
        np.zeros(len(users) + 1, dtype=np.int64),
        np.empty(most, dtype=np.int32),
        np.empty((most, N_PAIR), dtype=np.float32),
    )
    for row, user in enumerate(users):
        span, start = slice(offsets[row], offsets[row + 1]), found.offsets[row]
        history = sources[span], roles[span], steps_back[span], timed_only[span]
        size, peers, likeness = _add_neighbours(tables, clock, user, history, found, start)
        found.offsets[row + 1] = size = _add_peers(tables, clock, peers, likeness, found, size)
        for item in found.items[start:size]:
            tables.cursors[ITEM][item] = 0
    size = found.offsets[-1]
    return found.offsets, found.items[:size], found.counts[:size]


@kernel
def _add_neighbours(
    tables: Tables,
    clock: int,
    user: int,
    history: tuple[Ints, Ints, Floats, Bools],
    found: Pairs,
    size: int,
) -> tuple[int, Ints, Floats]:
    """Gives the new size of `found`, the people who were read, and how like the user each is."""
    entries, latest, days = tables.entries, tables.latest, tables.active_days
    (met, places), (_, items, counts) = tables.cursors, found
    sources, roles, steps_back, timed_only = history
    peers, likeness = np.empty(MAX_PEOPLE, np.int32), np.zeros(MAX_PEOPLE, np.float32)
    gain, n_peers, read = np.empty(FIRST_PEER, np.float32), 0, 0
    for event in range(len(sources) - 1, -1, -1):
        source, weight, back = sources[event], ROLE_WEIGHTS[roles[event]], steps_back[event]
        if read == len(PEOPLE_READ):
            break
        if not weight:
            continue
        entry, limit, people = tables.newest[ITEM][source], PEOPLE_READ[read], tables.people[source]
        last, recent, read = weight * (back == 0), weight * STEP_DECAY**back, read + 1
        share = 1 / (min(people, limit) + PRIOR_PEOPLE)
        alike = weight * PEER_DECAY**back * (1 + 3 * people / COMMON) ** -0.5
        for _ in range(limit):
            if not entry or (timed_only[event] and latest[entry] <= EARLIEST_TIME):
                break
            person, moment = entries[entry, USER], latest[entry]
            prefetch(entries, entries[entry, OLDER + ITEM])
            prefetch(latest, entries[entry, OLDER + ITEM])
            if entries[entry, WEIGHT] > 0 and person != user:
                if not met[person]:
                    peers[n_peers], met[person], n_peers = person, n_peers + 1, n_peers + 1
                likeness[met[person] - 1] += alike
                age = elapsed(days, moment, clock)
                hour, quarter = _left(age, HOUR), _left(age, QUARTER)
                gain[0], gain[1], gain[2] = last * hour, last * quarter, last * share
                gain[3], gain[4], gain[5] = (
                    recent * hour,
                    recent * _left(age, DAYS),
                    recent * quarter,
                )
                gain[6], gain[7] = recent * share, weight * share
                for link, side in ((NEWER + USER, AFTER), (OLDER + USER, BEFORE)):
                    other = np.uint32(entry)
                    for distance in range(1, REACH + 1):
                        other = np.uint32(entries[other, link])
                        if not other:
                            break
                        item = np.uint32(entries[other, ITEM])
                        if not places[item]:
                            items[size], places[item], size = item, size + 1, size + 1
                            for kind in range(N_PAIR):
                                counts[size - 1, kind] = 0
                        near = SAME_STEP if latest[other] == moment else side / distance
                        amount = np.float32(near * max(entries[other, WEIGHT], 0) / 2)
                        place = np.uint32(places[item] - 1)
                        for kind in range(FIRST_PEER):
                            counts[place, kind] += amount * gain[kind]
            entry = entries[entry, OLDER + ITEM]
    for person in peers[:n_peers]:
        met[person] = 0
    return size, peers[:n_peers], likeness[:n_peers]


@kernel
def _add_peers(
    tables: Tables, clock: int, peers: Ints, likeness: Floats, found: Pairs, size: int
) -> int:
    entries, latest, days = tables.entries, tables.latest, tables.active_days
    places, (_, items, counts) = tables.cursors[ITEM], found
    everyone = np.ones(len(peers), dtype=np.bool_)
    for peer in top_k_indices(likeness, np.zeros(0, np.int32), everyone, PEERS):
        entry, weight = tables.newest[USER][peers[peer]], likeness[peer] ** 2
        for _ in range(PEER_ITEMS):
            if not entry:
                break
            item, age = entries[entry, ITEM], elapsed(days, latest[entry], clock)
            if not places[item]:
                items[size], places[item], size = item, size + 1, size + 1
                for kind in range(N_PAIR):
                    counts[size - 1, kind] = 0
            place, amount = places[item] - 1, weight * max(entries[entry, WEIGHT], 0) / 2
            counts[place, Pair.PEER_HOUR.value] += amount * _left(age, HOUR)
            counts[place, Pair.PEER_DAYS.value] += amount * _left(age, DAYS)
            counts[place, Pair.PEER_MONTH.value] += amount * _left(age, MONTH)
            counts[place, Pair.CLOSE_PEER.value] += amount * weight
            entry = entries[entry, OLDER + USER]
    return size


@kernel
def _left(age: float, half_life: int) -> float:
    """A half at `half_life`. It has a longer tail than an exponential, and costs less."""
    halves = age / half_life
    return 2 / (2 + halves + halves * halves)
