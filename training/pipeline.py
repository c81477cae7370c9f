"""From events to a model: split, fit, evaluate on the holdout, and refit on all events."""

import math
import time
from dataclasses import replace

import numpy as np
import torch

from deepcf.arrays import run_starts
from deepcf.checkpoint import Checkpoint
from deepcf.config import ModelName
from deepcf.data.events import Events
from deepcf.data.histories import Histories
from deepcf.data.provenance import Lineage
from training.data.minimum import require_enough
from training.data.numbering import Numbering
from training.data.snapshot import Snapshot
from training.data.splits import Split, split_for_validation
from training.data.validation import ValidationCases
from training.engine.context import RunContext
from training.engine.progress import Progress
from training.engine.resume import start_or_continue
from training.evaluation.challenger import ActiveModel, compare_with_active
from training.evaluation.evaluator import Results, entrant_of
from training.evaluation.protocols import MAX_EVAL_CELLS, evaluator_for, questions_for
from training.evaluation.results import BASELINES
from training.hyperparams.options import Options
from training.stages import Trained, baselines, refit_on_all
from training.trainers import config_for, trainer_for
from training.trainers.basket import fit_baskets
from training.warm_start import can_continue, continue_training

MAX_VALIDATION_CASES = 30_000
EVAL_USER_STEP = 4


def train(
    snapshot: Snapshot,
    name: ModelName,
    options: Options,
    run: RunContext,
    active: ActiveModel | None = None,
    *,
    from_scratch: bool = False,
) -> Checkpoint:
    """It starts from the `active` model if it can, and if that turns out as good."""
    trained, lineage = None, active.checkpoint.lineage if active else None
    if active and lineage and not from_scratch and can_continue(snapshot, name, options, active):
        trained = continue_training(snapshot, active, run)
        lineage = lineage.model_copy(update={"warm_starts": lineage.warm_starts + 1})
    if trained is None:
        trained = train_model(
            snapshot.events, name, options, run, snapshot, evaluate=True, active=active
        )
        usual = not options.given and run.deadline == math.inf
        lineage = Lineage(events=len(snapshot.events), time=time.time()) if usual else None
    assert trained.evaluation is not None
    own = trained.evaluation.models[name]
    own.curve, own.seconds = trained.curve, trained.seconds
    item_ids = [snapshot.item_ids[key] for key in trained.keys]
    scores = trained.evaluation.model_dump(mode="json")
    return Checkpoint(name, trained.model, item_ids, snapshot.origin, scores, lineage)


def train_model(
    events: Events,
    name: ModelName,
    options: Options,
    run: RunContext,
    catalogue: Snapshot | Split | None = None,
    *,
    evaluate: bool = False,
    active: ActiveModel | None = None,
) -> Trained:
    started = time.monotonic()
    run.report(Progress("preparing"))
    require_enough(events)
    split = split_for_validation(events, run.seed)
    items = Numbering.of(split.with_catalogue(catalogue or split))
    split, n_items = items.apply_to_split(split), len(items.keys)
    users = events.user[events.weight > 0]
    users = users[run_starts(users)]
    histories = Histories.of(split.train)
    config = config_for(name, options, histories, n_items, run.deadline - started)
    start_or_continue(run, config)
    shuffled = np.random.default_rng(run.seed).permutation(np.unique(split.holdout.user))
    reported_users = shuffled[::EVAL_USER_STEP]
    eval_users = reported_users[: max(MAX_EVAL_CELLS // n_items, 100)]

    evaluator, results = None, Results()
    before = time.monotonic()
    if evaluate:
        run.report(Progress("yardsticks"))
        evaluator = evaluator_for(split, items.size, eval_users, questions=questions_for(n_items))
        others = [other for other in BASELINES if other != name]
        results = evaluator.evaluate(baselines(others, histories, items), with_popular=True)
    # Evaluating the model takes about as long as the baselines did.
    reserve = time.monotonic() - before

    trainer = trainer_for(name, config, users, n_items, run.seed, items.descriptions)
    trainer.model.confirmed = torch.from_numpy(items.confirmed(histories, n_items))
    cases = ValidationCases.of(split, run.seed, MAX_VALIDATION_CASES)
    validation = cases[~np.isin(cases.users, reported_users)]
    first_round = replace(
        run, deadline=replace(run, deadline=run.deadline - reserve).deadline_at(0.85)
    )
    curve = trainer.fit(histories, validation, first_round)
    evaluation = None
    if evaluator is not None:
        run.report(Progress("judging"))
        own = evaluator.evaluate({name: entrant_of(trainer.model)})
        evaluation = evaluator.summarize(own | results)
        fit_baskets(trainer.model, split, run)

    del histories, evaluator, cases, validation  # frees the memory of the first round
    if evaluation is not None and active is not None:
        evaluation.against_active = compare_with_active(
            trainer, items, active, split, eval_users, run
        )

    holdout = split.holdout
    del split
    curve += refit_on_all(trainer, items.apply(events), holdout, items, run)
    keys = items.keys[: trainer.model.n_items]
    return Trained(trainer.model, keys, curve, time.monotonic() - started, evaluation)
