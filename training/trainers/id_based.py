"""Trains the paper's networks and BPR, by gradient descent on sampled pairs."""

from dataclasses import dataclass

import torch

from deepcf.arrays import Bools
from deepcf.config import SampledConfig
from deepcf.data.histories import Histories
from deepcf.models.id_based.base import IdBasedModel
from deepcf.models.id_based.ncf import Ncf
from training.data.pairs import Pairs
from training.data.validation import ValidationCases
from training.engine.context import RunContext
from training.engine.loop import FitConfig, fit
from training.engine.progress import Epoch
from training.evaluation.early_stopping import SampledValidationNdcg
from training.trainers.base import Trainer
from training.trainers.pair_objectives import PairObjective

PATIENCE, REFIT_EPOCHS = 4, 4


@dataclass
class IdBasedTrainer(Trainer):
    model: IdBasedModel
    config: SampledConfig
    objective: type[PairObjective]

    def fit(
        self, histories: Histories, validation: ValidationCases, run: RunContext
    ) -> list[Epoch]:
        model, config = self.model, self.config
        metric = SampledValidationNdcg(model, Pairs.of(model, histories), validation)

        def trained(network: IdBasedModel, stage: str, rate: float, share: float) -> list[Epoch]:
            fit_config = FitConfig(
                stage, config.epochs, rate, config.weight_decay, PATIENCE, run.deadline_at(share)
            )
            return fit(self.objective(network, histories), fit_config, run, metric.score)

        curve, rate = [], config.learning_rate
        if isinstance(model, Ncf) and model.config.pretrain:
            gmf, mlp = (_without(model, size) for size in ("mlp_size", "gmf_size"))
            curve = trained(gmf, "gmf", rate, 0.3) + trained(mlp, "mlp", rate, 0.5)
            _start_from(model, gmf, mlp)
            rate /= 4  # the branches are near their best already
        return curve + trained(model, "network", rate, 1.0)

    def refit(self, histories: Histories, was_holdout: Bools, run: RunContext) -> list[Epoch]:
        rate, decay = self.config.learning_rate / 2, self.config.weight_decay
        fit_config = FitConfig(
            "catch-up", min(REFIT_EPOCHS, self.config.epochs), rate, decay, deadline=run.deadline
        )
        return fit(self.objective(self.model, histories, was_holdout), fit_config, run)


def _without(model: Ncf, size: str) -> Ncf:
    branch = Ncf(model.config.model_copy(update={size: 0}), model.n_items, model.n_users)
    branch.users = model.users
    return branch


def _start_from(model: Ncf, gmf: Ncf, mlp: Ncf) -> None:
    """As He et al. do: each branch keeps its weights, and half of its say in the output."""
    joined = {
        "user_embeddings": torch.cat([gmf.user_embeddings, mlp.user_embeddings], 1),
        "item_embeddings": torch.cat([gmf.item_embeddings, mlp.item_embeddings], 1),
        "gmf_output": gmf.gmf_output / 2,
        "mlp_output": mlp.mlp_output / 2,
        "output_bias": (gmf.output_bias + mlp.output_bias) / 2,
    }
    model.load_state_dict(mlp.state_dict() | joined)
