"""A model extended to items that it was not trained on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from deepcf.arrays import Bools, Floats, Ints
from deepcf.events import Role
from deepcf.histories import Histories
from deepcf.models.base import Model


@dataclass(frozen=True)
class ExtendedQuery:
    base: Any
    had: Tensor  # [rows, known items]


class Extended(Model[ExtendedQuery]):
    """Each new item, numbered after the model's own, borrows from a few known items.

    Its score is the log of their mean likelihood, plus an offset. In a history, the first of them
    stands in for it.
    """

    def __init__(self, base: Model[Any], stand_ins: Ints, offsets: Floats) -> None:
        """`stand_ins` is [new items, count] and `offsets` is [new items]."""
        super().__init__(base.config, base.n_items + len(stand_ins), base.n_users)
        self.base, self.survey_is_exact, self.nominates = base, False, base.nominates
        self.stand_ins = torch.from_numpy(stand_ins).long()
        self.offsets = torch.from_numpy(offsets).float()

    def knows(self, histories: Histories) -> Bools:
        return self.base.knows(histories)

    def encode(self, histories: Histories) -> ExtendedQuery:
        events = histories.events
        new = events.item >= self.base.n_items
        had = np.zeros((len(histories), self.base.n_items), dtype=bool)
        had[histories.row[~new], events.item[~new]] = True
        if new.any():
            item, role = events.item.copy(), events.role.copy()
            item[new] = self.stand_ins[:, 0].numpy()[item[new] - self.base.n_items]
            role[new & (events.weight > 0)] = Role.STAND_IN
            histories = replace(histories, events=replace(events, item=item, role=role))
            histories = histories.where(~new | (role == Role.STAND_IN))
        return ExtendedQuery(self.base.encode(histories), torch.from_numpy(had))

    def predict(self, query: ExtendedQuery, candidates: Tensor) -> Tensor:
        new = candidates - self.base.n_items
        scores = self.base.predict(query.base, candidates.masked_fill(new >= 0, 0))
        if width := int((new >= 0).sum(1).max()):
            new, columns = new.topk(width)
            sources = self.stand_ins[new.clamp(min=0)].flatten(1)
            borrowed = self._borrowed(
                self.base.predict(query.base, sources), query.had.gather(1, sources)
            )
            borrowed += self.offsets[new.clamp(min=0)]
            scores.scatter_(1, columns, borrowed.where(new >= 0, scores.gather(1, columns)))
        return scores

    def survey(self, query: ExtendedQuery) -> Tensor:
        known, sources = self.base.survey(query.base), self.stand_ins.ravel()
        return torch.cat(
            [known, self._borrowed(known[:, sources], query.had[:, sources]) + self.offsets], 1
        )

    def nominate(self, query: ExtendedQuery, allowed: Bools, count: int) -> Ints:
        known = self.base.nominate(query.base, allowed[: self.base.n_items], count)
        new = allowed[self.base.n_items :]
        if len(known) >= count:
            new = new & np.isin(self.stand_ins.numpy(), known).any(1)
        return np.append(known, np.flatnonzero(new) + self.base.n_items)

    def _borrowed(self, scores: Tensor, had: Tensor) -> Tensor:
        """An item that the user has had scores as a repeat, so it is used only if all are such."""
        shape = (len(scores), -1, self.stand_ins.shape[1])
        left_out = had.view(shape) & ~had.view(shape).all(-1, keepdim=True)
        total = scores.view(shape).masked_fill(left_out, -torch.inf).logsumexp(-1)
        return total - (~left_out).sum(-1).log()
