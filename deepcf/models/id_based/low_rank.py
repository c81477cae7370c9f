"""Estimates a user's scores of all items from their scores of a few.

A network's matrix of scores is close to one of low rank. The estimate only picks candidates, which
are then scored in full.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

RANK, ANCHORS = 48, 96
# It is fitted on some users' scores and checked on others': each of their best items
# must be estimated to lie well inside the candidates, with and without a filter.
FITTED_USERS, CHECKED_USERS = 192, 64
BEST, WITHIN, FILTER_STEP = 10, 30, 7


@dataclass(frozen=True)
class LowRankApproximation:
    anchors: Tensor  # [ANCHORS], items
    fit: Tensor  # [ANCHORS, RANK]
    basis: Tensor  # [RANK, n_items]

    @classmethod
    def of(cls, scores: Tensor) -> Self | None:
        """From the scores of FITTED_USERS and then CHECKED_USERS. None if it fails the check."""
        fitted, checked = scores[:FITTED_USERS].double(), scores[FITTED_USERS:]
        if not scores.isfinite().all():
            return None
        directions = torch.linalg.eigh(fitted @ fitted.T).eigenvectors[:, -ANCHORS:].flip(1)
        wide = torch.nn.functional.normalize(directions.T @ fitted)
        # Pivoting picks the items that say most about the others.
        swaps = torch.linalg.lu_factor_ex(wide.T).pivots.tolist()
        order = list(range(scores.shape[1]))
        for at, other in enumerate(swaps):
            order[at], order[other - 1] = order[other - 1], order[at]
        anchors, basis = torch.tensor(order[:ANCHORS]), wide[:RANK]
        low_rank = cls(anchors, torch.linalg.pinv(basis[:, anchors]).float(), basis.float())
        estimates = low_rank.estimate(checked[:, anchors])
        for step in (1, FILTER_STEP):
            theirs = estimates[:, ::step].gather(1, checked[:, ::step].topk(BEST).indices)
            if (theirs < estimates[:, ::step].topk(WITHIN).values[:, -1:]).any():
                return None
        return low_rank

    def estimate(self, at_anchors: Tensor) -> Tensor:
        return at_anchors @ self.fit @ self.basis
