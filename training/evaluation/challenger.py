"""A new model against the active one, on events that neither has learned from."""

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
from training.engine.context import Run
from training.engine.progress import Progress
from training.evaluation.evaluator import Exam
from training.evaluation.metrics import mean
from training.evaluation.results import LEAST_DUEL_USERS, Duel
from training.trainers.base import Trainer


@dataclass(frozen=True)
class Rival:
    version: str
    model: Model[Any]
    keys: Ints  # the snapshot's number for each of the model's items, or -1
    later: Events  # stored since its own snapshot


def duel(trainer: Trainer, keys: Ints, rival: Rival, split: Split, users: Ints, run: Run) -> Duel:
    """`keys` has the snapshot's number for each item of `split`, in rising order."""
    unseen = _stored_later(split, keys, rival.later)
    contested, known = split.held[unseen], split.held[~unseen]
    if not np.isin(contested.user[contested.weight > 0], users).any():
        return Duel(version=rival.version)
    run.report(Progress("judging against the active model"))
    # Items that only the rival knows are numbered after the rest, outside the exam's catalogue.
    theirs, lost = np.searchsorted(keys, rival.keys), ~np.isin(rival.keys, keys)
    theirs[lost] = len(keys) + np.arange(lost.sum())
    before = Events.join([split.train, known]) if len(known) else split.train
    exam = Exam(Split(before, contested, split.method), len(keys) + int(lost.sum()), users)
    taken = exam.take(Ranker(rival.model, theirs, lambda: exam.trend))
    if not taken:
        return Duel(version=rival.version)
    view, outcomes = next(iter(taken.items()))
    if len(outcomes.ndcg) < LEAST_DUEL_USERS:
        return Duel(version=rival.version, users=len(outcomes.ndcg))
    if len(known):
        # The rival has learned from recent events that were held out here. Where tastes move,
        # that head start alone would refuse every frequent retraining, so it is taken away.
        histories = Histories.of(before)
        brief = replace(run, deadline=run.after(0.5), resume_folder=None)
        trainer.catch_up(histories, held_out(histories.events, known), brief)
    trainer.model.prepare()
    ours = exam.take(Ranker(trainer.model, np.arange(len(keys)), lambda: exam.trend))[view].ndcg
    lead = mean(ours - outcomes.ndcg, -1.0)
    return Duel(version=rival.version, users=len(ours), ndcg=float(ours.mean()), lead=lead)


def held_out(events: Events, held: Events) -> Bools:
    """The events that were held out: those of the same user, item and moment."""
    fresh = np.isin(events.moment, held.moment)
    fresh[fresh] = np.isin(events[fresh].pair, held.pair)
    return fresh


def _stored_later(split: Split, keys: Ints, later: Events) -> Bools:
    """The held-out events that are in `later`. An untimed one may have an older twin."""
    later = later[np.isin(later.item, keys)]
    later = replace(later, item=np.searchsorted(keys, later.item))

    def marks(events: Events) -> list[tuple[int, int]]:
        alike = events[held_out(events, split.held)]
        return list(zip(alike.pair.tolist(), alike.moment.tolist(), strict=True))

    held = marks(split.held)
    older = Counter(marks(split.train) + held) - Counter(marks(later))
    return np.array([mark not in older for mark in held], dtype=bool)
