"""From events to a model: hold some out, learn, judge, and then learn from those too."""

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
from training.data.validation import Questions
from training.engine.context import Run
from training.engine.cpu_tuning import tune_process
from training.engine.progress import Epoch, Progress
from training.engine.resume import start_or_continue
from training.evaluation.challenger import Rival, duel, held_out
from training.evaluation.evaluator import Exam
from training.evaluation.metrics import Outcomes
from training.evaluation.results import YARDSTICKS, Evaluation, View
from training.hyperparams.options import Options
from training.trainers import config_for, trainer_for

LEAST_EVENTS, LEAST_USERS, LEAST_ITEMS = 50, 10, 5
MOST_QUESTIONS = 30_000
JUDGE_EVERY = 4
MOST_JUDGED_CELLS = 200_000_000


@dataclass(frozen=True)
class Trained:
    model: Model[Any]
    keys: Ints  # the events' number for each of the model's items
    curve: list[Epoch]
    seconds: float
    evaluation: Evaluation | None


def train(
    snapshot: Snapshot, name: ModelName, options: Options, run: Run, rival: Rival | None = None
) -> Checkpoint:
    trained = train_model(snapshot.events, name, options, run, judge=True, rival=rival)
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
    run: Run,
    *,
    judge: bool,
    rival: Rival | None = None,
) -> Trained:
    started = time.monotonic()
    tune_process()
    run.report(Progress("preparing"))
    require_enough(events)
    events, keys = _own_items(events)
    users = events.user[events.weight > 0]
    users = users[run_starts(users)]
    split = split_for_validation(events, run.seed)
    histories = Histories.of(split.train)
    config = config_for(name, options, histories, len(keys), run.deadline - started)
    start_or_continue(run, config)
    trainer = trainer_for(name, config, users, len(keys), run.seed)
    judged = np.random.default_rng(run.seed).permutation(np.unique(split.held.user))[::JUDGE_EVERY]
    examined = judged[: max(MOST_JUDGED_CELLS // len(keys), 100)]

    exam, taken = None, dict[str, dict[View, Outcomes]]()
    before = time.monotonic()
    if judge:
        run.report(Progress("yardsticks"))
        exam = Exam(split, len(keys), examined)
        taken = {other: _yardstick(other, histories, exam) for other in YARDSTICKS if other != name}
    # Judging the model takes about as long as the yardsticks did.
    reserve = time.monotonic() - before

    questions = Questions.of(split, run.seed, MOST_QUESTIONS)
    validation = questions[~np.isin(questions.users, judged)]
    first_round = replace(run, deadline=replace(run, deadline=run.deadline - reserve).after(0.85))
    curve = trainer.learn(histories, validation, first_round)
    evaluation = None
    if exam is not None:
        run.report(Progress("judging"))
        evaluation = exam.mark({name: _take(exam, trainer.model), **taken})

    del histories, exam  # frees the memory of the first round
    if evaluation is not None and rival is not None:
        evaluation.against_active = duel(trainer, keys, rival, split, examined, run)

    split = replace(split, train=split.held)
    everything = Histories.of(events)
    curve += trainer.catch_up(everything, held_out(everything.events, split.held), run)
    trainer.model.prepare()
    return Trained(trainer.model, keys, curve, time.monotonic() - started, evaluation)


def require_enough(events: Events) -> None:
    standing = Histories.of(events).events
    positives = standing[standing.weight > 0] if (standing.weight == 0).any() else standing
    starts = np.flatnonzero(run_starts(positives.user))
    varied = np.minimum.reduceat(positives.item, starts) < np.maximum.reduceat(
        positives.item, starts
    )
    needs = {
        "positive events": (len(positives), LEAST_EVENTS),
        "users with two or more items": (int(varied.sum()), LEAST_USERS),
        "items": (int(np.count_nonzero(np.bincount(positives.item))), LEAST_ITEMS),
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


def _own_items(events: Events) -> tuple[Events, Ints]:
    """Numbers the items that have a positive from 0, and drops the events of any other."""
    liked = np.bincount(events.item, events.weight) > 0
    if not (kept := liked[events.item]).all():
        events = events[kept]
    if not liked.all():
        events = replace(events, item=(np.cumsum(liked, dtype=np.int32) - 1)[events.item])
    return events, np.flatnonzero(liked)


def _yardstick(name: ModelName, histories: Histories, exam: Exam) -> dict[View, Outcomes]:
    n_items = len(exam.trend)
    trainer = trainer_for(
        name, config_for(name, Options(), histories, n_items), histories.users, n_items, 0
    )
    trainer.catch_up(histories, np.zeros(len(histories.events), dtype=bool), Run())
    return _take(exam, trainer.model)


def _take(exam: Exam, model: Model[Any]) -> dict[View, Outcomes]:
    model.prepare()
    return exam.take(Ranker(model, np.arange(model.n_items), lambda: exam.trend))
