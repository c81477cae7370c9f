import shutil
from dataclasses import replace
from time import monotonic

import pytest
import torch

from app.jobs import retrain_policy
from app.jobs.train import TrainRequest, train_and_register
from app.registry.register import register
from app.registry.versions import activate
from app.schemas.fields import now
from app.schemas.records import Interaction
from app.store import jobs, users
from app.store.interactions import add_interactions
from app.store.models import list_versions
from deepcf.errors import DeepCFError
from tests.support.planted import planted_checkpoint
from training.engine.context import RunContext
from training.engine.progress import silent
from training.engine.resume import LoopState, load_state, save_state
from training.hyperparams import live_defaults
from training.hyperparams.options import Options


def active(database):
    with database.read() as transaction:
        return transaction.state.active_model


def add(database, count):
    with database.write() as transaction:
        add_interactions(
            transaction,
            [[Interaction("late", str(at), time=now()) for at in range(count)]],
            all_or_nothing=True,
        )


def test_rollback_steps_back_through_versions_that_still_load(database, settings, planted):
    checkpoint = replace(planted_checkpoint("itemknn"), origin=planted)
    first, second, third = (
        register(database, settings, checkpoint, force=False).version for _ in range(3)
    )
    assert [activate(database, settings, None).version for _ in range(2)] == [second, first]
    with pytest.raises(DeepCFError, match="was active before this one"):
        activate(database, settings, None)
    shutil.rmtree(settings.checkpoints / third)
    with pytest.raises(DeepCFError, match="missing or damaged"):
        activate(database, settings, third)
    assert active(database) == first


def test_old_checkpoints_are_pruned_but_never_the_one_to_roll_back_to(database, settings, planted):
    settings, checkpoint = (
        settings.model_copy(update={"keep_checkpoints": 1}),
        replace(planted_checkpoint("itemknn"), origin=planted),
    )
    versions = [register(database, settings, checkpoint, force=False).version for _ in range(4)]
    with database.read() as transaction:
        assert {one.version for one in list_versions(transaction)} == set(versions[-2:])
    assert {path.name for path in settings.checkpoints.iterdir()} == set(versions[-2:])


def test_a_checkpoint_of_another_database_is_refused(database, settings):
    with pytest.raises(DeepCFError, match="another database"):
        register(database, settings, planted_checkpoint("itemknn"), force=True)


@pytest.mark.parametrize(
    ("meanwhile", "resumed"),
    [
        (lambda database: add(database, 5), True),
        (lambda database: add(database, 500), False),
        (lambda database: users.erase(database, "u1"), False),
    ],
    ids=["a few events", "many events", "an erasure"],
)
def test_an_interrupted_training_is_resumed_unless_its_events_are_out_of_date(
    database, settings, planted, meanwhile, resumed
):
    def stop(progress):
        if progress.loss is not None and progress.score is not None:
            raise KeyboardInterrupt

    request = TrainRequest("gmf", "cpu", Options(epochs=3))
    with pytest.raises(KeyboardInterrupt):
        train_and_register(database, settings, request, stop)
    assert active(database) is None
    meanwhile(database)
    assert train_and_register(database, settings, request, silent).resumed == resumed


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_interrupted_training_with_a_time_limit_can_be_run_again_without(
    database, settings, planted, monkeypatch
):
    def stop(progress):
        if progress.stage == "catch-up":
            raise KeyboardInterrupt

    # As on larger data, a wider network now needs more time than the limit gives.
    for name, value in {"SMALL": 0, "WIDE_DENSITY": 0, "LARGE_CONFIG_SECONDS": 1}.items():
        monkeypatch.setattr(live_defaults, name, value)
    request = TrainRequest("deepcf-a-live", "cpu", Options(epochs=2), force=True)
    with pytest.raises(KeyboardInterrupt):
        train_and_register(database, settings, replace(request, deadline=monotonic() + 600), stop)
    outcome = train_and_register(database, settings, request, silent)
    assert (outcome.activated, outcome.resumed) == (True, False)


def test_a_stage_that_goes_on_drops_the_stages_that_were_built_on_it(tmp_path):
    run, state = RunContext(resume_folder=tmp_path), LoopState([], {"a": torch.ones(1)}, {}, {}, {})
    for stage in ("encoder", "head", "encoder"):
        save_state(run, stage, state)
    assert (bool(load_state(run, "encoder")), load_state(run, "head")) == (True, None)


def test_the_worker_trains_after_enough_events_or_any_and_enough_time(
    database, settings, planted, monkeypatch
):
    def due(hours_later=0):
        monkeypatch.setattr(
            retrain_policy, "now", lambda: now() + hours_later * retrain_policy.MICROSECONDS_AN_HOUR
        )
        with database.read() as transaction:
            return retrain_policy.RetrainPolicy(settings).needs_training(transaction)

    assert due()
    register(
        database, settings, replace(planted_checkpoint("itemknn"), origin=planted), force=False
    )
    assert not due(hours_later=25)
    add(database, 1)
    assert (due(), due(hours_later=25)) == (False, True)
    add(database, 300)
    assert due()
    with database.write() as transaction:
        job = jobs.enqueue(transaction, jobs.JobSpec("itemknn"))
        jobs.finish(transaction, jobs.claim(transaction, job, "itemknn"), "failed", "No memory.")
    assert (due(), due(hours_later=1)) == (False, True)


@pytest.mark.parametrize(("people", "due"), [(1, False), (60, True)])
def test_the_worker_trains_sooner_when_many_people_are_on_untrained_items(
    database, settings, planted, monkeypatch, people, due
):
    checkpoint = replace(planted_checkpoint("itemknn"), origin=planted)
    register(database, settings, checkpoint, force=True)
    rows = [Interaction(f"u{at % people}", f"story {at}") for at in range(60)]
    rows += [Interaction(f"u{at}", "g0-0", time=at) for at in range(100, 160)]
    with database.write() as transaction:
        add_interactions(transaction, [rows], all_or_nothing=True)
    with database.read() as transaction:
        assert not retrain_policy.RetrainPolicy(settings).needs_training(transaction)
        monkeypatch.setattr(retrain_policy, "_hours_since", lambda _: 1.0)
        assert (policy := retrain_policy.RetrainPolicy(settings)).needs_training(transaction) == due
    add(database, 1)  # as between the worker's look and its taking the write lock
    with database.read() as transaction:
        assert policy.needs_training(transaction) == due
