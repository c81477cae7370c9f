"""Champion and challenger: a new model against the active one, on events new to both."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from deepcf.arrays import Bools, Ints
from deepcf.checkpoint import Checkpoint
from deepcf.data.events import Events
from deepcf.data.histories import Histories
from training.data.numbering import Numbering, positions_of
from training.data.splits import Split
from training.engine.context import RunContext
from training.engine.progress import Progress
from training.evaluation.evaluator import Entrant, entrant_of
from training.evaluation.metrics import ListResults
from training.evaluation.protocols import evaluator_for, questions_for
from training.evaluation.results import MIN_PAIRED_USERS, ActiveComparison, primary_view
from training.trainers.base import Trainer


@dataclass(frozen=True)
class ActiveModel:
    version: str
    checkpoint: Checkpoint
    keys: Ints  # the snapshot's number for each of the model's items, or -1
    later: Events  # stored since its own snapshot

    def entrant(self, keys: Ints, n_items: int) -> tuple[Entrant, int]:
        """Among `n_items` items, the first of which are `keys`, and their number with its own.

        Items that only this model knows are numbered last, and are never listed.
        """
        theirs = positions_of(self.keys, keys)
        lost = np.flatnonzero(theirs < 0)
        theirs[lost] = n_items + np.arange(len(lost))
        return Entrant(self.checkpoint.model, theirs), n_items + len(lost)


def compare_with_active(
    trainer: Trainer,
    items: Numbering,
    active: ActiveModel,
    split: Split,
    users: Ints,
    run: RunContext,
) -> ActiveComparison:
    unseen = _stored_later(split, items.apply(active.later))
    unseen_holdout, known = split.holdout[unseen], split.holdout[~unseen]
    if not np.isin(unseen_holdout.user[unseen_holdout.weight > 0], users).any():
        return ActiveComparison(version=active.version)
    run.report(Progress("judging against the active model"))
    champion, n_items = active.entrant(items.keys, items.size)
    before = Events.join([split.train, known]) if len(known) else split.train
    later = replace(split, train=before, holdout=unseen_holdout)
    evaluator = evaluator_for(later, n_items, users, questions=questions_for(n_items))
    if (view := primary_view(evaluator.targets)) is None:
        return ActiveComparison(version=active.version)
    theirs = evaluator.evaluate({"active": champion})["active"][view]
    if theirs.n_users < MIN_PAIRED_USERS:
        return ActiveComparison(version=active.version, users=theirs.n_users)
    if len(known):
        # The active model has learned from recent events held out here. Where tastes move,
        # that head start alone would refuse every frequent retraining, so it is taken away.
        histories = Histories.of(before)
        brief = replace(run, deadline=run.deadline_at(0.5), resume_folder=None)
        trainer.refit(histories, holdout_mask(histories.events, known), brief)
    ours = evaluator.evaluate({"new": entrant_of(trainer.model)})["new"][view]
    return comparison(active.version, ours, theirs)


def comparison(version: str, ours: ListResults, theirs: ListResults) -> ActiveComparison:
    ndcg, lead = float(ours.ndcg.mean()), ours.lead_over(theirs)
    return ActiveComparison(version=version, users=ours.n_users, ndcg=ndcg, lead=lead)


def holdout_mask(events: Events, holdout: Events) -> Bools:
    """The events that were held out: those of the same user, item and moment."""
    was_holdout = np.isin(events.moment, holdout.moment)
    was_holdout[was_holdout] = np.isin(events[was_holdout].pair, holdout.pair)
    return was_holdout


def _stored_later(split: Split, later: Events) -> Bools:
    """The held-out events that are in `later`. An untimed one may have an older twin."""

    def marks(events: Events) -> list[tuple[int, int]]:
        alike = events[holdout_mask(events, split.holdout)]
        return list(zip(alike.pair.tolist(), alike.moment.tolist(), strict=True))

    holdout = marks(split.holdout)
    older = Counter(marks(split.train) + holdout) - Counter(marks(later))
    return np.array([mark not in older for mark in holdout], dtype=bool)
