"""Scores a basket's candidates from their features: a weighted sum, and one hidden layer."""

import torch
from torch import Tensor, nn

HIDDEN = 32
# Each feature, with the weight that it has until it is fitted. Those of the customer start at zero,
# because only a shop's own orders tell whether people buy again.
INITIAL_WEIGHTS = {
    "order.mean": 0.5,
    "order.best": 0.3,
    "order.recent": 0.1,
    "order.recent_log": 0.1,
    "order.alike": 0.35,
    "pair.share": 0.1,
    "text.mean": 0.3,
    "text.best": 0.3,
    "vector.mean": 0.0,
    "vector.best": 0.0,
    "trend.14_days": 0.15,
    "trend.90_days": -0.15,
    "trend.people": 0.05,
    "own.had": 0.0,
    "own.orders": 0.0,
    "own.lately": 0.0,
    "own.frequency": 0.0,
    "own.share_of_basket": 0.0,
    "own.items": 0.0,
}
FIRST_OWN = list(INITIAL_WEIGHTS).index("own.had")


class BasketNetwork(nn.Module):
    centre: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor(list(INITIAL_WEIGHTS.values())))
        shape, generator = (len(INITIAL_WEIGHTS), HIDDEN), torch.Generator().manual_seed(0)
        self.hidden = nn.Parameter(torch.randn(shape, generator=generator) * 0.15)
        self.bias, self.output = (
            nn.Parameter(torch.zeros(HIDDEN)),
            nn.Parameter(torch.zeros(HIDDEN)),
        )
        self.register_buffer("centre", torch.zeros(len(INITIAL_WEIGHTS)))
        self.requires_grad_(False)  # it is fitted apart from the model that holds it

    def forward(self, features: Tensor) -> Tensor:
        hidden = ((features - self.centre) @ self.hidden + self.bias).relu()
        return features @ self.weights + hidden @ self.output
