"""Plain statistics that the output layer weighs beside the embeddings.

There are four groups: of an item (its trend), of a user, of an item that the user has already
had (repeats), and of an item's neighbours among the user's items.
"""

import numpy as np
import torch
from torch import Tensor, nn

from deepcf.arrays import Floats, Ints
from deepcf.config import LiveConfig
from deepcf.data.events import DAY, EARLIEST_TIME, ROLE_WEIGHTS, SIGNED_WEIGHTS, Role
from deepcf.data.histories import Histories
from deepcf.data.popularity import DailyCounts
from deepcf.jit import compiled, log1p
from deepcf.models.layers.item_neighbours import FADED, Neighbours, column_of, plain_columns
from deepcf.models.live.batch_features import ITEM, OWN, RELATED, USER, Evidence

TREND_HALF_LIVES = (2.0, 7.0, 28.0)
# By step back: of the lasting neighbour signal, and of the two recent ones.
NEIGHBOUR_DECAYS = (0.97, 0.7)
# A neighbour score below this share of the best counts for little.
RELATED_FLOOR = 0.05
LONGEST_IDLE_DAYS = 365.0
# How a user's own events fade: by step, and by a half-life in days.
OWN_DECAY, OWN_HALF_LIFE = 0.8, 45.0
# Every own signal passes through log(1 + x), which makes 1 of this.
FLAG = np.e - 1


class Signals(nn.Module):
    item: Tensor  # [n_items, ITEM]
    clock: Tensor  # the newest moment trained on

    def __init__(self, config: LiveConfig, n_items: int) -> None:
        super().__init__()
        decays = (1.0, 1.0) if "recency" in config.without else NEIGHBOUR_DECAYS
        rates = [(-np.log(decay), 0) for decay in (*decays, OWN_DECAY)]
        self.rates = np.array([*rates, (0, np.log(2) / OWN_HALF_LIFE)], dtype=np.float32)
        self.together = Neighbours(n_items, config.neighbours)
        self.nearby = Neighbours(n_items, config.neighbours)
        self.register_buffer("item", torch.zeros(n_items, ITEM))
        self.register_buffer("clock", torch.tensor(0))

    def observe(self, histories: Histories) -> None:
        """Freezes the item signals and the clock at the end of these histories."""
        events, n_items = histories.events, len(self.item)
        counts = DailyCounts.of(histories)
        popularity = counts.popularity(n_items).clip(0) + 1
        trends = [counts.trend(n_items, days).clip(0) + 0.1 for days in TREND_HALF_LIVES]
        users = np.bincount(events.item[~histories.repeated], minlength=n_items)
        # Ages are shares of all events since, which an idle gap cannot stretch.
        first, last = np.full(n_items, 2**62), np.full(n_items, -(2**62))
        moments = np.where(events.timed, events.moment, EARLIEST_TIME)
        np.minimum.at(first, events.item, moments)
        np.maximum.at(last, events.item, moments)
        moments.sort()
        ages = [
            1 - np.searchsorted(moments, at, side="right") / len(moments) for at in (first, last)
        ]
        columns = [
            *(np.log(count / count.mean()) for count in (popularity, *trends)),
            *(np.log1p(100 * age) for age in ages),
            np.log((np.bincount(events.item, minlength=n_items) + 2) / (users + 2)),  # repeats
        ]
        self.item = torch.from_numpy(np.stack(columns, 1).astype(np.float32))
        self.clock = torch.tensor(moments[-1])

    def trending(self, count: int) -> Tensor:
        """The items that lead the trend at its middle speed."""
        return self.item[:, 2].topk(count).indices

    def gather(self, histories: Histories, *, hashed: bool) -> Evidence:
        """No history may be empty. If `hashed`, the work does not grow with the catalogue."""
        events, rows, columns = histories.events, len(histories), len(self.item)
        faded = histories.faded(self.rates)
        lasting, recent = faded[:2] * SIGNED_WEIGHTS.take(events.role)
        tables = plain_columns(rows)
        if hashed:
            sources = histories.total(abs(lasting) > FADED)
            most = (histories.lengths + 2 * sources * self.together.items.shape[1]).max()
            if (size := 1 << int(1.25 * most).bit_length()) < columns:
                tables, columns = np.full((rows, size), -1, dtype=np.int32), size
        related = np.zeros((RELATED, rows, columns), dtype=np.float32)
        self.together.spread(histories, lasting, related[0], tables)
        self.together.spread(histories, recent, related[1], tables)
        self.nearby.spread(histories, recent, related[2], tables)
        own_at = np.zeros((rows, columns), dtype=np.int32)
        own, user = _own_signals(
            histories.offsets,
            events.item,
            events.moment,
            events.role,
            events.value,
            histories.steps_back,
            histories.days_back,
            recent,
            faded[2:],
            int(self.clock),
            tables,
            own_at,
        )
        # Scaled over the whole catalogue, so that a score never depends on the other candidates.
        top = related.max(2, initial=1e-6)
        user[:, -RELATED:] = np.log(top.T + 1e-3)
        return Evidence(tables, related, 1 / (top * RELATED_FLOOR), own_at, own, user)


@compiled
def _own_signals(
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
    tables: Ints,
    own_at: Ints,
) -> tuple[Floats, Floats]:
    """The signals of each pair of user and item, and of each user. It fills `own_at`."""
    own, pairs = np.zeros((len(items) + 1, OWN), dtype=np.float32), 0
    user = np.zeros((len(own_at), USER), dtype=np.float32)
    for row in range(len(own_at)):
        first, end, earlier_pairs = offsets[row], offsets[row + 1], pairs
        idle = (clock - moments[end - 1]) / DAY if moments[end - 1] > EARLIEST_TIME else 0.0
        idle, steps = min(max(idle, 0.0), LONGEST_IDLE_DAYS), steps_back[first] + 1
        idled = np.exp2(idle / -OWN_HALF_LIFE)
        for at in range(first, end):
            role, column = roles[at], column_of(tables, row, items[at])
            if not own_at[row, column]:
                pairs += 1
                own_at[row, column] = pairs
                if tables.shape[1]:
                    tables[row, column] = items[at]
            user[row, 4] += steps_back[at] == 0
            user[row, 5] += recent[at] * (role == Role.BROWSED)
            if role == Role.STAND_IN:
                continue
            pair, days = np.uint32(own_at[row, column]), np.float32(days_back[at] + idle)
            weight = ROLE_WEIGHTS[role]
            own[pair, 0] = FLAG
            own[pair, 1] = FLAG * (role == Role.DISLIKED)
            own[pair, 2] += role == Role.CONSUMED
            own[pair, 3] += role == Role.BROWSED or role == Role.WEAK
            own[pair, 4] += weight * faded[0, at] * 4
            own[pair, 5] += weight * faded[1, at] * idled * 4
            own[pair, 6] += weight * 10 / (steps + 1)
            own[pair, 7] += min(values[at], 1e4) if values[at] > 0 else 0
            own[pair, 8] = steps_back[at]
            own[pair, 9] = days
        user[row, 0], user[row, 1], user[row, 2] = end - first, steps, idle
        user[row, 3] = (end - first) / (pairs - earlier_pairs) - 1
    for signals in (own.reshape(-1), user.reshape(-1)):
        for at in range(len(signals)):
            signals[at] = log1p(signals[at])
    return own, user
