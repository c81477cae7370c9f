"""Who is likeliest to want an item: those who have lately had most of what leads to it."""

import numpy as np

from deepcf.activity.clock import elapsed
from deepcf.activity.orders import Orders
from deepcf.activity.state import Activity
from deepcf.activity.tables import ITEM, USER, WEIGHT, Tables
from deepcf.arrays import Bools, Floats, Ints
from deepcf.config import Seen
from deepcf.content.descriptions import Content
from deepcf.content.index import search
from deepcf.data.events import DAY
from deepcf.jit import kernel

# Events fade by a half-life of half the days in the live state, up to this, and only so far.
MAX_HALF_LIFE_DAYS, MAX_HALVINGS = 180, 4.0
# With this many people, an item's own evidence counts as much as its text's.
ENOUGH_PEOPLE, POSTINGS_READ = 3, 100_000
OWN_WEIGHT = 6.0  # of the user's own event on the item
ANY_ITEM = 0.002  # so that, with nothing else to go by, the most active come first
# Past buyers are in the audience by default if this share of the item's orders are repeats. An
# item with few orders takes the shop's share, which counts as so many orders.
REPEAT_SHARE, PRIOR_ORDERS = 0.1, 5
CONSUMED = 2  # an entry's weight


def audience_scores(
    activity: Activity, orders: Orders, content: Content, item: int, seen: Seen | None
) -> Floats:
    """By user key. Zero for anyone who is not in the audience."""
    tables, key = activity.tables, np.array([item], np.int32)
    content.grow(len(activity))
    own = np.zeros(len(tables.people), dtype=bool)
    own[np.append(content.variants_of(key), key)] = True
    weights, refused = _own_weights(tables, own)
    refused &= weights == 0
    both, everyone, shop_buyers = _overlaps(tables, weights)
    leads = both / (everyone + 1)  # how likely the people of each item are to have this one
    leads[own] = leads[content.fees] = 0

    alike, cosines = search(content.text, key, np.ones(1, np.float32), POSTINGS_READ)
    by_text = np.zeros_like(leads)
    by_text[alike] = np.where(own[alike], 0, cosines)
    trust = (people := np.count_nonzero(weights)) / (people + ENOUGH_PEOPLE)
    affinity = trust * _peaking(leads) ** 2 + (1 - trust) * _peaking(by_text) ** 2 + ANY_ITEM
    half_life = np.clip(tables.active_days[-1] / 2, 1, MAX_HALF_LIFE_DAYS) * DAY
    scores, lift = _scores(tables, activity.clock, half_life, affinity, own)
    scores *= 1 + OWN_WEIGHT * lift

    bought = weights == CONSUMED
    if seen is None:
        lines = orders.tables.people
        shop = 1 - shop_buyers / max(int(lines.sum()), shop_buyers, 1)
        of_item = lines[own[: len(lines)].nonzero()].sum()
        repeats = (of_item - bought.sum() + PRIOR_ORDERS * shop) / (of_item + PRIOR_ORDERS)
        seen = "include" if repeats >= REPEAT_SHARE else "exclude"
    scores[refused if seen == "include" else refused | (bought == (seen == "exclude"))] = 0
    return scores


def _peaking(values: Floats) -> Floats:
    """Scaled so that the greatest is 1."""
    return np.asarray(values / values.max(initial=1e-12))


@kernel
def _own_weights(tables: Tables, own: Bools) -> tuple[Ints, Bools]:
    """Each person's strongest entry on the item, and whether they dislike or have returned it."""
    entries, users = tables.entries, len(tables.newest[USER])
    weights, refused = np.zeros(users, np.int32), np.zeros(users, np.bool_)
    for entry in range(1, len(entries)):
        user, weight = entries[entry, USER], entries[entry, WEIGHT]
        if user >= 0 and (weight or tables.reversed_[entry]) and own[entries[entry, ITEM]]:
            weights[user] = max(weights[user], weight)
            refused[user] |= weight <= 0
    return weights, refused


@kernel
def _overlaps(tables: Tables, own_weights: Ints) -> tuple[Floats, Floats, int]:
    """Each item's people who have the item too, all its people, and the consumed entries.

    A person counts for less the more items they have.
    """
    entries, sizes, consumed = tables.entries, np.zeros(len(own_weights), np.float32), 0
    for entry in range(1, len(entries)):
        if entries[entry, WEIGHT] > 0:
            sizes[entries[entry, USER]] += 1
            consumed += entries[entry, WEIGHT] == CONSUMED
    both, everyone = np.zeros(len(tables.people)), np.zeros(len(tables.people))
    for entry in range(1, len(entries)):
        if entries[entry, WEIGHT] > 0:
            user, item = entries[entry, USER], entries[entry, ITEM]
            everyone[item] += 1 / (sizes[user] + 1)
            both[item] += own_weights[user] / CONSUMED / (sizes[user] + 1)
    return both, everyone, consumed


@kernel
def _scores(
    tables: Tables, clock: int, half_life: float, affinity: Floats, own: Bools
) -> tuple[Floats, Floats]:
    """Each person's faded sum of affinities, and their faded entry on the item itself."""
    entries, latest, days = tables.entries, tables.latest, tables.active_days
    scores, lift = np.zeros(len(tables.newest[USER])), np.zeros(len(tables.newest[USER]))
    for entry in range(1, len(entries)):
        if entries[entry, WEIGHT] > 0:
            user, item = entries[entry, USER], entries[entry, ITEM]
            halvings = min(elapsed(days, latest[entry], clock) / half_life, MAX_HALVINGS)
            weight = entries[entry, WEIGHT] / CONSUMED * np.exp2(np.float32(-halvings))
            scores[user] += weight * (0.5 if own[item] else affinity[item])
            lift[user] = max(lift[user], weight * own[item])
    return scores, lift
