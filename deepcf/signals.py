"""Plain statistics that the output layer weighs beside the embeddings.

There are four groups: of an item (its trend), of a user, of an item that the user has already
had (repeats), and of an item's neighbours among the user's items.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from deepcf.arrays import Floats, Ints, run_starts
from deepcf.config import LiveConfig
from deepcf.events import DAY, EARLIEST_TIME, Role
from deepcf.histories import Histories
from deepcf.neighbours import Neighbours
from deepcf.trend import DailyCounts

RELATED, ITEM, OWN, USER = 3, 7, 10, 9
TREND_HALF_LIVES = (2.0, 7.0, 28.0)
# Strength of an event of each role as a source of neighbours.
STRENGTHS = np.array([1.0, 0.5, 0.0, -0.5, 1.0], dtype=np.float32)
# By step back: of the lasting neighbour signal, and of the two recent ones.
NEIGHBOUR_DECAYS = (0.97, 0.7)
# A neighbour score below this share of the best counts for little.
RELATED_FLOOR = 0.05
LONGEST_IDLE_DAYS = 365.0


@dataclass(frozen=True)
class Evidence:
    """The signals of one batch of histories."""

    related: Tensor  # [rows, RELATED, n_items]
    user: Tensor  # [rows, USER]
    own_cells: Tensor  # [pairs], sorted: row * n_items + item
    own: Tensor  # [pairs, OWN]

    def own_at(self, candidates: Tensor) -> Tensor:
        """[rows, candidates, OWN], zero for an item that the user never had."""
        rows, _, n_items = self.related.shape
        cells = candidates + torch.arange(rows)[:, None] * n_items
        slot = torch.searchsorted(self.own_cells, cells).clamp_(max=len(self.own_cells) - 1)
        return self.own[slot].mul_((self.own_cells[slot] == cells).unsqueeze(-1))


class Signals(nn.Module):
    item: Tensor  # [n_items, ITEM]
    clock: Tensor  # the newest moment trained on

    def __init__(self, config: LiveConfig, n_items: int) -> None:
        super().__init__()
        self.decays = (1.0, 1.0) if "recency" in config.without else NEIGHBOUR_DECAYS
        self.together = Neighbours(n_items, config.neighbours)
        self.nearby = Neighbours(n_items, config.neighbours)
        self.register_buffer("item", torch.zeros(n_items, ITEM))
        self.register_buffer("clock", torch.tensor(0))

    def observe(self, histories: Histories) -> None:
        """Freezes the item signals and the clock at the end of these histories."""
        events, n_items = histories.events, len(self.item)
        counts = DailyCounts.of(events)
        popularity = counts.popularity(n_items) + 1
        trends = [counts.trend(n_items, half_life) + 0.1 for half_life in TREND_HALF_LIVES]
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

    def forward(self, histories: Histories) -> Evidence:
        """No history may be empty."""
        events, n_items = histories.events, len(self.item)
        strength = STRENGTHS[events.role]
        lasting, recent = (strength * decay**histories.steps_back for decay in self.decays)
        related = torch.stack(
            [
                self.together.spread(histories, lasting),
                self.together.spread(histories, recent),
                self.nearby.spread(histories, recent),
            ],
            1,
        )
        # Scaled over the whole catalogue, so that a score never depends on the other candidates.
        top = related.amax(-1, keepdim=True).clamp_(min=1e-6)
        related.div_(top * RELATED_FLOOR).clamp_(min=-0.5).log1p_()

        newest = events.moment[histories.offsets[1:] - 1]
        idle = np.where(newest > EARLIEST_TIME, (int(self.clock) - newest) / DAY, 0)
        idle = idle.clip(0, LONGEST_IDLE_DAYS).astype(np.float32)
        steps = histories.steps_back[histories.offsets[:-1]] + 1
        cells, own = _own_signals(histories, n_items, idle, steps)
        distinct = np.bincount(cells // n_items, minlength=len(histories))
        user = np.stack(
            [
                histories.lengths,
                steps,
                idle,
                histories.lengths / distinct - 1,
                histories.total(histories.steps_back == 0),
                histories.total(np.where(events.role == Role.BROWSED, recent, 0)),
            ],
            1,
            dtype=np.float32,
        )
        return Evidence(
            related,
            torch.cat([torch.from_numpy(np.log1p(user)), top[..., 0].add_(1e-3).log_()], 1),
            torch.from_numpy(cells),
            torch.from_numpy(own),
        )


def _own_signals(
    histories: Histories, n_items: int, idle: Floats, steps: Floats
) -> tuple[Ints, Floats]:
    events = histories.events
    cells = histories.cells(n_items)
    real = events.role != Role.STAND_IN
    order = np.lexsort((real, cells))
    starts = np.flatnonzero(run_starts(cells[order]))
    latest = order[np.append(starts[1:], len(order)) - 1]
    days = histories.days_back + idle[histories.row]
    weight = events.weight * real
    summed = np.stack(
        [
            events.role == Role.CONSUMED,
            events.role == Role.BROWSED,
            weight * 0.8**histories.steps_back * 4,
            weight * np.exp2(days / -45) * 4,
            weight * 10 / (steps[histories.row] + 1),
            np.nan_to_num(events.value).clip(0, 1e4),
        ],
        1,
        dtype=np.float32,
    )
    last = np.stack([histories.steps_back[latest], days[latest]], 1)
    sizes = np.log1p(np.concatenate([np.add.reduceat(summed[order], starts), last], 1))
    flags = np.stack([np.ones(len(latest), dtype=bool), events.role[latest] == Role.DISLIKED], 1)
    return cells[latest], np.concatenate([flags, sizes], 1, dtype=np.float32) * real[latest, None]
