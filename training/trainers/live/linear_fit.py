"""The head's plain weights: a Bayesian multinomial logit.

Newton's method finds the most probable weights under a Gaussian prior, so the answer depends on no
learning rate. On little data, every feature that says nothing there would still add its noise to
the lists. So the weights are then averaged over the models that leave groups of features out, each
by its evidence in the Laplace approximation. On much data, that changes nothing.
"""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor

from deepcf.models.live.feature_names import CANDIDATE_FEATURES
from deepcf.models.live.head import initial_weight
from training.trainers.live.head_data import HeadExamples

# The prior's standard deviation, and the exceptions by the start of a feature's name.
SPREAD, SPREADS = 0.2, {"user_item.": 1.0, "neighbour.lasting": 1.0, "gmf": 0.3}
OPTIONAL_GROUPS = (
    ("gmf",),
    ("neighbour.recent", "neighbour.transition"),
    ("item.short", "item.medium", "item.long", "item.repeat"),
    ("item.age", "item.idle", "live.age", "live.idle"),
    ("live.trend_10", "live.trend_1_hour", "live.trend_6"),
    ("live.trend_1_day", "live.trend_3"),
    ("live.trend_14", "live.trend_90", "live.people"),
    ("pair.last_",),
    ("pair.recent", "pair.lasting"),
    ("pair.peer", "pair.close"),
)
# These keep their prior where the examples say nothing of them: an item may yet be new, or viral.
KEPT_WITHOUT_EVIDENCE = ("untrained.", "live.burst", "pair.")
LEFT_OUT_PRECISION = 1e9
MAX_EXAMPLES, EXAMPLES_PER_BATCH = 6_000, 256
MAX_ITERATIONS, ENOUGH_GAIN = 12, 1e-3  # in the log-likelihood of an example


class Quadratic(NamedTuple):
    """The negative log-likelihood around some weights."""

    weights: Tensor
    loss: Tensor
    gradient: Tensor
    hessian: Tensor

    def with_prior(self, mean: Tensor, precision: Tensor) -> tuple[Tensor, Tensor]:
        """For each prior [..., N_FEATURES]: the best weights, and the log evidence."""
        joint = self.hessian + precision.diag_embed()
        pull = self.hessian @ self.weights - self.gradient + precision * mean
        best = torch.linalg.solve(joint, pull)
        fit = (pull * best - precision * mean**2 + precision.log()).sum(-1)
        return best, (fit - joint.logdet()) / 2


@torch.no_grad()
def fit_linear(examples: HeadExamples, start: Tensor, used: Tensor) -> Tensor:
    """The weights of the features that are `used`, with zero for the others."""
    sizes, some = examples.target.sum(1), examples[:: len(examples) // MAX_EXAMPLES + 1]
    worth = float(sizes.sum() ** 2 / sizes.square().sum())  # unequal weights count for fewer

    def around(weights: Tensor) -> Quadratic:
        parts = _likelihood(some, weights.float())
        return Quadratic(weights, *(part.double() * worth / some.target.sum() for part in parts))

    def objective(point: Quadratic) -> float:
        return float(point.loss + (precision * (point.weights - mean) ** 2).sum() / 2)

    point = around(start.double() * used)
    unknown = (point.hessian.diag() < 1e-6 * worth) & ~_named(KEPT_WITHOUT_EVIDENCE)
    mean, precision = _prior(unknown | (used == 0))
    length = 1.0
    for _ in range(MAX_ITERATIONS):
        found = around(point.weights.lerp(point.with_prior(mean, precision)[0], length))
        gain = objective(point) - objective(found)
        point, length = (found, 1.0) if gain >= 0 else (point, length / 3)
        if 0 <= gain < ENOUGH_GAIN * worth:
            break

    choices = torch.tensor(list(itertools.product([0.0, 1.0], repeat=len(OPTIONAL_GROUPS))))
    left_out = choices @ torch.stack(list(map(_named, OPTIONAL_GROUPS))).float() > 0
    best, log_evidence = point.with_prior(*_prior(left_out | unknown | (used == 0)))
    return (log_evidence.softmax(0) @ best).float()


def _named(starts: tuple[str, ...]) -> Tensor:
    return torch.tensor([name.startswith(starts) for name in CANDIDATE_FEATURES])


def _prior(left_out: Tensor) -> tuple[Tensor, Tensor]:
    mean = torch.tensor(list(map(initial_weight, CANDIDATE_FEATURES)), dtype=torch.float64)
    spread = torch.full_like(mean, SPREAD)
    for start, other in SPREADS.items():
        spread[_named((start,))] = other
    return mean * ~left_out, torch.where(left_out, LEFT_OUT_PRECISION, spread**-2)


def _likelihood(examples: HeadExamples, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The negative log-likelihood of the targets, with its gradient and its Hessian."""
    loss, gradient, hessian = torch.zeros(()), 0 * weights, (0 * weights).diag()
    for start in range(0, len(examples), EXAMPLES_PER_BATCH):
        batch = examples[start : start + EXAMPLES_PER_BATCH]
        features, sizes = batch.features.float(), batch.target.sum(1, keepdim=True)
        log_chance = (features @ weights + batch.log_count).log_softmax(1)
        chance = log_chance.clamp(min=-30).exp()
        features -= chance.unsqueeze(1) @ features
        loss -= ((log_chance - batch.log_count) * batch.target).sum()
        gradient -= batch.target.flatten() @ features.flatten(0, 1)
        weighted = features.mul_((chance * sizes).sqrt().unsqueeze(2)).flatten(0, 1)
        hessian += weighted.T @ weighted
    return loss, gradient, hessian
