"""Gives some of a list's places to new and little-known items that suit the user.

Every draw follows from a seed, so a reload gives the same list on any server.
"""

import hashlib
from collections.abc import Collection

import numpy as np

from deepcf.arrays import Bools, Floats, Ints
from deepcf.data.events import DAY
from deepcf.jit import kernel

CANDIDATES = 24  # at least, of the new items and again of the others
# An item is little known while it has had fewer people than the mean item, or than this.
FEW_PEOPLE = 10
# Of the softmax over the candidates' scores. At 1, each is drawn as often as it is likely to suit.
TEMPERATURE = 0.5
# New items start with equal chances, so those that people take up have earned more of them. A new
# item's chance grows as this power of one more than its people.
MOMENTUM = 2.0
EVEN_AT = 4  # so many new items get half of the places, and the old ones the other half


def seed_of(moment: int, *context: object) -> int:
    """It changes once a day."""
    text = repr((moment // DAY, *context)).encode()
    return int.from_bytes(hashlib.blake2b(text, digest_size=7).digest())


def places_for(share: float, k: int, taken: Collection[int], seed: int) -> list[int]:
    """On average that share of the k places. The first is the last to be given away."""
    count = int(share * k + _uniform(seed, -1))
    free = (place for place in range(k) if place not in taken)
    return sorted(free, key=lambda place: _uniform(seed, -2 - place) if place else 1)[:count]


@kernel
def candidates_for(
    eligible: Bools, catalogued: Bools, launched: Bools, people: Ints, seed: int, count: int
) -> Ints:
    """A sample of the new items, and one of the others that favours those with fewer people.

    Each item draws its own lot, so that a change to one item leaves the rest of the sample alone.
    """
    total = known = 0
    for key in range(len(eligible)):
        total += people[key]
        known += people[key] > 0
    limit = max(total / max(known, 1), FEW_PEOPLE)
    keys, lots = np.full((2, count), -1), np.full((2, count), np.inf)
    for key in range(len(eligible)):
        if eligible[key] and catalogued[key] and people[key] < limit:
            kind, at = int(launched[key]), count - 1
            lot = _uniform(seed, key) * (1.0 + people[key]) ** (-MOMENTUM if kind else 1.0)
            if lot < lots[kind, at]:
                while at and lot < lots[kind, at - 1]:
                    keys[kind, at], lots[kind, at] = keys[kind, at - 1], lots[kind, at - 1]
                    at -= 1
                keys[kind, at], lots[kind, at] = key, lot
    drawn = keys.ravel()
    return drawn[drawn >= 0]


@kernel
def drawn_order(keys: Ints, scores: Floats, launched: Bools, people: Ints, seed: int) -> Ints:
    """The places of the candidates, as drawn one by one from the softmax of their scores.

    A new item has had no chance to earn a score like an old one's, so each kind has a softmax of
    its own. One that the model cannot score is taken to be as good as its kind's best.
    """
    merits, is_new = np.empty(len(keys)), launched[keys]
    earned = MOMENTUM * np.log1p(people[keys]) * is_new
    for kind in (is_new, ~is_new):
        own = scores[kind].astype(np.float64) / TEMPERATURE
        if len(own):
            own -= 0.0 if np.isnan(own).all() else np.nanmax(own)
            own[np.isnan(own)] = 0
            own += earned[kind]
            merits[kind] = own - np.log(np.exp(own).sum())
    merits[is_new] += np.log(max(int(is_new.sum()), 1) / EVEN_AT)
    for at in range(len(keys)):
        merits[at] -= np.log(-np.log(_uniform(seed + 1, keys[at])))  # Gumbel noise
    return np.argsort(-merits)


@kernel
def _uniform(seed: int, key: int) -> float:
    """Between 0 and 1, by SplitMix64's mixing function."""
    mixed = np.uint64(seed) + np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(12)) + 0.5) / 2.0**52


def warm_up() -> None:
    """Has the kernels compiled, or read from disk."""
    flags, people = np.ones(2, dtype=bool), np.zeros(2, np.int32)
    keys = candidates_for(flags, flags, flags, people, 0, CANDIDATES)
    drawn_order(keys, np.zeros(2, np.float32), flags, people, len(places_for(1, 2, (), 0)))
