"""The weights of a linear ranker: a Bayesian multinomial logit.

Newton's method finds the most probable weights under a Gaussian prior, so the answer depends on no
learning rate. On little data, every feature that says nothing there would still add its noise to
the lists. So the weights are then averaged over the models that leave groups of features out, each
by its evidence in the Laplace approximation. On much data, that changes nothing.
"""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor

SPREAD = 0.2
LEFT_OUT_PRECISION = 1e9
MAX_EXAMPLES, EXAMPLES_PER_BATCH = 6_000, 256
MAX_ITERATIONS, ENOUGH_GAIN = 12, 1e-3  # in the log-likelihood of an example


class Choices(NamedTuple):
    features: Tensor  # [examples, candidates, features]
    log_count: Tensor  # [examples, candidates], of the items that each stands for
    target: Tensor  # [examples, candidates], each target's weight

    def at(self, rows: slice | Tensor) -> Choices:
        return Choices(*(tensor[rows] for tensor in self))


class Prior(NamedTuple):
    """But for the means, each names features by the start of their names."""

    means: dict[str, float]
    spreads: dict[str, float]  # the standard deviations other than SPREAD
    optional: tuple[tuple[str, ...], ...]  # the groups that a model may leave out
    kept: tuple[str, ...]  # these keep their mean where the examples say nothing of them

    def named(self, starts: tuple[str, ...]) -> Tensor:
        return torch.tensor([name.startswith(starts) for name in self.means])

    def without(self, left_out: Tensor) -> tuple[Tensor, Tensor]:
        """The means and the precisions."""
        mean = torch.tensor(list(self.means.values()), dtype=torch.float64)
        spread = torch.full_like(mean, SPREAD)
        for start, other in self.spreads.items():
            spread[self.named((start,))] = other
        return mean * ~left_out, torch.where(left_out, LEFT_OUT_PRECISION, spread**-2)


class Quadratic(NamedTuple):
    """The negative log-likelihood around some weights."""

    weights: Tensor
    loss: Tensor
    gradient: Tensor
    hessian: Tensor

    def with_prior(self, mean: Tensor, precision: Tensor) -> tuple[Tensor, Tensor]:
        """For each prior [..., features]: the best weights, and the log evidence."""
        joint = self.hessian + precision.diag_embed()
        pull = self.hessian @ self.weights - self.gradient + precision * mean
        best = torch.linalg.solve(joint, pull)
        fit = (pull * best - precision * mean**2 + precision.log()).sum(-1)
        return best, (fit - joint.logdet()) / 2


@torch.no_grad()
def fit_logit(examples: Choices, prior: Prior, start: Tensor, used: Tensor) -> Tensor:
    """The weights of the features that are `used`, with zero for the others."""
    sizes = examples.target.sum(1)
    some = examples.at(slice(None, None, len(sizes) // MAX_EXAMPLES + 1))
    worth = float(sizes.sum() ** 2 / sizes.square().sum())  # unequal weights count for fewer

    def around(weights: Tensor) -> Quadratic:
        parts = _likelihood(some, weights.float())
        return Quadratic(weights, *(part.double() * worth / some.target.sum() for part in parts))

    def objective(point: Quadratic) -> float:
        return float(point.loss + (precision * (point.weights - mean) ** 2).sum() / 2)

    point = around(start.double() * used)
    unknown = (point.hessian.diag() < 1e-6 * worth) & ~prior.named(prior.kept)
    mean, precision = prior.without(unknown | (used == 0))
    length = 1.0
    for _ in range(MAX_ITERATIONS):
        found = around(point.weights.lerp(point.with_prior(mean, precision)[0], length))
        gain = objective(point) - objective(found)
        point, length = (found, 1.0) if gain >= 0 else (point, length / 3)
        if 0 <= gain < ENOUGH_GAIN * worth:
            break

    choices = torch.tensor(list(itertools.product([0.0, 1.0], repeat=len(prior.optional))))
    left_out = choices @ torch.stack(list(map(prior.named, prior.optional))).float() > 0
    best, log_evidence = point.with_prior(*prior.without(left_out | unknown | (used == 0)))
    return (log_evidence.softmax(0) @ best).float()


def _likelihood(examples: Choices, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The negative log-likelihood of the targets, with its gradient and its Hessian."""
    loss, gradient, hessian = torch.zeros(()), 0 * weights, (0 * weights).diag()
    for start in range(0, len(examples.target), EXAMPLES_PER_BATCH):
        batch = examples.at(slice(start, start + EXAMPLES_PER_BATCH))
        features, sizes = (
            batch.features.to(torch.float32, copy=True),
            batch.target.sum(1, keepdim=True),
        )
        log_chance = (features @ weights + batch.log_count).log_softmax(1)
        chance = log_chance.clamp(min=-30).exp()
        features -= chance.unsqueeze(1) @ features
        loss -= ((log_chance - batch.log_count) * batch.target).sum()
        gradient -= batch.target.flatten() @ features.flatten(0, 1)
        weighted = features.mul_((chance * sizes).sqrt().unsqueeze(2)).flatten(0, 1)
        hessian += weighted.T @ weighted
    return loss, gradient, hessian
