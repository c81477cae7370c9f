"""Fits the head by replaying the held-out events through the live state that serves.

Fitted on the events that trained the embeddings, the head would give those too much credit, and
every target would count towards its own features. Fitted on a live state that stood still, it
would learn that trends are stale.
"""

import time

import numpy as np
import torch

from deepcf.data.histories import Histories
from deepcf.models.live.feature_names import CANDIDATE_FEATURES
from deepcf.models.live.head import Head, initial_weight
from deepcf.models.live.model import DeepCFLive
from deepcf.ranking.ranker import CELLS_PER_BATCH, Ranker
from training.data.timeline import Timeline
from training.data.validation import ValidationCases
from training.engine import distributed
from training.engine.context import RunContext
from training.engine.loop import FitConfig, fit
from training.engine.progress import Epoch, Progress
from training.trainers.live.head_data import ExampleShape, HeadExamples, sample_head_examples
from training.trainers.live.head_loss import ListwiseLoss
from training.trainers.live.launches import Launches
from training.trainers.logit import Choices, Prior, fit_logit

EPOCHS, RATE, DECAY, PATIENCE = 12, 0.007, 0.7, 2
# With fewer examples than this, only the plain weights are fitted.
ENOUGH_EXAMPLES = 1000
MAX_TARGETS, MAX_HISTORY_ITEMS, MAX_EXAMPLE_CELLS = 24, 128, 1_500_000_000
STOPPING_EVERY = 6  # of the validation users, these say when the head stops, and the rest fit it
# So many consecutive steps share the live state as it was before the first of them.
STEPS_TOGETHER = 10
# The linear part picks the candidates. Its weights are first corrected after this many examples.
FIRST_EXAMPLES = 500
UNTRAINED_SHARE = 0.03  # of the targets, at least
PRIOR = Prior(
    {name: initial_weight(name) for name in CANDIDATE_FEATURES},
    {
        "user_item.": 1.0,
        "neighbour.lasting": 1.0,
        "gmf": 0.3,
        "cold.flag": 0.5,
        "cold.launched": 1.0,
    },
    optional=(
        ("gmf",),
        ("neighbour.recent", "neighbour.transition"),
        ("item.short", "item.medium", "item.long", "item.repeat"),
        ("item.age", "item.idle", "live.age", "live.idle"),
        ("live.trend_10", "live.trend_1_hour", "live.trend_6"),
        ("live.trend_1_day", "live.trend_3"),
        ("live.trend_14", "live.trend_90", "live.people"),
        ("pair.last_",),
        ("pair.recent", "pair.lasting"),
        ("pair.peer", "pair.close"),
    ),
    # An item may yet be new, viral or described.
    kept=("untrained.", "live.burst", "pair.", "text.", "cold."),
)


def fit_head(
    model: DeepCFLive,
    histories: Histories,
    cases: ValidationCases,
    run: RunContext,
    *,
    fitted: bool = False,
) -> list[Epoch]:
    """First its plain weights, and then all of it, until that stops helping some other users.

    A head that is `fitted` already goes on from where it is.
    """
    if not len(cases):
        return []
    torch.manual_seed(run.seed)
    head, examples = model.head, _replay(model, histories, cases, run, fitted)
    if not len(examples):
        return []
    if not fitted:
        _fit_weights(head, examples)
    users = np.random.default_rng(run.seed).permutation(np.unique(cases.users))
    stops = torch.isin(examples.owner, torch.from_numpy(users[::STOPPING_EVERY]))
    if len(examples) < ENOUGH_EXAMPLES or stops.all() or not stops.any():
        return []
    tuning, stopping, q = examples[~stops], examples[stops], model.q_and_untrained()
    del examples
    if not (fitted and head.scale.any()):
        sample = tuning[:: len(tuning) // 2000 + 1]
        head.calibrate(sample.features[sample.log_count >= 0].float(), sample.user)
    return fit(
        ListwiseLoss(head, q, tuning),
        FitConfig("head", EPOCHS, RATE, DECAY, PATIENCE, run.deadline_at(0.9)),
        run.on_cpu(),
        lambda averaged: ListwiseLoss(averaged, q, stopping).score(),
    )


def _replay(
    model: DeepCFLive,
    histories: Histories,
    cases: ValidationCases,
    run: RunContext,
    corrected: bool,
) -> HeadExamples:
    split, targets, deadline = cases.split, cases.targets, run.deadline_at(0.5)
    shape = ExampleShape(
        int(np.clip(np.quantile(targets.lengths, 0.9), 1, MAX_TARGETS)),
        int(np.clip(400 * histories.repeated.mean(), 4, MAX_HISTORY_ITEMS)),
        max(UNTRAINED_SHARE - float(np.mean(targets.events.item >= model.n_items)), 0.0),
    )
    launches = Launches.of(split, model.n_items, run.seed)
    timeline = Timeline(split, n_items := launches.n_items)
    ranker = Ranker(model, np.arange(model.n_items), timeline.trend, launches.content)
    cases = cases[: MAX_EXAMPLE_CELLS // n_items]
    together = STEPS_TOGETHER if split.is_replay else min(CELLS_PER_BATCH // n_items, 256)
    parts = list[HeadExamples]()
    for chunk in (cases.in_time_order() if split.is_replay else cases).chunks(together):
        timeline.reveal_before(int(chunk.moments[0]), int(chunk.users[0]))
        launching = launches if len(launches.originals) and len(parts) % 2 == 0 else None
        parts.append(sample_head_examples(model, ranker, chunk, shape, launching))
        run.report(Progress("candidates", len(parts) * len(chunk) / len(cases)))
        if distributed.broadcast(time.monotonic() > deadline):
            break
        if not corrected and (corrected := sum(map(len, parts)) >= FIRST_EXAMPLES):
            _fit_weights(model.head, HeadExamples.join(parts))
    return HeadExamples.join(parts)


def _fit_weights(head: Head, examples: HeadExamples) -> None:
    head.weights.data = fit_logit(
        Choices(examples.features, examples.log_count, examples.target),
        PRIOR,
        head.weights.data,
        head.used,
    )
