"""Retraining that starts from the active model.

It keeps the head, counts the features again, and trains the encoder briefly on the users who have
new events. The newest of those events are held out first, to check that the result is as good.
"""

import time
from dataclasses import replace

import numpy as np
import torch

from deepcf.arrays import distinct
from deepcf.config import ModelName
from deepcf.data.events import Events
from deepcf.data.histories import Histories
from deepcf.models.live.model import DeepCFLive
from deepcf.ranking.constraints import NO_ITEMS
from training.data.numbering import Numbering, positions_of
from training.data.snapshot import Snapshot
from training.data.splits import Split, mostly_timed, split_by_time, split_last
from training.engine.context import RunContext
from training.engine.progress import Progress
from training.evaluation.challenger import ActiveModel, comparison, holdout_mask, stored_later
from training.evaluation.evaluator import entrant_of
from training.evaluation.protocols import evaluator_for, questions_for
from training.evaluation.results import MIN_PAIRED_USERS
from training.hyperparams.options import Options
from training.stages import Trained, baselines, refit_on_all
from training.trainers.live.trainer import WarmTrainer

# A training starts from scratch once the last one that did is this old, or the events have grown
# by this share since. That renews the head and the hyper-parameters.
MAX_AGE_DAYS, MAX_GROWTH = 7, 0.5
# Below this many events, a training from scratch takes only seconds.
MIN_EVENTS = 20_000
HOLDOUT_SHARE, MAX_HOLDOUT_EVENTS = 0.4, 20_000  # of the new events
QUESTIONS = 800
# Those that need no counting of their own, and that differ on items new to the user.
LIVE_BASELINES: tuple[ModelName, ...] = ("trending", "pairs")


def can_continue(
    snapshot: Snapshot, name: ModelName, options: Options, active: ActiveModel
) -> bool:
    """Never after an erasure, since the active model's weights owe something to that user."""
    checkpoint, lineage, size = active.checkpoint, active.checkpoint.lineage, len(snapshot.events)
    return (
        lineage is not None
        and name == checkpoint.name == "deepcf-a-live"
        and not options.given
        and checkpoint.origin.rewrites == snapshot.origin.rewrites
        and time.time() - lineage.time < MAX_AGE_DAYS * 86_400
        and MIN_EVENTS <= size <= (1 + MAX_GROWTH) * lineage.events
    )


def continue_training(snapshot: Snapshot, active: ActiveModel, run: RunContext) -> Trained | None:
    """None if too few new events can be held out, or if the result is not good enough."""
    started, run = time.monotonic(), replace(run, resume_folder=None)
    run.report(Progress("preparing"))
    split = _split(snapshot.events, active.later, run.seed)
    if not len(split.holdout):
        return None
    items = Numbering.of(split, snapshot.catalogued)
    split, (champion, n_items) = items.apply_to_split(split), active.entrant(items.keys, items.size)
    questions = min(QUESTIONS, questions_for(n_items))
    users = np.random.default_rng(run.seed).permutation(distinct(split.holdout.user))[:questions]
    evaluator = evaluator_for(split, n_items, users, questions=questions)
    if len(distinct(evaluator.targets.get("new", NO_ITEMS) >> 32)) < MIN_PAIRED_USERS:
        return None
    for view in ("all", "repeats"):  # each would take as long again
        evaluator.targets.pop(view, None)

    name, histories = active.checkpoint.name, Histories.of(split.train)
    assert isinstance(champion.model, DeepCFLive)
    trainer = WarmTrainer(champion.model, sources=positions_of(items.keys, active.keys))
    curve = trainer.refit(histories, holdout_mask(histories.events, items.apply(active.later)), run)
    trainer.model.confirmed = torch.from_numpy(items.confirmed(histories, trainer.model.n_items))
    run.report(Progress("judging"))
    entrants = {str(name): entrant_of(trainer.model), **baselines(LIVE_BASELINES, histories, items)}
    results = evaluator.evaluate(entrants | {"active": champion}, with_popular=True)
    against = comparison(active.version, results[name]["new"], results.pop("active")["new"])
    evaluation = evaluator.summarize(results)
    evaluation.against_active = against
    lead = evaluation.ndcg_delta(name)
    if against.lost or (lead and lead.high < 0):
        return None
    curve += refit_on_all(trainer, items.apply(snapshot.events), split.holdout, items, run)
    keys = items.keys[: trainer.model.n_items]
    return Trained(trainer.model, keys, curve, time.monotonic() - started, evaluation)


def _split(events: Events, later: Events, seed: int) -> Split:
    """The holdout is new to the active model."""
    if mostly_timed(events):
        count = min(HOLDOUT_SHARE * len(later), MAX_HOLDOUT_EVENTS)
        newest = split_by_time(events, count / len(events), "replay")
        holdout = newest.holdout[stored_later(newest, later)]
        return Split.of(events, holdout_mask(events, holdout), "replay")
    holdout = split_last(later, seed).holdout if len(later) else later
    return Split.of(events, holdout_mask(events, holdout), "last")
