"""From events to a model: split, fit, evaluate on the holdout, and refit on all events."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deepcf.arrays import Ints, run_starts
from deepcf.checkpoint import Checkpoint
from deepcf.config import ModelName
from deepcf.data.events import Events
from deepcf.data.histories import Histories
from deepcf.errors import TooLittleDataError
from deepcf.models.base import Model
from deepcf.ranking.ranker import Ranker
from training.data.snapshot import Snapshot
from training.data.splits import split_for_validation
from training.data.validation import ValidationCases
from training.engine.context import RunContext
from training.engine.progress import Epoch, Progress
from training.engine.resume import start_or_continue
from training.evaluation.challenger import ActiveModel, compare_with_active, holdout_mask
from training.evaluation.evaluator import Evaluator
from training.evaluation.metrics import PerUserResults
from training.evaluation.results import BASELINES, Evaluation, View
from training.hyperparams.options import Options
from training.trainers import config_for, trainer_for

MIN_EVENTS, MIN_USERS, MIN_ITEMS = 50, 10, 5
MAX_VALIDATION_CASES = 30_000
EVAL_USER_STEP = 4
MAX_EVAL_CELLS = 200_000_000


@dataclass(frozen=True)
class Trained:
    model: Model[Any]
    keys: Ints  # the events' number for each of the model's items
    curve: list[Epoch]
    seconds: float
    evaluation: Evaluation | None


def train(
    snapshot: Snapshot,
    name: ModelName,
    options: Options,
    run: RunContext,
    active: ActiveModel | None = None,
) -> Checkpoint:
    trained = train_model(snapshot.events, name, options, run, evaluate=True, active=active)
    assert trained.evaluation is not None
    own = trained.evaluation.models[name]
    own.curve, own.seconds = trained.curve, trained.seconds
    item_ids = [snapshot.item_ids[key] for key in trained.keys]
    scores = trained.evaluation.model_dump(mode="json")
    return Checkpoint(name, trained.model, item_ids, snapshot.origin, scores)


def train_model(
    events: Events,
    name: ModelName,
    options: Options,
    run: RunContext,
    *,
    evaluate: bool,
    active: ActiveModel | None = None,
) -> Trained:
    started = time.monotonic()
    run.report(Progress("preparing"))
    require_enough(events)
    events, keys = _reindex_items(events)
    users = events.user[events.weight > 0]
    users = users[run_starts(users)]
    split = split_for_validation(events, run.seed)
    histories = Histories.of(split.train)
    config = config_for(name, options, histories, len(keys), run.deadline - started)
    start_or_continue(run, config)
    trainer = trainer_for(name, config, users, len(keys), run.seed)
    shuffled = np.random.default_rng(run.seed).permutation(np.unique(split.holdout.user))
    reported_users = shuffled[::EVAL_USER_STEP]
    eval_users = reported_users[: max(MAX_EVAL_CELLS // len(keys), 100)]

    evaluator, results = None, dict[str, dict[View, PerUserResults]]()
    before = time.monotonic()
    if evaluate:
        run.report(Progress("yardsticks"))
        evaluator = Evaluator(split, len(keys), eval_users)
        results = {
            other: _evaluate_baseline(other, histories, evaluator)
            for other in BASELINES
            if other != name
        }
    # Evaluating the model takes about as long as the baselines did.
    reserve = time.monotonic() - before

    cases = ValidationCases.of(split, run.seed, MAX_VALIDATION_CASES)
    validation = cases[~np.isin(cases.users, reported_users)]
    first_round = replace(
        run, deadline=replace(run, deadline=run.deadline - reserve).deadline_at(0.85)
    )
    curve = trainer.fit(histories, validation, first_round)
    evaluation = None
    if evaluator is not None:
        run.report(Progress("judging"))
        evaluation = evaluator.summarize({name: _evaluate(evaluator, trainer.model), **results})

    del histories, evaluator  # frees the memory of the first round
    if evaluation is not None and active is not None:
        evaluation.against_active = compare_with_active(
            trainer, keys, active, split, eval_users, run
        )

    split = replace(split, train=split.holdout)
    everything = Histories.of(events)
    curve += trainer.refit(everything, holdout_mask(everything.events, split.holdout), run)
    trainer.model.prepare()
    return Trained(trainer.model, keys, curve, time.monotonic() - started, evaluation)


def require_enough(events: Events) -> None:
    effective = Histories.of(events).events
    positives = effective[effective.weight > 0] if (effective.weight == 0).any() else effective
    starts = np.flatnonzero(run_starts(positives.user))
    varied = np.minimum.reduceat(positives.item, starts) < np.maximum.reduceat(
        positives.item, starts
    )
    needs = {
        "positive events": (len(positives), MIN_EVENTS),
        "users with two or more items": (int(varied.sum()), MIN_USERS),
        "items": (int(np.count_nonzero(np.bincount(positives.item))), MIN_ITEMS),
    }
    missing = [
        f"{least} {what} (there are {have})"
        for what, (have, least) in needs.items()
        if have < least
    ]
    if missing:
        raise TooLittleDataError(
            f"Training needs at least {' and '.join(missing)}; import or post more events."
        )


def _reindex_items(events: Events) -> tuple[Events, Ints]:
    """Numbers the items that have a positive from 0, and drops the events of any other."""
    liked = np.bincount(events.item, events.weight) > 0
    if not (kept := liked[events.item]).all():
        events = events[kept]
    if not liked.all():
        events = replace(events, item=(np.cumsum(liked, dtype=np.int32) - 1)[events.item])
    return events, np.flatnonzero(liked)


def _evaluate_baseline(
    name: ModelName, histories: Histories, evaluator: Evaluator
) -> dict[View, PerUserResults]:
    n_items = len(evaluator.trend)
    trainer = trainer_for(
        name, config_for(name, Options(), histories, n_items), histories.users, n_items, 0
    )
    trainer.refit(histories, np.zeros(len(histories.events), dtype=bool), RunContext())
    return _evaluate(evaluator, trainer.model)


def _evaluate(evaluator: Evaluator, model: Model[Any]) -> dict[View, PerUserResults]:
    model.prepare()
    return evaluator.evaluate(Ranker(model, np.arange(model.n_items), lambda: evaluator.trend))
