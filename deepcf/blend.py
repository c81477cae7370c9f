"""A tower's first layer in one pass on a CPU, where the time goes into moving memory."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from deepcf.arrays import Floats, Ints
from deepcf.compiled import compiled


def blend(users: Tensor, items: Tensor, index: Tensor, own: Tensor, other: Tensor) -> Tensor:
    """relu(users[row] * own + items[index] * other), for shares `own` and `other` like `index`."""
    hidden: Tensor = _Blend.apply(users, items, index, own, other)  # type: ignore[no-untyped-call]
    return hidden


class _Blend(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, users: Tensor, items: Tensor, index: Tensor, own: Tensor, other: Tensor
    ) -> Tensor:
        inputs = [one.detach().contiguous() for one in (users, items, index, own, other)]
        hidden = torch.empty(*index.shape, users.shape[1])
        _forward(*(one.numpy() for one in (*inputs, hidden)))
        context.save_for_backward(*inputs, hidden)
        return hidden

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        saved = (one.detach().numpy() for one in (*context.saved_tensors, slopes[0].contiguous()))
        users, items, own, other = map(torch.from_numpy, _backward(*saved))
        return users, items, None, own, other


@compiled
def _forward(
    users: Floats, items: Floats, index: Ints, own: Floats, other: Floats, hidden: Floats
) -> None:
    for row in range(len(index)):
        for at in range(index.shape[1]):
            item, a, b = np.uint32(index[row, at]), own[row, at], other[row, at]
            for unit in range(users.shape[1]):
                value = a * users[row, unit] + b * items[item, unit]
                hidden[row, at, unit] = np.float32(0) if value < 0 else value


@compiled
def _backward(
    users: Floats,
    items: Floats,
    index: Ints,
    own: Floats,
    other: Floats,
    hidden: Floats,
    slope: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    by_user, by_item = np.zeros_like(users), np.zeros_like(items)
    by_own, by_other = np.empty_like(own), np.empty_like(other)
    for row in range(len(index)):
        for at in range(index.shape[1]):
            item, a, b = np.uint32(index[row, at]), own[row, at], other[row, at]
            of_own = of_other = np.float32(0)
            for unit in range(users.shape[1]):
                passed = slope[row, at, unit] * np.float32(hidden[row, at, unit] > 0)
                by_user[row, unit] += a * passed
                by_item[item, unit] += b * passed
                of_own += passed * users[row, unit]
                of_other += passed * items[item, unit]
            by_own[row, at], by_other[row, at] = of_own, of_other
    return by_user, by_item, by_own, by_other
