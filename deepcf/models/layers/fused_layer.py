"""A tower's first layer in one pass on a CPU, where the time goes into moving memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from deepcf.arrays import Floats, Ints
from deepcf.jit import kernel

NO_EXTRA = np.zeros((0, 0, 0), dtype=np.float32)


def fused_first_layer(
    users: Tensor, items: Tensor, index: Tensor, own: Tensor, other: Tensor, extra: Tensor | None
) -> Tensor:
    """relu(users[row] * own + items[index] * other + extra). The shares are shaped like `index`."""
    inputs = (users.contiguous(), items.contiguous(), index.contiguous(), own, other)
    if not torch.is_grad_enabled():
        return _hidden(inputs, extra)
    hidden: Tensor = _FusedFirstLayer.apply(*inputs, extra)
    return hidden


def _hidden(inputs: Sequence[Tensor], extra: Tensor | None) -> Tensor:
    added = NO_EXTRA if extra is None else extra.numpy(force=True)
    return torch.from_numpy(_forward(added, *(one.numpy(force=True) for one in inputs)))


class _FusedFirstLayer(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, *inputs: Any) -> Tensor:
        hidden = _hidden(inputs[:-1], inputs[-1])
        context.save_for_backward(*inputs[:-1], hidden)
        return hidden

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, hidden = context.saved_tensors
        arrays = (one.numpy(force=True) for one in (*inputs, hidden, slopes[0].contiguous()))
        users, items, own, other = map(torch.from_numpy, _backward(*arrays))
        extra = slopes[0] * (hidden > 0) if context.needs_input_grad[-1:] == (True,) else None
        return users, items, None, own, other, extra


@kernel
def _forward(
    extra: Floats, users: Floats, items: Floats, index: Ints, own: Floats, other: Floats
) -> Floats:
    hidden = np.empty((len(index), index.shape[1], users.shape[1]), dtype=np.float32)
    for row in range(len(index)):
        for at in range(index.shape[1]):
            item, a, b = np.uint32(index[row, at]), own[row, at], other[row, at]
            for unit in range(users.shape[1]):
                value = a * users[row, unit] + b * items[item, unit]
                if len(extra):
                    value += extra[row, at, unit]
                hidden[row, at, unit] = np.float32(0) if value < 0 else value
    return hidden


@kernel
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
