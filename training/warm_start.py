"""Retraining that starts from the active model.

The events that came since its training are the holdout, and it takes the place of the first round's
encoder. Its head is tuned on their replay, and its encoder then trains briefly on their users.
"""

import time
from dataclasses import replace

import numpy as np

from deepcf.arrays import distinct
from deepcf.config import ModelName
from deepcf.data.events import Events
from deepcf.data.histories import Histories
from deepcf.models.live.model import DeepCFLive
from deepcf.ranking.constraints import NO_ITEMS
from training.data.numbering import Numbering
from training.data.snapshot import Snapshot
from training.data.splits import Method, Split, mostly_timed
from training.data.validation import ValidationCases
from training.engine.context import RunContext
from training.engine.progress import Progress
from training.evaluation.challenger import ActiveModel, comparison, holdout_mask
from training.evaluation.evaluator import entrant_of
from training.evaluation.protocols import evaluator_for, questions_for
from training.evaluation.results import MIN_PAIRED_USERS
from training.hyperparams.options import Options
from training.stages import Trained, baselines, refit_on_all
from training.trainers.live.trainer import WarmTrainer
from training.trainers.live.transfer import with_own_head

# A training starts from scratch once the last one that did is this old, or the events have grown
# by this share since. That renews the hyper-parameters and the older embeddings.
MAX_AGE_DAYS, MAX_GROWTH = 7, 0.5
# It also does once this share of the items have another text, which renews the vocabulary.
MAX_REDESCRIBED = 0.25
# Below this many events, a training from scratch takes only seconds.
MIN_EVENTS = 20_000
MAX_CASES, QUESTIONS, REPORTED_USER_STEP = 8_000, 800, 4
# Late events make a poor replay: this share of the new ones may be older than most of the rest.
MAX_LATE_SHARE = 0.2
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
        and _share_redescribed(snapshot, active) <= MAX_REDESCRIBED
    )


def _share_redescribed(snapshot: Snapshot, active: ActiveModel) -> float:
    model = active.checkpoint.model
    assert isinstance(model, DeepCFLive)
    now = snapshot.descriptions.take(active.keys).terms.fingerprints
    return float(np.mean(now != model.encoder.fingerprints.numpy()))


def continue_training(snapshot: Snapshot, active: ActiveModel, run: RunContext) -> Trained | None:
    """None if the new events cannot tell whether the result is good enough, or if it is not."""
    started, run = time.monotonic(), replace(run, resume_folder=None)
    run.report(Progress("preparing"))
    if (split := _split(snapshot.events, active.later)) is None or active.keys.min() < 0:
        return None
    items = Numbering.of(split.with_catalogue(snapshot), active.keys)
    split, (champion, n_items) = items.apply_to_split(split), active.entrant(items.keys, items.size)
    questions = min(QUESTIONS, questions_for(n_items))
    users = np.random.default_rng(run.seed).permutation(distinct(split.holdout.user))
    reported = users[::REPORTED_USER_STEP]
    evaluator = evaluator_for(split, n_items, reported[:questions], questions=questions)
    if len(distinct(evaluator.targets.get("new", NO_ITEMS) >> 32)) < MIN_PAIRED_USERS:
        return None
    for view in ("all", "repeats"):  # each would take as long again
        evaluator.targets.pop(view, None)

    name, histories = active.checkpoint.name, Histories.of(split.train)
    assert isinstance(champion.model, DeepCFLive)
    trainer = WarmTrainer(with_own_head(champion.model), items.descriptions)
    cases = ValidationCases.of(split, run.seed, MAX_CASES)
    curve = trainer.fit(histories, cases[~np.isin(cases.users, reported)], run)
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


def _split(events: Events, later: Events) -> Split | None:
    method: Method = "replay" if mostly_timed(events) else "last"
    split = Split.of(events, holdout_mask(events, later), method)
    if not len(split.train) or not len(split.holdout):
        return None
    late = split.holdout.moment < np.quantile(split.train.moment, 0.99, method="lower")
    return None if late.mean() > MAX_LATE_SHARE else split
