"""AdamW, which updates only the rows in use of a table that has a sparse gradient."""

from typing import Any

import torch
from torch import Tensor

DECAY_EVERY = 16  # steps, for such a table


class SparseAdamW(torch.optim.AdamW):
    """Such a table keeps no momentum, which would only spread a row's update over later steps.

    So its state takes a quarter of the memory, and only weight decay passes over all its rows.
    """

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for table in group["params"]:
                if table.grad is not None and table.grad.is_sparse:
                    _update_rows(table, table.grad.coalesce(), self.state[table], group)
                    table.grad = None
        super().step()

    def restore(self, moments: dict[int, dict[str, Tensor]]) -> None:
        with torch.optim.preserve_state_dtype_on_load():
            self.load_state_dict(self.state_dict() | {"state": moments})


def _update_rows(
    table: Tensor, gradient: Tensor, state: dict[str, Tensor], group: dict[str, Any]
) -> None:
    if not state:
        state["step"], state["last_step"] = torch.zeros(()), torch.zeros(len(table), 1)
        state["square"] = torch.zeros_like(table, dtype=torch.bfloat16)
    rows, slope, beta = gradient.indices()[0], gradient.values(), group["betas"][1]
    step, rate = int(state["step"].add_(1)), group["lr"]
    faded = state["square"][rows] * beta ** (step - state["last_step"][rows])
    square = faded.addcmul_(slope, slope, value=1 - beta)
    state["square"][rows], state["last_step"][rows] = square.bfloat16(), step
    size = square.div_(1 - beta**step).sqrt_().add_(group["eps"])
    table.index_add_(0, rows, slope / size, alpha=-rate)
    if step % DECAY_EVERY == 0:
        table.mul_((1 - rate * group["weight_decay"]) ** DECAY_EVERY)
