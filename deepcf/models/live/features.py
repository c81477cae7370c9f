"""Plain statistics that the output layer weighs beside the embeddings.

Those of an item and of its neighbours are counted in training. Those of a user, and of an item
that the user has already had, come from the history. `live_features` has the rest.
"""

import numpy as np
import torch
from torch import Tensor, nn

from deepcf.activity.state import Activity
from deepcf.activity.tables import MINUTE
from deepcf.activity.view import LiveView
from deepcf.activity.window import Window
from deepcf.arrays import Floats, Ints
from deepcf.config import LiveConfig
from deepcf.data.events import DAY, EARLIEST_TIME, ROLE_WEIGHTS, SIGNED_WEIGHTS, Role
from deepcf.data.histories import Histories
from deepcf.jit import kernel, log1p
from deepcf.models.layers.item_neighbours import (
    MIN_STRENGTH,
    ItemNeighbours,
    column_of,
    dense_columns,
)
from deepcf.models.live.batch_features import BatchFeatures
from deepcf.models.live.feature_names import (
    N_ITEM,
    N_NEIGHBOUR,
    N_USER,
    N_USER_ITEM,
    Item,
    Live,
    Neighbour,
    User,
    UserItem,
)
from deepcf.models.live.live_features import pair_features

# The live counts whose values at the end of training are kept, to tell what has changed since.
KEPT_TRENDS = {
    Item.SHORT_TREND: Live["TREND_1_DAY"],
    Item.MEDIUM_TREND: Live["TREND_14_DAYS"],
    Item.LONG_TREND: Live["TREND_90_DAYS"],
}
# By step back: of the lasting neighbour signal, and of the two recent ones.
NEIGHBOUR_DECAYS = (0.97, 0.7)
# A neighbour score below this share of the best counts for little.
RELATED_FLOOR = 0.05
MAX_IDLE_DAYS = 365.0
# How a user's own events fade: by step, and by a half-life in days.
OWN_DECAY, OWN_HALF_LIFE = 0.8, 45.0
# Every own signal passes through log(1 + x), which makes 1 of this.
FLAG = np.e - 1


class FeatureExtractor(nn.Module):
    item: Tensor  # [n_items, N_ITEM]
    clock: Tensor  # the newest moment trained on

    def __init__(self, config: LiveConfig, n_items: int) -> None:
        super().__init__()
        decays = (1.0, 1.0) if "recency" in config.without else NEIGHBOUR_DECAYS
        rates = [(-np.log(decay), 0) for decay in (*decays, OWN_DECAY)]
        self.rates = np.array([*rates, (0, np.log(2) / OWN_HALF_LIFE)], dtype=np.float32)
        self.together = ItemNeighbours(n_items, config.neighbours)
        self.nearby = ItemNeighbours(n_items, config.neighbours)
        self.register_buffer("item", torch.zeros(n_items, N_ITEM))
        self.register_buffer("clock", torch.tensor(0))

    def fit(self, histories: Histories) -> None:
        """Freezes the item features and the clock at the end of these histories."""
        events, n_items = histories.events, len(self.item)
        activity = Activity.of(Window.of(events).select(events), np.zeros(n_items, dtype=bool))
        counts = activity.tables.counts[:n_items].clip(0)
        scores = {name: counts[:, column] + 0.5 for name, column in KEPT_TRENDS.items()}
        scores[Item.POPULARITY] = histories.popularity(n_items) + 1
        columns = {name: np.log(score / score.mean()) for name, score in scores.items()}
        users = np.bincount(events.item[~histories.repeated], minlength=n_items)
        # Ages are shares of all events since, which an idle gap cannot stretch.
        first, last = np.full(n_items, 2**62), np.full(n_items, -(2**62))
        moments = np.where(events.timed, events.moment, EARLIEST_TIME)
        np.minimum.at(first, events.item, moments)
        np.maximum.at(last, events.item, moments)
        moments.sort()
        for name, at in {Item.AGE: first, Item.IDLE: last}.items():
            age = 1 - np.searchsorted(moments, at, side="right") / len(moments)
            columns[name] = np.log1p(100 * age)
        n_events = np.bincount(events.item, minlength=n_items)
        columns[Item.REPEAT_RATE] = np.log((n_events + 2) / (users + 2))
        stacked = np.stack([columns[name] for name in Item], 1)
        self.item = torch.from_numpy(stacked.astype(np.float32))
        self.clock = torch.tensor(min(moments[-1], activity.clock))

    def transform(self, histories: Histories, live: LiveView, *, hashed: bool) -> BatchFeatures:
        """No history may be empty. If `hashed`, the work does not grow with the catalogue."""
        events, rows, columns = histories.events, len(histories), len(live)
        faded = histories.decay_weights(self.rates)
        lasting, recent = faded[:2] * SIGNED_WEIGHTS.take(events.role)
        tables = dense_columns(rows)
        if hashed:
            sources = histories.total(abs(lasting) > MIN_STRENGTH)
            most = (histories.lengths + 2 * sources * self.together.items.shape[1]).max()
            if (size := 1 << int(1.25 * most).bit_length()) < columns:
                tables, columns = np.full((rows, size), -1, dtype=np.int32), size
        related = np.zeros((N_NEIGHBOUR, rows, columns), dtype=np.float32)
        self.together.accumulate(
            histories, lasting, related[Neighbour.LASTING_COOCCURRENCE], tables
        )
        self.together.accumulate(histories, recent, related[Neighbour.RECENT_COOCCURRENCE], tables)
        self.nearby.accumulate(histories, recent, related[Neighbour.TRANSITION], tables)
        user_item_rows = np.zeros((rows, columns), dtype=np.int32)
        own, user = _history_features(
            histories.offsets,
            events.item,
            events.moment,
            events.role,
            events.value,
            histories.steps_back,
            histories.days_back,
            recent,
            faded[2:],
            max(int(self.clock), live.activity.clock),
            len(self.item),
            tables,
            user_item_rows,
        )
        # Scaled over the whole catalogue, so that a score never depends on the other candidates.
        top = related.max(2, initial=1e-6)
        user[:, -N_NEIGHBOUR:] = np.log(top.T + 1e-3)
        pairs, scale = pair_features(live, histories, user), 1 / (top * RELATED_FLOOR)
        return BatchFeatures(tables, related, scale, user_item_rows, own, pairs, user)


@kernel
def _history_features(
    offsets: Ints,
    items: Ints,
    moments: Ints,
    roles: Ints,
    values: Floats,
    steps_back: Floats,
    days_back: Floats,
    recent: Floats,
    faded: Floats,  # [2, events], by step and by day
    clock: int,
    n_trained: int,
    tables: Ints,
    user_item_rows: Ints,
) -> tuple[Floats, Floats]:
    """The features of each pair of user and item, and of each user. It fills `user_item_rows`."""
    own, pairs = np.zeros((len(items) + 1, N_USER_ITEM), dtype=np.float32), 0
    user = np.zeros((len(user_item_rows), N_USER), dtype=np.float32)
    for row in range(len(user_item_rows)):
        first, end, earlier_pairs = offsets[row], offsets[row + 1], pairs
        idle = (clock - moments[end - 1]) / DAY if moments[end - 1] > EARLIEST_TIME else 0.0
        idle, steps = min(max(idle, 0.0), MAX_IDLE_DAYS), steps_back[first] + 1
        idled = np.exp2(idle / -OWN_HALF_LIFE)
        for at in range(first, end):
            role, column = roles[at], column_of(tables, row, items[at])
            if not user_item_rows[row, column]:
                pairs += 1
                user_item_rows[row, column] = pairs
                if tables.shape[1]:
                    tables[row, column] = items[at]
            user[row, User.LAST_STEP_SIZE.value] += steps_back[at] == 0
            user[row, User.BROWSING.value] += recent[at] * (role == Role.BROWSED)
            user[row, User.UNTRAINED_SHARE.value] += abs(recent[at]) * (items[at] >= n_trained)
            pair = own[np.uint32(user_item_rows[row, column])]
            weight = ROLE_WEIGHTS[role]
            pair[UserItem.HAD.value] = FLAG
            pair[UserItem.DISLIKED.value] = FLAG * (role == Role.DISLIKED)
            pair[UserItem.CONSUMED.value] += role == Role.CONSUMED
            pair[UserItem.BROWSED.value] += role == Role.BROWSED or role == Role.WEAK
            pair[UserItem.DECAYED_BY_STEP.value] += weight * faded[0, at] * 4
            pair[UserItem.DECAYED_BY_DAY.value] += weight * faded[1, at] * idled * 4
            pair[UserItem.FREQUENCY.value] += weight * 10 / (steps + 1)
            pair[UserItem.QUANTITY.value] += min(values[at], 1e4) if values[at] > 0 else 0
            pair[UserItem.STEPS_AGO.value] = steps_back[at]
            pair[UserItem.DAYS_AGO.value] = np.float32(days_back[at] + idle)
        user[row, User.EVENTS.value], user[row, User.STEPS.value] = end - first, steps
        user[row, User.IDLE_DAYS.value] = idle
        user[row, User.IDLE_MINUTES.value] = idle * (DAY / MINUTE)
        user[row, User.REPEAT_RATE.value] = (end - first) / (pairs - earlier_pairs) - 1
    for signals in (own.reshape(-1), user.reshape(-1)):
        for at in range(len(signals)):
            signals[at] = log1p(signals[at])
    return own, user
