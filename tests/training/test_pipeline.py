import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.small_data import demo_events
from deepcf.checkpoint import Checkpoint
from deepcf.data.events import DAY, ORDERED, UNORDERED, Events, Role
from deepcf.data.histories import Histories
from deepcf.data.provenance import Provenance
from deepcf.errors import DeepCFError, TooLittleDataError
from tests.support.planted import (
    ITEMS,
    START,
    all_scores,
    planted_checkpoint,
    planted_events,
    planted_snapshot,
    ranker_of,
)
from tests.support.processes import Shell, free_port
from training.data.snapshot import Snapshot
from training.data.splits import split_by_time, split_last
from training.engine.context import RunContext, choose_device
from training.evaluation.compare import compare
from training.evaluation.results import BASELINES, Evaluation
from training.hyperparams.options import Options
from training.pipeline import train, train_model

LIVE = "deepcf-a-live"
BRIEF = Options(epochs=3)


def same_weights(one, other):
    return all(
        map(
            torch.equal,
            one.model.state_dict().values(),
            other.model.state_dict().values(),
            strict=True,
        )
    )


def scores_of(model, events, rows=None):
    histories = Histories.of(events)
    return all_scores(ranker_of(model, events), histories if rows is None else histories.take(rows))


def lead(checkpoint):
    return Evaluation.model_validate(checkpoint.scores).ndcg_delta(checkpoint.name)


@pytest.mark.parametrize("name", [LIVE, "deepcf-a", "bpr", "eals"])
def test_a_seed_repeats_and_another_differs(name):
    first, again, other = (
        train(planted_snapshot(), name, BRIEF, RunContext(seed)) for seed in (1, 1, 2)
    )
    assert same_weights(first, again)
    assert not same_weights(first, other)


@pytest.mark.parametrize("stage", ["encoder", "set encoder", "head", "catch-up"])
def test_an_interrupted_training_goes_on_from_its_last_epoch_to_the_same_model(
    tmp_path, monkeypatch, stage
):
    monkeypatch.setattr("training.trainers.live.head_fit.ENOUGH_EXAMPLES", 0)
    epochs = []

    def stop_in_the_stage(progress):
        if progress.loss is not None:
            epochs.append(progress.stage)
        elif progress.stage == stage and stage in epochs:
            raise KeyboardInterrupt

    run, options = RunContext(resume_folder=tmp_path / "work"), Options(epochs=8)
    with pytest.raises(KeyboardInterrupt):
        train(planted_snapshot(), LIVE, options, replace(run, report=stop_in_the_stage))
    resumed = train(
        planted_snapshot(),
        LIVE,
        options,
        replace(run, report=lambda one: one.loss is None or epochs.append(one.stage)),
    )
    unbroken = train(planted_snapshot(), LIVE, options, RunContext())
    assert same_weights(resumed, unbroken)
    assert len(epochs) == len(unbroken.scores["models"][LIVE]["curve"])


@pytest.mark.parametrize("name", [LIVE, "deepcf-a", "eals"])
def test_with_no_time_left_it_stops_at_once_with_a_model_that_works(name):
    trained = train_model(
        planted_events(),
        name,
        Options(epochs=10**6),
        RunContext(deadline=time.monotonic()),
        evaluate=True,
    )
    stages = [epoch.stage for epoch in trained.curve]
    assert len(stages) == len(set(stages))
    assert scores_of(trained.model, planted_events()).isfinite().all()


def test_too_little_data_says_what_is_missing():
    with pytest.raises(TooLittleDataError, match=r"50 positive events \(there are 0\)"):
        train_model(Events.of([], []), LIVE, Options(), RunContext(), evaluate=True)
    with pytest.raises(
        TooLittleDataError, match=r"at least 10 users with two or more items \(there are 0\);"
    ):
        train_model(
            Events.of(np.arange(99), np.arange(99)), LIVE, Options(), RunContext(), evaluate=True
        )


@pytest.mark.parametrize("name", [LIVE, "deepcf-a", "bpr"])
@pytest.mark.parametrize(
    "moments", [UNORDERED, START, START + np.arange(50)], ids=["untimed", "one time", "timed"]
)
def test_the_least_data_trains_even_where_everyone_has_had_everything(name, moments):
    events = Events.of(np.arange(50) // 5, np.arange(50) % 5, moments)
    trained = train_model(events, name, BRIEF, RunContext(), evaluate=True)
    assert scores_of(trained.model, events).isfinite().all()


def test_five_cycles_with_changing_ids(tmp_path):
    for cycle in range(5):
        events = planted_events(cycle)
        events = replace(events, user=events.user * 3 + cycle, item=events.item + 7 * cycle)
        snapshot = Snapshot(events, [f"item {key}" for key in range(200)], Provenance())
        train(snapshot, (LIVE, "neumf")[cycle % 2], Options(epochs=1), RunContext()).save(
            tmp_path / str(cycle)
        )
        stored = Checkpoint.load(tmp_path / str(cycle)).item_ids
        assert sorted(stored) == sorted(snapshot.item_ids[7 * cycle :][:ITEMS])


def test_the_served_model_has_learned_from_the_validation_period():
    """An item first appears among the very newest events, always with the users of group 0."""
    users = np.arange(0, 200, 4)
    latest = Events.of(users, [ITEMS] * 50, START + 101 * DAY + users * DAY // 20)
    events = Events.join([planted_events(), latest])
    trained = train_model(events, LIVE, Options(), RunContext(), evaluate=True)
    assert trained.keys.tolist() == list(range(ITEMS + 1))
    encoder, histories = trained.model.encoder, Histories.of(events).take(np.arange(200, 240))
    gmf = encoder.encode(histories, trained.model.normed) @ trained.model.q.T
    ranks = gmf.argsort(descending=True).argsort()[:, ITEMS]
    assert ranks[::4].max() <= 30  # it and the 30 items of their group
    assert ranks[1::4].float().mean() > ranks[::4].float().mean() + 10


def test_a_disliked_item_is_not_trained_on_as_a_positive():
    events = Events.join(
        [planted_events(), Events.of(np.arange(200), [ITEMS] * 200, START, Role.DISLIKED)]
    )
    assert ITEMS not in train_model(events, "itempop", Options(), RunContext()).keys


def test_it_learns_what_follows_what():
    rng = np.random.default_rng(0)
    items = (rng.integers(0, 100, (400, 1)) + np.arange(8)) % 100
    events = Events.of(np.arange(items.size) // 8, items.ravel(), ORDERED + np.arange(items.size))
    scores = compare(split_last(events, 0), 100, {LIVE: Options()}, RunContext())
    assert scores.primary_metrics(LIVE).ndcg.value > 0.95


def test_it_learns_what_goes_together_with_no_order_at_all():
    events = planted_events()
    scores = compare(
        split_last(Events.of(events.user, events.item), 0),
        ITEMS,
        {LIVE: Options(), "trending": Options()},
        RunContext(),
    )
    assert (
        scores.primary_metrics(LIVE).ndcg.value > 2 * scores.primary_metrics("trending").ndcg.value
    )


def test_on_the_demo_shop_the_default_is_not_beyond_noise_below_any_baseline():
    events = demo_events(0)
    split = replace(split_by_time(events, method="replay"), catalogued=np.unique(events.item))
    models = dict.fromkeys([LIVE, *BASELINES], Options())
    leads = (
        compare(split, len(split.catalogued), models, RunContext()).primary_metrics(LIVE).ndcg_over
    )
    assert {name for name, one in leads.items() if one.high < 0} == set()


def test_it_learns_that_people_buy_again():
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(300), 20)
    items = rng.integers(0, 200, (300, 4))[users, rng.integers(0, 4, len(users))]
    events = Events.of(users, items, START + rng.integers(0, 200 * DAY, len(users)))
    scores = compare(
        split_by_time(events), 200, {LIVE: Options(), "buy-again": Options()}, RunContext()
    )
    assert (
        scores.models[LIVE].views["all"].ndcg.value
        > 0.95 * scores.models["buy-again"].views["all"].ndcg.value
        > 0.5
    )


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        (
            "deepcf-a",
            {},
            {
                "gmf_size": 8,
                "mlp_size": 32,
                "layers": (64, 32, 16),
                "negatives": 4,
                "attention": True,
            },
        ),
        ("gmf", {"factors": 64}, {"gmf_size": 64, "mlp_size": 0}),
        (
            "neumf",
            {"batch_size": 256, "learning_rate": 0.001, "pretrain": True},
            {"attention": False},
        ),
        (
            "neumf",
            {
                "gmf_size": 16,
                "mlp_size": 64,
                "layers": (128, 64, 32, 16),
                "dropout": 0.5,
                "negatives": 3,
                "batch_size": 512,
            },
            {},
        ),
    ],
)
def test_the_options_express_each_published_recipe(name, options, expected):
    checkpoint = train(planted_snapshot(), name, Options(epochs=2, **options), RunContext())
    options.pop("factors", None)
    assert checkpoint.model.config.model_dump().items() >= (options | expected).items()
    stages = {epoch["stage"] for epoch in checkpoint.scores["models"][name]["curve"]}
    assert ({"gmf", "mlp"} <= stages) == options.get("pretrain", False)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("gmf", {"layers": (8,)}),
        ("trending", {"epochs": 1}),
        ("mlp", {"dropout": 2}),
        (LIVE, {"epochs": 0}),
    ],
)
def test_an_option_that_cannot_apply_is_refused_by_name(name, option):
    with pytest.raises(DeepCFError, match=next(iter(option))):
        train(planted_snapshot(), name, Options(**option), RunContext())


@pytest.mark.parametrize("name", [LIVE, "gmf"])
def test_two_processes_train_one_model_from_a_snapshot_file(tmp_path, name):
    planted_snapshot().save(tmp_path / "snapshot")
    launch = [
        "--nproc-per-node",
        2,
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        free_port(),
        "-m",
        "training",
    ]
    Shell(tmp_path, GLOO_SOCKET_IFNAME="lo").run(
        *launch, "snapshot", "out", "--device", "cpu", "--model", name, program="torchrun"
    )
    checkpoint = Checkpoint.load(tmp_path / "out")
    assert lead(checkpoint).low > 0
    assert not same_weights(checkpoint, planted_checkpoint(name))
    assert {path.name for path in tmp_path.iterdir()} == {"snapshot", "out"}


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_without_a_gpu_auto_takes_the_cpu_and_cuda_is_refused():
    assert choose_device("auto").type == "cpu"
    with pytest.raises(DeepCFError, match="--device cpu"):
        choose_device("cuda")
