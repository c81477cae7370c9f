"""What a training takes from the catalogue and from orders."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from deepcf.checkpoint import Checkpoint
from deepcf.data.histories import Histories
from deepcf.models.layers.basket_network import INITIAL_WEIGHTS
from tests.support import described
from tests.support.planted import all_scores, ranker_of
from training import warm_start
from training.data.snapshot import Snapshot
from training.evaluation.challenger import ActiveModel
from training.evaluation.results import Evaluation
from training.hyperparams.options import Options


def test_a_snapshot_carries_the_terms_and_the_orders(tmp_path):
    snapshot = described.snapshot()
    snapshot.save(tmp_path / "snapshot")
    loaded = Snapshot.load(tmp_path / "snapshot")
    assert loaded.digest == snapshot.digest != described.snapshot(with_text=False).digest
    assert loaded.descriptions.terms.lengths.all()
    assert loaded.events.order.all()


def test_text_is_part_of_each_trained_items_vector_and_survives_a_checkpoint(tmp_path):
    described.checkpoint().save(tmp_path / "saved")
    model, loaded = described.checkpoint().model, Checkpoint.load(tmp_path / "saved").model
    assert (model.encoder.described.norm(dim=1) > 0).sum() >= 4 * len(described.COLOURS)
    assert described.checkpoint(with_text=False).model.config.terms == 0
    events = described.snapshot().events
    before, after = (
        all_scores(ranker_of(one, events), Histories.of(events)) for one in (model, loaded)
    )
    torch.testing.assert_close(before, after)


def test_the_basket_weights_learn_that_these_customers_buy_again():
    weights = dict(
        zip(INITIAL_WEIGHTS, described.checkpoint().model.basket.weights.tolist(), strict=True)
    )
    assert weights != pytest.approx(INITIAL_WEIGHTS)
    assert weights["own.orders"] + weights["own.frequency"] > 0


def test_an_evaluation_reports_variety_where_there_is_text_and_always_the_long_tail():
    with_text, without = (
        Evaluation.model_validate(described.checkpoint(with_text=flag).scores)
        for flag in (True, False)
    )
    ours, trending = (with_text.primary_metrics(name) for name in ("deepcf-a-live", "trending"))
    assert 0 < ours.variety.value < 1
    assert ours.long_tail.value > trending.long_tail.value
    assert without.primary_metrics("trending").variety is None


def test_a_retraining_starts_from_scratch_once_the_catalogue_has_arrived(monkeypatch):
    monkeypatch.setattr(warm_start, "MIN_EVENTS", 0)
    snapshot = described.snapshot()
    for with_text in (True, False):
        checkpoint = replace(described.checkpoint(with_text=with_text), origin=snapshot.origin)
        keys = np.array([snapshot.item_ids.index(name) for name in checkpoint.item_ids])
        active = ActiveModel("v", checkpoint, keys, snapshot.events[:0])
        assert warm_start.can_continue(snapshot, checkpoint.name, Options(), active) == with_text
