import copy

import pytest
import torch
from torch.nn import functional

from training.engine.optimizer import DECAY_EVERY, SparseAdamW

OPTIONS = {"lr": 0.01, "betas": (0.9, 0.98), "weight_decay": 0.1, "fused": True}


def run(table, optimizer, steps, *, sparse=True):
    """Each row is used twice, 60 steps apart, except for the last."""
    for step in steps:
        rows = torch.tensor([step % 60] * 2 if step % 60 < 9 and step < 120 else []).long()
        optimizer.zero_grad()
        functional.embedding(rows, table, sparse=sparse).mul(torch.arange(3) - 0.5).sum().backward()
        optimizer.step()
    return table.detach()


def fresh(kind=SparseAdamW):
    table = torch.nn.Parameter(torch.ones(10, 3))
    return table, kind([table], **OPTIONS)


def test_a_rare_row_ends_about_where_adamw_leaves_it():
    steps = range(12 * DECAY_EVERY)
    ours, theirs = run(*fresh(), steps), run(*fresh(torch.optim.AdamW), steps, sparse=False)
    assert ours[-1] == pytest.approx(theirs[-1], rel=1e-4)
    assert (theirs[8] - theirs[-1]).abs().min() > 0.05
    assert ours[8] - ours[-1] == pytest.approx(theirs[8] - theirs[-1], rel=0.3)


def test_it_goes_on_from_a_saved_state_as_if_unbroken():
    (table, first), (resumed, second) = fresh(), fresh()
    resumed.data = run(table, first, range(30)).clone()
    second.restore(copy.deepcopy(first.state_dict()["state"]))
    assert run(resumed, second, range(30, 90)).equal(run(*fresh(), range(90)))
