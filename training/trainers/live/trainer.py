"""Trains `deepcf-a-live`: the encoder on the past, then the head on held-out events.

Fitted on the events that trained the embeddings, the head would give those too much credit, and
every answer would count towards its own neighbour and trend signals.
"""

import time
from dataclasses import dataclass, replace

import numpy as np
import torch

from deepcf.arrays import Bools
from deepcf.data.histories import Histories
from deepcf.models.live.encoder import HistoryEncoder
from deepcf.models.live.model import Live
from deepcf.ranking.ranker import CELLS_AT_ONCE
from training.data.validation import Questions
from training.engine import distributed
from training.engine.context import Run
from training.engine.loop import Schedule, fit
from training.engine.progress import Epoch, Progress
from training.evaluation.early_stopping import Quiz
from training.trainers.base import Trainer
from training.trainers.cooccurrence import count_nearby, count_together
from training.trainers.live.head_data import Slates, draw_slates
from training.trainers.live.head_loss import RankSlates
from training.trainers.live.next_item import NextItem

# Biases start at this share of log popularity. From zero, the embeddings would spend their first
# epochs learning nothing else.
POPULARITY_START = 0.7
HEAD_EPOCHS, HEAD_RATE, HEAD_DECAY, HEAD_PATIENCE = 12, 0.01, 1.0, 2
# With fewer slates than this, the head moves from its starting weights in proportion.
ENOUGH_SLATES = 200
MOST_ANSWERS, MOST_OWN, MOST_SLATE_CELLS = 24, 128, 1_500_000_000
STOPPING_EVERY = 6  # of the validation users, these say when the head stops, and the rest fit it
CATCH_UP_SHARE = 1 / 3  # of the first round's epochs


@dataclass
class LiveTrainer(Trainer):
    model: Live
    epochs: int = 0

    def learn(self, histories: Histories, validation: Questions, run: Run) -> list[Epoch]:
        started = time.monotonic()
        self._count(histories, run)
        # Catching up counts again, and that time must be kept for it.
        run = replace(run, deadline=run.deadline - (time.monotonic() - started))
        curve = self._learn_encoder(histories, validation, run)
        self.epochs = len(curve)
        self.model.prepare()
        return curve + self._learn_head(histories, validation, run)

    def catch_up(self, histories: Histories, fresh: Bools, run: Run) -> list[Epoch]:
        config, epochs = self.model.config, max(round(self.epochs * CATCH_UP_SHARE), 1)
        self._count(histories, run)
        schedule = Schedule(
            "catch-up", epochs, config.learning_rate / 2, config.weight_decay, deadline=run.deadline
        )
        return fit(NextItem(self.model.encoder, histories, fresh), schedule, run)

    def _count(self, histories: Histories, run: Run) -> None:
        run.report(Progress("signals"))
        signals = self.model.signals
        signals.observe(histories)
        count_together(signals.together, histories)
        count_nearby(signals.nearby, histories)

    def _learn_encoder(self, histories: Histories, questions: Questions, run: Run) -> list[Epoch]:
        encoder, config = self.model.encoder, self.model.config
        encoder.items.data[:, -1] = self.model.signals.item[:, 0] * POPULARITY_START
        quiz = Quiz(questions, self.model.n_items)

        @torch.no_grad()
        def validate(averaged: HistoryEncoder) -> float:
            normed, q = averaged.sides(averaged.items)
            return quiz.score(lambda batch: averaged.encode(batch, normed) @ q.T)

        schedule = Schedule(
            "encoder",
            config.epochs,
            config.learning_rate,
            config.weight_decay,
            deadline=run.after(0.75),
        )
        return fit(NextItem(encoder, histories), schedule, run, validate)

    def _learn_head(self, histories: Histories, validation: Questions, run: Run) -> list[Epoch]:
        users = np.random.default_rng(run.seed).permutation(np.unique(validation.users))
        stops = np.isin(validation.users, users[::STOPPING_EVERY])
        if stops.all():
            return []
        model, events = self.model, histories.events
        trained = np.bincount(events.item, events.weight, model.n_items) > 0
        n_answers = int(np.clip(np.quantile(validation.answers.lengths, 0.9), 1, MOST_ANSWERS))
        n_own = int(np.clip(400 * histories.repeated.mean(), 4, MOST_OWN))

        def draw(questions: Questions, deadline: float) -> Slates:
            questions, parts = questions[: MOST_SLATE_CELLS // model.n_items], []
            for chunk in questions.chunks(min(CELLS_AT_ONCE // model.n_items, 256)):
                parts.append(draw_slates(model, chunk, trained, n_answers, n_own))
                run.report(Progress("candidates", len(parts) * len(chunk) / len(questions)))
                if distributed.agreed(time.monotonic() > deadline):
                    break
            return Slates.join(parts)

        torch.manual_seed(run.seed)
        tuning = draw(validation[~stops], run.after(0.4))
        stopping = draw(validation[stops], run.after(0.15))
        if not len(tuning) or not len(stopping):
            return []
        sample = tuning[:2000]
        model.head.calibrate(sample.features[sample.log_count >= 0].float(), sample.user)
        rate = HEAD_RATE * min(len(tuning) / ENOUGH_SLATES, 1)
        schedule = Schedule("head", HEAD_EPOCHS, rate, HEAD_DECAY, HEAD_PATIENCE, run.after(0.9))
        return fit(
            RankSlates(model.head, model.q, tuning),
            schedule,
            run.on_cpu(),
            lambda head: RankSlates(head, model.q, stopping).score(),
        )
