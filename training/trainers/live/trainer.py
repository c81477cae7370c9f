"""Trains `deepcf-a-live`: the encoder on the past, and then the head on the held-out events."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from deepcf.arrays import Bools
from deepcf.config import LiveConfig, Pool
from deepcf.content.descriptions import Descriptions
from deepcf.content.terms import Terms
from deepcf.data.histories import Histories
from deepcf.models.live.encoder import GMF_SIDE, HISTORY_SIDE, HistoryEncoder
from deepcf.models.live.model import DeepCFLive
from deepcf.models.live.term_embeddings import Bags
from training.data.validation import ValidationCases
from training.engine.context import RunContext
from training.engine.loop import FitConfig, fit
from training.engine.progress import Epoch, Progress
from training.evaluation.early_stopping import ValidationNdcg
from training.trainers.base import Trainer
from training.trainers.cooccurrence import fit_cooccurrence, fit_transitions
from training.trainers.live.head_fit import fit_head
from training.trainers.live.next_item import NextItem
from training.trainers.live.transfer import resized, start_new_items
from training.trainers.live.vocabulary import with_vocabulary

FEW_EVENTS = 25_000
REFIT_FRACTION = 1 / 3  # of the first round's epochs
# A warm start: its epochs, and the older events of each user.
WARM_EPOCHS, WARM_CONTEXT = 1, 50


@dataclass
class LiveTrainer(Trainer):
    """In each round, the model has just the items that have a positive in that round's events."""

    model: DeepCFLive
    descriptions: Descriptions
    epochs: int = 0

    def fit(
        self, histories: Histories, validation: ValidationCases, run: RunContext
    ) -> list[Epoch]:
        started = time.monotonic()
        torch.manual_seed(run.seed)
        self.model = with_vocabulary(self.model, self._terms())
        histories = self.count(histories, 0, run)
        # The refit counts again, and that time must be kept for it.
        run = replace(run, deadline=run.deadline - (time.monotonic() - started))
        metric, config = ValidationNdcg(validation, self.model.n_items), self.model.config
        encoders = {"encoder": self.model.encoder}
        if len(config.pools) > 1 and len(histories.events) < FEW_EVENTS:
            # On little data, an encoder that reads the order mostly learns noise from it, unless
            # the order really matters. Validation tells which is the case.
            unordered = config.model_copy(update={"pools": (Pool(),), "as_sets": 1.0})
            encoders["set encoder"] = other = HistoryEncoder(unordered, self.model.n_items)
            other.items.data.copy_(self.model.encoder.items)
            other.terms.load_state_dict(self.model.encoder.terms.state_dict())
            other.fingerprints = self.model.encoder.fingerprints
        bags = self._bags()
        curves = {
            stage: _fit_encoder(stage, encoder, bags, histories, metric, run)
            for stage, encoder in encoders.items()
        }
        best = max(curves, key=lambda stage: max(epoch.score or 0 for epoch in curves[stage]))
        self.model.encoder, self.model.config = encoders[best], encoders[best].config
        self.epochs, curve = len(curves[best]), [one for own in curves.values() for one in own]
        self.model.prepare()
        return curve + fit_head(self.model, histories, validation, run)

    def refit(self, histories: Histories, was_holdout: Bools, run: RunContext) -> list[Epoch]:
        config, epochs = self.model.config, max(round(self.epochs * REFIT_FRACTION), 1)
        counted = self.count(histories, self.model.n_items, run)
        was_holdout = was_holdout[histories.events.item < self.model.n_items]
        fit_config = FitConfig(
            "catch-up", epochs, _catch_up_rate(config), config.weight_decay, deadline=run.deadline
        )
        return self._catch_up(counted, was_holdout, fit_config, run)

    def count(self, histories: Histories, kept: int, run: RunContext) -> Histories:
        """Gives the model these histories' items and their features, and the histories of those.

        The first `kept` items keep their embeddings.
        """
        run.report(Progress("signals"))
        n_items = max(int(histories.events.item[histories.events.weight > 0].max()) + 1, kept)
        torch.manual_seed(run.seed)
        self.model.unprepare()
        self.model, histories = resized(self.model, n_items, kept), histories.below(n_items)
        signals = self.model.signals
        signals.fit(histories)
        fit_cooccurrence(signals.together, histories)
        fit_transitions(signals.nearby, histories)
        start_new_items(self.model, np.arange(n_items) >= kept)
        self.model.encoder.fingerprints = torch.from_numpy(self._terms().fingerprints)
        self.model.encoder.describe(self._bags())
        return histories

    def _catch_up(
        self, histories: Histories, was_holdout: Bools, fit_config: FitConfig, run: RunContext
    ) -> list[Epoch]:
        encoder, bags = self.model.encoder, self._bags()
        return _fit_and_describe(
            NextItem(encoder, bags, histories, was_holdout), bags, fit_config, run
        )

    def _terms(self) -> Terms:
        return self.descriptions.take(np.arange(self.model.n_items)).terms

    def _bags(self) -> Bags:
        return self.model.encoder.terms.bags(self._terms())


def _catch_up_rate(config: LiveConfig) -> float:
    """For an encoder that is trained already. A wide one is more easily upset."""
    return config.learning_rate / (4 if config.gmf_size > 64 else 2)


def _fit_encoder(
    stage: str,
    encoder: HistoryEncoder,
    bags: Bags,
    histories: Histories,
    metric: ValidationNdcg,
    run: RunContext,
) -> list[Epoch]:
    @torch.no_grad()
    def validate(averaged: HistoryEncoder) -> float:
        normed = averaged.all_of_side(HISTORY_SIDE, bags)
        users = [averaged.encode(batch, normed) for batch in metric.histories]
        del normed
        q = averaged.all_of_side(GMF_SIDE, bags)
        return metric.score(p @ q.T for p in users)

    config, deadline = encoder.config, run.deadline_at(0.75)
    fit_config = FitConfig(
        stage, config.epochs, config.learning_rate, config.weight_decay, deadline=deadline
    )
    return _fit_and_describe(NextItem(encoder, bags, histories), bags, fit_config, run, validate)


def _fit_and_describe(
    objective: NextItem,
    bags: Bags,
    fit_config: FitConfig,
    run: RunContext,
    validate: Callable[[HistoryEncoder], float] | None = None,
) -> list[Epoch]:
    """The items' text vectors are dropped first, or training would keep three outdated copies."""
    encoder = objective.encoder
    encoder.described = encoder.described.new_zeros(0, encoder.described.shape[1])
    curve = fit(objective, fit_config, run, validate)
    encoder.describe(bags)
    return curve


class WarmTrainer(LiveTrainer):
    """Its model is trained already, on all but the holdout."""

    def fit(
        self, histories: Histories, validation: ValidationCases, run: RunContext
    ) -> list[Epoch]:
        return fit_head(self.model, histories, validation, run, fitted=True)

    def refit(self, histories: Histories, was_holdout: Bools, run: RunContext) -> list[Epoch]:
        """It passes only over the recent events of the users who have new ones."""
        config, counted = self.model.config, self.count(histories, self.model.n_items, run)
        new = was_holdout[histories.events.item < self.model.n_items]
        n_new = counted.total(new)[counted.row]
        remaining = counted.offsets[1:][counted.row] - np.arange(len(new))
        recent = new | ((n_new > 0) & (remaining <= n_new + WARM_CONTEXT))
        if not recent.any():
            return []
        some = counted.where(recent)
        fit_config = FitConfig(
            "warm start",
            WARM_EPOCHS,
            _catch_up_rate(config),
            config.weight_decay,
            deadline=run.deadline,
        )
        return self._catch_up(some.take(np.flatnonzero(some.lengths)), new[recent], fit_config, run)
