"""Checkpoints in format 1. `test_stored_formats.py` checks that their scores stay the same."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from deepcf.checkpoint import MANIFEST, WEIGHTS, Checkpoint
from deepcf.conversion import convert
from deepcf.data.events import DAY, Events
from deepcf.data.histories import Histories
from tests.support.planted import GROUP_SIZE, START, all_scores, ranker_of
from tests.support.stored import FIXTURES


@pytest.fixture
def folder():
    manifests = (FIXTURES / "0.1.0").glob(f"checkpoints/*/{MANIFEST}")
    return next(path.parent for path in manifests if "live" in json.loads(path.read_text())["name"])


def test_an_old_model_ranks_a_new_item_by_its_live_signals(folder):
    model = Checkpoint.load(folder).model
    popular, unsold, moments = model.n_items, model.n_items + 1, START + 100 * DAY + np.arange(80)
    events = Events.of(np.arange(80) // 2, [2, popular] * 40, moments)
    history = Histories.of(Events.of(99, [2], moments[-1]))
    ranks = (
        all_scores(ranker_of(model, events, unsold + 1), history)[0]
        .argsort(descending=True)
        .argsort()
    )
    assert ranks[popular] < GROUP_SIZE < ranks[unsold]  # among the items that suit the user, or not


def test_an_old_index_gains_the_row_that_untrained_items_share(folder):
    model = Checkpoint.load(folder).model
    expected = vars(model.item_projections)
    derived = {name: tensor[:-1] for name, tensor in expected.items()}
    convert(1, model.config, model.n_items, load_file(folder / WEIGHTS), derived)
    torch.testing.assert_close(derived, expected)
