import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from deepcf.config import EalsConfig
from deepcf.content.terms import Terms
from deepcf.data.events import DAY, Events
from deepcf.data.histories import Histories
from deepcf.models.live.encoder import event_buckets
from tests.support.planted import ITEMS, USERS, planted_checkpoint, planted_events
from training.data.negatives import distinct_negatives, unobserved_items
from training.data.pairs import Pairs
from training.hyperparams.options import Options
from training.trainers import config_for, trainer_for
from training.trainers.eals import als_iteration, missing_weights
from training.trainers.live.losses import sampled_softmax
from training.trainers.live.next_item import NextItem
from training.trainers.live.prefix_scan import BLOCK, FORGET, running_sums
from training.trainers.pair_objectives import Pointwise


@given(st.integers(0, 1000), st.integers(1, 5))
def test_the_blocked_scan_equals_a_plain_loop(seed, blocks):
    torch.manual_seed(seed)
    x = torch.randn(blocks * BLOCK, 4)
    gaps = torch.rand(len(x), 2) * torch.tensor([0.02, 2]) + FORGET * (torch.rand(len(x), 1) < 0.05)
    sums, mass = running_sums(x, gaps)
    expected = torch.zeros(2, 5)
    for at in range(len(x)):
        expected = expected * (-gaps[at, :, None]).exp() + torch.cat([x[at], torch.ones(1)])
        torch.testing.assert_close(
            torch.cat([sums[at], mass[at, :, None]], 1), expected, atol=1e-3, rtol=1e-3
        )


@given(st.integers(0, 1000))
def test_the_fused_loss_and_its_gradients_equal_plain_cross_entropy(seed):
    torch.manual_seed(seed)
    inputs = hidden, targets, negatives = [
        torch.randn(shape, requires_grad=True) for shape in ((6, 3), (6, 4), (9, 4))
    ]
    p, log_chance, counted = (
        torch.nn.functional.pad(hidden, (0, 1), value=1),
        -torch.rand(9),
        torch.rand(6, 9) < 0.6,
    )
    logits = torch.cat(
        [
            (p * targets).sum(1, keepdim=True),
            (p @ negatives.T - log_chance).where(counted, -torch.inf),
        ],
        1,
    )
    ours, plain = (
        sampled_softmax(p, targets, negatives, log_chance, counted),
        -logits.log_softmax(1)[:, 0],
    )
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-4)
    gradients = [
        torch.autograd.grad(loss @ torch.arange(6.0), inputs, retain_graph=True)
        for loss in (ours, plain)
    ]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_training_and_serving_compute_the_same_user_vector():
    model, rng = planted_checkpoint("deepcf-a-live").model, np.random.default_rng(0)
    size = 3 * BLOCK
    events = Events.of(
        0,
        rng.integers(0, ITEMS, size),
        rng.integers(0, 20, size) * 7 * DAY,
        rng.integers(0, 2, size),
        rng.integers(1, 9, size),
    )
    history, encoder = Histories.of(events), copy.deepcopy(model.encoder)
    encoder.kind_shift.data.normal_(0, 0.1)  # as if it had been trained on every kind of event
    moved = np.stack([np.diff(history.step, prepend=0), history.gap_days], 1).astype(np.float32)
    with torch.no_grad():
        x = encoder.inputs(model.normed[events.item], torch.tensor(event_buckets(events)).long())
        trained = encoder(*running_sums(x, torch.tensor(moved @ encoder.rates.T)))[-1]
        torch.testing.assert_close(
            encoder.encode(history, model.normed)[0], trained, atol=1e-4, rtol=1e-4
        )


@pytest.mark.parametrize("name", ["deepcf-a-live", "deepcf-a"])
def test_a_training_step_with_no_text_never_waits_for_the_device(name):
    """Tensors on the meta device have no values, so any step that reads one raises."""
    histories = Histories.of(planted_events())
    model = trainer_for(
        name, config_for(name, Options(), histories, ITEMS), np.arange(USERS), ITEMS, 0
    ).model
    if name == "deepcf-a":
        on_meta = Pointwise(model, histories).to("meta")
    else:
        bags = model.encoder.terms.bags(Terms.none(ITEMS))
        on_meta = NextItem(model.encoder, bags, histories).to("meta")
    on_meta(next(on_meta.batches(0))).backward()
    trained = [weight for weight in on_meta.parameters() if weight.requires_grad]
    assert {weight.grad.device.type for weight in trained} == {"meta"}


@pytest.mark.parametrize("as_sets", [0.0, 0.5])
def test_four_processes_together_take_the_step_that_one_would(monkeypatch, as_sets):
    histories = Histories.of(planted_events())
    config = config_for("deepcf-a-live", Options(dropout=0), histories, ITEMS)
    config = config.model_copy(update={"as_sets": as_sets})
    encoder = trainer_for("deepcf-a-live", config, np.arange(USERS), ITEMS, 0).model.encoder
    objective = NextItem(encoder, encoder.terms.bags(Terms.none(ITEMS)), histories)
    batch = next(objective.batches(0))

    def gradient(rank, processes):
        monkeypatch.setattr("training.engine.distributed.rank", lambda: rank)
        monkeypatch.setattr("training.engine.distributed.world_size", lambda: processes)
        torch.manual_seed(0)
        return torch.autograd.grad(objective(batch), encoder.items)[0]

    parts = torch.stack([gradient(rank, 4) for rank in range(4)])
    torch.testing.assert_close(parts.mean(0), gradient(0, 1))
    assert not torch.allclose(parts[0], parts[1])


@given(st.lists(st.sets(st.integers(0, 5), min_size=1), min_size=1, max_size=4))
def test_negatives_are_exactly_the_items_that_a_user_never_had(had):
    user, item = np.array(
        [(row, item) for row, items in enumerate(had) for item in sorted(items)]
    ).T
    pairs = Pairs(user, item, user < 0, (len(had), 6))
    torch.manual_seed(0)
    drawn, exist = unobserved_items(
        torch.arange(len(had)), torch.tensor(pairs.offsets), torch.tensor(pairs.gaps), 6, 200
    )
    for row, items in enumerate(had):
        assert (set(drawn[row].tolist()) if exist[row] else set()) == set(range(6)) - items
    assert drawn.min() >= 0


def test_shared_negatives_are_distinct_and_their_correction_is_unbiased():
    torch.manual_seed(0)
    weights, estimates = torch.rand(200) ** 2 + 0.05, []
    for _ in range(500):
        items, log_chance = distinct_negatives(weights, 40)
        assert len(items.unique()) == 40
        estimates.append((-log_chance).exp().sum())
    assert torch.stack(estimates).mean() == pytest.approx(200, rel=0.03)


def test_eals_descends_to_a_minimum_of_its_weighted_loss():
    rng = np.random.default_rng(0)
    had = rng.random((12, 9)) < np.linspace(0.1, 0.7, 9)
    pairs, config = (
        Pairs(*np.nonzero(had), np.zeros(had.sum(), bool), had.shape),
        EalsConfig(factors=3, missing_weight=0.2, weight_decay=0.3, popularity_power=0.5),
    )
    users, items = (rng.normal(size=(size, 3)).astype(np.float32) for size in had.shape)
    losses = [als_iteration(users, items, pairs, config) for _ in range(200)]
    p, q = (torch.tensor(factors, requires_grad=True) for factors in (users, items))
    weights = torch.tensor(np.where(had, 1, missing_weights(pairs, config)))
    loss = (weights * (torch.tensor(had).float() - p @ q.T) ** 2).sum() + 0.3 * (
        p.square().sum() + q.square().sum()
    )
    assert max(np.diff(losses)) < 1e-5
    assert losses[-1] * had.sum() == pytest.approx(loss.item(), rel=1e-4)
    assert max(gradient.abs().max() for gradient in torch.autograd.grad(loss, [p, q])) < 0.01
