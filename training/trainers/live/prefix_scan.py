"""Decayed running sums for every prefix of every history in a batch, in one pass.

The batch is a flat run of events. It is cut into short blocks: one small triangular matrix sums
within each block, and a second carries the totals from block to block. So the cost is linear in
events, with no padding, however long a history is.
"""

import torch
from torch import Tensor
from torch.nn import functional

BLOCK = 16
# A gap this large leaves nothing of what came before. It also separates users.
FORGET = 20.0


def running_sums(x: Tensor, gaps: Tensor) -> tuple[Tensor, Tensor]:
    """Sums [n, pools, width] and total weights [n, pools], up to and including each event.

    `x` is [n, width]. Between events j - 1 and j a pool's sum is multiplied by exp(-gaps[j]).
    """
    (n, width), pools = x.shape, gaps.shape[1]
    x = x.view(-1, BLOCK, width)
    clock = gaps.clamp(max=FORGET).view(-1, BLOCK, pools).cumsum(1).transpose(1, 2)
    within = _triangle(clock.contiguous())  # [blocks, pools, BLOCK, BLOCK]
    across = _triangle(clock[..., -1].T.double().cumsum(1)).float()  # [pools, blocks, blocks]
    across = functional.pad(across[:, :-1], (0, 0, 1, 0))
    kept = _decay(clock).transpose(1, 2)  # [blocks, BLOCK, pools]

    last = within[:, :, -1]
    carried = (across @ (last @ x).transpose(0, 1)).transpose(0, 1)  # [blocks, pools, width]
    carried_mass = (across @ last.sum(-1).T.unsqueeze(-1)).squeeze(-1).T
    weights = torch.cat([within.transpose(1, 2), torch.diag_embed(kept)], -1).flatten(1, 2)
    sums = weights @ torch.cat([x, carried], 1)
    mass = within.sum(-1).transpose(1, 2) + kept * carried_mass.unsqueeze(1)
    return sums.view(n, pools, width), mass.reshape(n, pools)


def _decay(elapsed: Tensor) -> Tensor:
    # Exact zeros, because tiny numbers turn denormal and slow a CPU down a hundredfold.
    return functional.threshold(elapsed.clamp(0, FORGET).neg_().exp_(), 1e-8, 0.0)


def _triangle(clock: Tensor) -> Tensor:
    return _decay(clock.unsqueeze(-1) - clock.unsqueeze(-2)).tril_()
