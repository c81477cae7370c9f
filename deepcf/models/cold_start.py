"""Scores for cold-start items: those that a model was not trained on."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from deepcf.arrays import Bools, Floats, Ints, positions_in_runs
from deepcf.data.events import Role
from deepcf.data.histories import Histories
from deepcf.jit import kernel, log1p
from deepcf.models.base import Model


class ColdStartQuery(NamedTuple):
    base: Any
    had: Bools  # [rows, items]


class ColdStartModel(Model[ColdStartQuery]):
    """Each new item, numbered after the model's own, is scored from a few trained proxy items.

    Its score is the log of their mean likelihood, plus an offset. In a history, the first of them
    replaces it.
    """

    def __init__(self, base: Model[Any], proxy_items: Ints, offsets: Floats) -> None:
        """`proxy_items` is [new items, count] and `offsets` is [new items]."""
        super().__init__(base.config, base.n_items + len(proxy_items), base.n_users)
        self.base, self.score_all_is_exact, self.has_ann_index = base, False, base.has_ann_index
        self.proxy_items, self.offsets = proxy_items.astype(np.int64), offsets.astype(np.float32)

    def can_score(self, histories: Histories) -> Bools:
        return self.base.can_score(histories)

    def encode(self, histories: Histories) -> ColdStartQuery:
        events = histories.events
        had, any_new = _had(histories.offsets, events.item, self.n_items, self.base.n_items)
        if any_new:
            new = events.item >= self.base.n_items
            item, role = events.item.copy(), events.role.copy()
            item[new] = self.proxy_items[item[new] - self.base.n_items, 0]
            role[new & (events.weight > 0)] = Role.PROXY
            histories = replace(histories, events=replace(events, item=item, role=role))
            histories = histories.where(~new | (role == Role.PROXY))
        return ColdStartQuery(self.base.encode(histories), had)

    def predict(self, query: ColdStartQuery, candidates: Tensor) -> Tensor:
        chosen, width = candidates.numpy(), candidates.shape[1]
        rows, columns = (chosen >= self.base.n_items).nonzero()
        if not len(rows):
            return self.base.predict(query.base, candidates)
        # The proxies of each row's new items are scored after its own candidates.
        new, count = chosen[rows, columns] - self.base.n_items, self.proxy_items.shape[1]
        at = width + positions_in_runs(rows)[:, None] * count + np.arange(count)
        asked = np.zeros((len(chosen), at.max() + 1), dtype=np.int64)
        asked[:, :width] = chosen
        asked[rows, columns] = 0
        asked[rows[:, None], at] = sources = self.proxy_items[new]
        scores = self.base.predict(query.base, torch.from_numpy(asked)).numpy()
        had = query.had[rows[:, None], sources]
        scores[rows, columns] = _proxy_scores(scores[rows[:, None], at], had) + self.offsets[new]
        return torch.from_numpy(scores[:, :width].copy())

    def score_all(self, query: ColdStartQuery) -> Tensor:
        known = self.base.score_all(query.base).numpy()
        return torch.from_numpy(
            _with_cold_start_items(known, query.had, self.proxy_items, self.offsets)
        )

    def retrieve(self, query: ColdStartQuery, row: int, allowed: Bools, count: int) -> Ints:
        known = self.base.retrieve(query.base, row, allowed[: self.base.n_items], count)
        new = allowed[self.base.n_items :]
        if len(known) >= count:
            nearest = known.take(known.searchsorted(self.proxy_items), mode="clip")
            new = new & (nearest == self.proxy_items).any(1)
        return np.append(known, np.flatnonzero(new) + self.base.n_items)


@kernel
def _had(offsets: Ints, items: Ints, n_items: int, n_known: int) -> tuple[Bools, bool]:
    had, any_new = np.zeros((len(offsets) - 1, n_items), dtype=np.bool_), False
    for row in range(len(had)):
        for item in items[offsets[row] : offsets[row + 1]]:
            had[row, item] = True
            any_new |= item >= n_known
    return had, any_new


@kernel
def _proxy_scores(scores: Floats, had: Bools) -> Floats:
    """The log of the mean likelihood in each row of proxies.

    An item that the user has had scores as a repeat, so it is used only if all are such.
    """
    borrowed = np.empty(len(scores), dtype=np.float32)
    for row in range(len(scores)):
        all_had, best, total, count = True, np.float32(-np.inf), np.float32(0), 0
        for at in range(scores.shape[1]):
            all_had &= had[row, at]
        for at in range(scores.shape[1]):
            if all_had or not had[row, at]:
                best = max(best, scores[row, at])
        for at in range(scores.shape[1]):
            if all_had or not had[row, at]:
                total += np.exp(scores[row, at] - best)
                count += 1
        borrowed[row] = best + log1p(np.float32(total / count - 1))
    return borrowed


@kernel
def _with_cold_start_items(known: Floats, had: Bools, proxy_items: Ints, offsets: Floats) -> Floats:
    scores = np.empty(had.shape, dtype=np.float32)
    sources = np.empty(proxy_items.shape, np.float32)
    repeats = np.empty(proxy_items.shape, np.bool_)
    for row in range(len(known)):
        for item in range(known.shape[1]):
            scores[row, item] = known[row, item]
        for new in range(len(proxy_items)):
            for at, item in enumerate(proxy_items[new]):
                sources[new, at], repeats[new, at] = known[row, item], had[row, item]
        for new, score in enumerate(_proxy_scores(sources, repeats)):
            scores[row, known.shape[1] + new] = score + offsets[new]
    return scores
