"""Trains `deepcf-a-live`: the encoder on the past, then the head on held-out events.

Fitted on the events that trained the embeddings, the head would give those too much credit, and
every target would count towards its own neighbour and trend signals.
"""

import time
from dataclasses import dataclass, replace

import numpy as np
import torch

from deepcf.arrays import Bools
from deepcf.data.histories import Histories
from deepcf.models.live.encoder import HistoryEncoder
from deepcf.models.live.feature_names import Item
from deepcf.models.live.model import DeepCFLive
from deepcf.ranking.ranker import CELLS_PER_BATCH
from training.data.validation import ValidationCases
from training.engine import distributed
from training.engine.context import RunContext
from training.engine.loop import FitConfig, fit
from training.engine.progress import Epoch, Progress
from training.evaluation.early_stopping import ValidationNdcg
from training.trainers.base import Trainer
from training.trainers.cooccurrence import fit_cooccurrence, fit_transitions
from training.trainers.live.head_data import HeadExamples, sample_head_examples
from training.trainers.live.head_loss import ListwiseLoss
from training.trainers.live.next_item import NextItem

# Biases start at this share of log popularity. From zero, the embeddings would spend their first
# epochs learning nothing else.
POPULARITY_START = 0.7
HEAD_EPOCHS, HEAD_RATE, HEAD_DECAY, HEAD_PATIENCE = 12, 0.01, 1.0, 2
# With fewer examples than this, the head moves from its starting weights in proportion.
ENOUGH_EXAMPLES = 200
MAX_TARGETS, MAX_HISTORY_ITEMS, MAX_EXAMPLE_CELLS = 24, 128, 1_500_000_000
STOPPING_EVERY = 6  # of the validation users, these say when the head stops, and the rest fit it
REFIT_FRACTION = 1 / 3  # of the first round's epochs


@dataclass
class LiveTrainer(Trainer):
    model: DeepCFLive
    epochs: int = 0

    def fit(
        self, histories: Histories, validation: ValidationCases, run: RunContext
    ) -> list[Epoch]:
        started = time.monotonic()
        self._count(histories, run)
        # The refit counts again, and that time must be kept for it.
        run = replace(run, deadline=run.deadline - (time.monotonic() - started))
        curve = self._fit_encoder(histories, validation, run)
        self.epochs = len(curve)
        self.model.prepare()
        return curve + self._fit_head(histories, validation, run)

    def refit(self, histories: Histories, was_holdout: Bools, run: RunContext) -> list[Epoch]:
        config, epochs = self.model.config, max(round(self.epochs * REFIT_FRACTION), 1)
        self._count(histories, run)
        fit_config = FitConfig(
            "catch-up", epochs, config.learning_rate / 2, config.weight_decay, deadline=run.deadline
        )
        return fit(NextItem(self.model.encoder, histories, was_holdout), fit_config, run)

    def _count(self, histories: Histories, run: RunContext) -> None:
        run.report(Progress("signals"))
        signals = self.model.signals
        signals.fit(histories)
        fit_cooccurrence(signals.together, histories)
        fit_transitions(signals.nearby, histories)

    def _fit_encoder(
        self, histories: Histories, cases: ValidationCases, run: RunContext
    ) -> list[Epoch]:
        encoder, config = self.model.encoder, self.model.config
        encoder.items.data[:, -1] = self.model.signals.item[:, Item.POPULARITY] * POPULARITY_START
        metric = ValidationNdcg(cases, self.model.n_items)

        @torch.no_grad()
        def validate(averaged: HistoryEncoder) -> float:
            normed, q = averaged.sides(averaged.items)
            return metric.score(lambda batch: averaged.encode(batch, normed) @ q.T)

        fit_config = FitConfig(
            "encoder",
            config.epochs,
            config.learning_rate,
            config.weight_decay,
            deadline=run.deadline_at(0.75),
        )
        return fit(NextItem(encoder, histories), fit_config, run, validate)

    def _fit_head(
        self, histories: Histories, validation: ValidationCases, run: RunContext
    ) -> list[Epoch]:
        users = np.random.default_rng(run.seed).permutation(np.unique(validation.users))
        stops = np.isin(validation.users, users[::STOPPING_EVERY])
        if stops.all():
            return []
        model, events = self.model, histories.events
        trained = np.bincount(events.item, events.weight, model.n_items) > 0
        n_targets = int(np.clip(np.quantile(validation.targets.lengths, 0.9), 1, MAX_TARGETS))
        n_own = int(np.clip(400 * histories.repeated.mean(), 4, MAX_HISTORY_ITEMS))

        def draw(cases: ValidationCases, deadline: float) -> HeadExamples:
            cases, parts = cases[: MAX_EXAMPLE_CELLS // model.n_items], []
            for chunk in cases.chunks(min(CELLS_PER_BATCH // model.n_items, 256)):
                parts.append(sample_head_examples(model, chunk, trained, n_targets, n_own))
                run.report(Progress("candidates", len(parts) * len(chunk) / len(cases)))
                if distributed.broadcast(time.monotonic() > deadline):
                    break
            return HeadExamples.join(parts)

        torch.manual_seed(run.seed)
        tuning = draw(validation[~stops], run.deadline_at(0.4))
        stopping = draw(validation[stops], run.deadline_at(0.15))
        if not len(tuning) or not len(stopping):
            return []
        sample = tuning[:2000]
        model.head.calibrate(sample.features[sample.log_count >= 0].float(), sample.user)
        rate = HEAD_RATE * min(len(tuning) / ENOUGH_EXAMPLES, 1)
        fit_config = FitConfig(
            "head", HEAD_EPOCHS, rate, HEAD_DECAY, HEAD_PATIENCE, run.deadline_at(0.9)
        )
        return fit(
            ListwiseLoss(model.head, model.q, tuning),
            fit_config,
            run.on_cpu(),
            lambda head: ListwiseLoss(head, model.q, stopping).score(),
        )
