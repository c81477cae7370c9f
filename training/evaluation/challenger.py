"""Champion and challenger: a new model against the active one, on events new to both."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from deepcf.arrays import Bools, Ints
from deepcf.data.events import Events
from deepcf.data.histories import Histories
from deepcf.models.base import Model
from deepcf.ranking.ranker import Ranker
from training.data.splits import Split
from training.engine.context import RunContext
from training.engine.progress import Progress
from training.evaluation.evaluator import Evaluator
from training.evaluation.metrics import mean_with_ci
from training.evaluation.results import MIN_PAIRED_USERS, ActiveComparison
from training.trainers.base import Trainer


@dataclass(frozen=True)
class ActiveModel:
    version: str
    model: Model[Any]
    keys: Ints  # the snapshot's number for each of the model's items, or -1
    later: Events  # stored since its own snapshot


def compare_with_active(
    trainer: Trainer, keys: Ints, active: ActiveModel, split: Split, users: Ints, run: RunContext
) -> ActiveComparison:
    """`keys` has the snapshot's number for each item of `split`, in rising order."""
    unseen = _stored_later(split, keys, active.later)
    unseen_holdout, known = split.holdout[unseen], split.holdout[~unseen]
    if not np.isin(unseen_holdout.user[unseen_holdout.weight > 0], users).any():
        return ActiveComparison(version=active.version)
    run.report(Progress("judging against the active model"))
    # Items that only the active model knows are numbered last, outside the evaluated catalogue.
    theirs, lost = np.searchsorted(keys, active.keys), ~np.isin(active.keys, keys)
    theirs[lost] = len(keys) + np.arange(lost.sum())
    before = Events.join([split.train, known]) if len(known) else split.train
    evaluator = Evaluator(
        Split(before, unseen_holdout, split.method), len(keys) + int(lost.sum()), users
    )
    results = evaluator.evaluate(Ranker(active.model, theirs, lambda: evaluator.trend))
    if not results:
        return ActiveComparison(version=active.version)
    view, per_user = next(iter(results.items()))
    if len(per_user.ndcg) < MIN_PAIRED_USERS:
        return ActiveComparison(version=active.version, users=len(per_user.ndcg))
    if len(known):
        # The active model has learned from recent events held out here. Where tastes move,
        # that head start alone would refuse every frequent retraining, so it is taken away.
        histories = Histories.of(before)
        brief = replace(run, deadline=run.deadline_at(0.5), resume_folder=None)
        trainer.refit(histories, holdout_mask(histories.events, known), brief)
    trainer.model.prepare()
    challenger = Ranker(trainer.model, np.arange(len(keys)), lambda: evaluator.trend)
    ours = evaluator.evaluate(challenger)[view].ndcg
    lead = mean_with_ci(ours - per_user.ndcg, -1.0)
    return ActiveComparison(
        version=active.version, users=len(ours), ndcg=float(ours.mean()), lead=lead
    )


def holdout_mask(events: Events, holdout: Events) -> Bools:
    """The events that were held out: those of the same user, item and moment."""
    was_holdout = np.isin(events.moment, holdout.moment)
    was_holdout[was_holdout] = np.isin(events[was_holdout].pair, holdout.pair)
    return was_holdout


def _stored_later(split: Split, keys: Ints, later: Events) -> Bools:
    """The held-out events that are in `later`. An untimed one may have an older twin."""
    later = later[np.isin(later.item, keys)]
    later = replace(later, item=np.searchsorted(keys, later.item))

    def marks(events: Events) -> list[tuple[int, int]]:
        alike = events[holdout_mask(events, split.holdout)]
        return list(zip(alike.pair.tolist(), alike.moment.tolist(), strict=True))

    holdout = marks(split.holdout)
    older = Counter(marks(split.train) + holdout) - Counter(marks(later))
    return np.array([mark not in older for mark in holdout], dtype=bool)
