"""The gate, on trainings from the database whose right outcome is planted."""

import itertools
import shutil
from dataclasses import replace

import numpy as np
import pytest

from app.jobs import retrain_policy
from app.jobs.train import TrainRequest, train_and_register
from app.registry import versions
from app.registry.register import register
from app.schemas.records import Interaction
from app.store import jobs, users
from app.store.snapshot import read_snapshot
from deepcf.data.events import DAY
from deepcf.data.provenance import Provenance
from tests.support.installations import DATABASES, installed
from tests.support.planted import START, planted_checkpoint
from training import pipeline
from training.engine.context import RunContext
from training.engine.progress import silent
from training.hyperparams.options import Options
from training.pipeline import train
from training.trainers.baselines import BaselineTrainer

USERS, GROUPS = 480, 8


ON_BOTH = pytest.mark.parametrize("store", DATABASES, indirect=True)


class Shop:
    """Each day, every user takes an item of their own group, from the given range."""

    def __init__(self, installation):
        self.installation, self.days = installation, itertools.count(200)
        self.rng = np.random.default_rng(0)

    def trade(self, days, items=range(40), users=range(USERS), timed=True):
        self.installation.store(
            [
                Interaction(
                    f"s{user}",
                    f"{user % GROUPS}-{self.rng.choice(items)}",
                    time=START + day * DAY + user if timed else None,
                    occurrence=day,
                )
                for day in itertools.islice(self.days, days)
                for user in users
            ]
        )

    def train(self, model="itemknn", force=False, **options):
        request = TrainRequest(model, "cpu", Options(**options), force=force)
        return train_and_register(
            self.installation.database, self.installation.settings, request, silent
        )

    def listed(self):
        with self.installation.database.read() as transaction:
            return versions.describe_versions(transaction)


@pytest.fixture
def store(request, tmp_path):
    on_postgres = getattr(request, "param", None) == "postgresql"
    url = request.getfixturevalue("postgres_url") if on_postgres else None
    with installed(tmp_path, url) as installation:
        yield Shop(installation)


@ON_BOTH
def test_a_model_worse_than_the_active_one_is_refused_with_the_figures(store):
    store.trade(20)
    good = store.train()
    store.trade(4)
    poor = store.train(neighbours=1)
    comparison = poor.scores.against_active
    assert (
        poor.scores.ndcg_delta("itemknn").high >= 0
    )  # best-sellers alone would have let it through
    assert (poor.activated, comparison.version, comparison.lead.high < 0) == (
        False,
        good.version,
        True,
    )
    assert (
        f"worse than the active model {good.version}: NDCG@10 {comparison.ndcg:.4f}" in poor.message
    )
    newest, active = store.listed()
    assert (newest.refusal in poor.message, active.active) == (True, True)
    equal = store.train()
    assert (equal.activated, equal.scores.against_active.users) == (True, comparison.users)


def test_a_model_worse_than_best_sellers_is_refused_unless_forced(store):
    bygone = [Interaction(f"once-{at}", f"hit-{at % 12}", time=START) for at in range(12_000)]
    lately = [
        Interaction(f"late-{user}", f"craze-{item}", time=START + 200 * DAY + user * DAY // 50 + at)
        for user in range(2_000)
        for at, item in enumerate(store.rng.choice(10, 2, replace=False))
    ]
    store.installation.store(bygone + lately)
    poor = store.train("itempop")
    assert (poor.activated, "worse than showing best-sellers" in poor.message) == (False, True)
    assert store.train("itempop", force=True).activated


@pytest.mark.parametrize("timed", [True, False])
def test_events_that_the_active_model_learned_from_never_count_for_it(store, timed):
    store.trade(20, timed=timed)
    store.train()
    again = store.train()
    assert (again.activated, again.scores.against_active.by_validation) == (True, True)
    store.trade(1, users=range(40), timed=timed)
    few = store.train()
    assert (few.activated, few.scores.against_active.by_validation) == (True, True)
    assert "each on the validation events of its own training" in few.message


def test_a_backfill_does_not_keep_a_model_from_being_retrained(store):
    store.trade(20, items=range(25))
    store.train()
    store.days = itertools.count(-1000)
    store.trade(20, items=range(25, 2000), users=range(USERS, 2 * USERS))
    retrained = store.train()
    assert (retrained.activated, retrained.scores.against_active.lead) == (True, None)


def test_the_active_models_head_start_on_held_out_events_does_not_refuse_a_retraining(store):
    store.trade(20, items=range(8))
    store.trade(2, items=range(100, 110))  # a new range, all of it within the held-out events
    store.train(force=True)
    store.trade(1, items=range(100, 110))
    retrained = store.train()
    assert retrained.activated
    assert retrained.scores.against_active.ndcg > 0.2  # so it has learned the new range


def test_items_that_only_the_active_model_knows_do_not_disturb_the_comparison(store):
    store.installation.store([Interaction("gone", f"rare-{at}", time=START) for at in range(30)])
    store.trade(20)
    store.train()
    users.erase(store.installation.database, "gone")
    store.trade(4)
    comparison = store.train().scores.against_active
    assert (comparison.lead.relation, comparison.ndcg > 0.1) == ("within noise of", True)


@pytest.mark.parametrize("days_since", [0, 4])
@pytest.mark.parametrize("model", ["itempop", "trending"])
def test_a_worse_model_of_another_kind_is_refused(store, model, days_since):
    store.trade(20)
    good = store.train()
    store.trade(days_since)
    poor = store.train(model)
    assert not poor.activated
    assert f"worse than the active model {good.version}" in poor.message
    assert "not compared" not in poor.message


def test_a_model_that_was_trained_elsewhere_meets_the_active_one_too(store):
    database, settings = store.installation.database, store.installation.settings
    store.trade(20)
    store.train()
    with database.read() as transaction:
        poor = train(read_snapshot(transaction, {}), "itempop", Options(), RunContext())
    assert not register(database, settings, poor, force=False).activated


def test_it_is_held_against_the_model_that_is_active_when_it_ends(store):
    database, settings = store.installation.database, store.installation.settings
    store.trade(20)
    good = store.train()
    store.train("itempop", force=True)
    store.trade(4)

    def roll_back(progress):
        if progress.stage == "saving":
            versions.activate(database, settings, None)

    late = train_and_register(
        database, settings, TrainRequest("itempop", "cpu", Options()), roll_back
    )
    assert (late.activated, late.scores.against_active.version) == (False, good.version)


def test_an_active_model_that_does_not_load_is_replaced(store):
    store.trade(20)
    shutil.rmtree(store.installation.settings.checkpoints / store.train().version)
    other = store.train("trending")
    assert (other.activated, "checkpoint does not load" in other.message) == (True, True)


@pytest.mark.parametrize("force", [False, True])
def test_trials_never_prune_the_last_good_version(store, force):
    store.trade(20)
    good = store.train()
    for _ in range(7):
        store.train("itempop", force=force)
    assert [one.version for one in store.listed()][5:] == [good.version]


def test_the_users_who_are_reported_on_take_no_part_in_fitting(store, monkeypatch):
    fitted, reported_users, fit, evaluator = [], [], BaselineTrainer.fit, pipeline.evaluator_for
    monkeypatch.setattr(
        BaselineTrainer, "fit", lambda *given: fitted.append(given[2].users) or fit(*given)
    )
    monkeypatch.setattr(
        pipeline,
        "evaluator_for",
        lambda *given, **more: reported_users.append(given[2]) or evaluator(*given, **more),
    )
    store.trade(20)
    store.train()
    assert min(len(fitted[0]), len(reported_users[0])) > 100
    assert not set(fitted[0]) & set(reported_users[0])


@ON_BOTH
def test_the_schedule_does_not_undo_a_rollback_until_the_data_has_grown(store, monkeypatch):
    installation = store.installation
    database, settings = installation.database, installation.settings
    monkeypatch.setattr(retrain_policy, "_hours_since", lambda _: 1000)

    def due():
        with database.read() as transaction:
            return retrain_policy.RetrainPolicy(settings).needs_training(transaction)

    first, _ = installation.activate(), installation.activate()
    store.trade(1, users=range(10))
    assert due()
    with database.write() as transaction:
        job = jobs.enqueue(transaction, jobs.JobSpec("itemknn", scheduled=True))
        running, state = jobs.claim(transaction, job, "itemknn"), transaction.state
    assert versions.activate(database, settings, None).version == first

    checkpoint = planted_checkpoint("itemknn")
    origin = Provenance(database=state.database_id, last_interaction=state.last_interaction)
    late = register(
        database, settings, replace(checkpoint, origin=origin), force=False, lease=running
    )
    assert (late.activated, "rollback" in late.message) == (False, True)
    store.trade(1, users=range(10))
    assert not due()
    store.trade(1)
    assert due()
