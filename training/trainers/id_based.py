"""Trains the paper's networks and BPR, by gradient descent on sampled pairs."""

from dataclasses import dataclass

import torch

from deepcf.arrays import Bools
from deepcf.config import SampledConfig
from deepcf.data.histories import Histories
from deepcf.models.id_based.base import ById
from deepcf.models.id_based.ncf import Ncf
from training.data.pairs import Pairs
from training.data.validation import Questions
from training.engine.context import Run
from training.engine.loop import Schedule, fit
from training.engine.progress import Epoch
from training.evaluation.early_stopping import SampledQuiz
from training.trainers.base import Trainer
from training.trainers.pair_objectives import PairObjective

PATIENCE, CATCH_UP_EPOCHS = 4, 4


@dataclass
class SampledTrainer(Trainer):
    model: ById
    config: SampledConfig
    objective: type[PairObjective]

    def learn(self, histories: Histories, validation: Questions, run: Run) -> list[Epoch]:
        model, config = self.model, self.config
        quiz = SampledQuiz(model, Pairs.of(model, histories), validation)

        def trained(network: ById, stage: str, rate: float, share: float) -> list[Epoch]:
            schedule = Schedule(
                stage, config.epochs, rate, config.weight_decay, PATIENCE, run.after(share)
            )
            return fit(self.objective(network, histories), schedule, run, quiz.score)

        curve, rate = [], config.learning_rate
        if isinstance(model, Ncf) and model.config.pretrain:
            gmf, mlp = (_without(model, size) for size in ("mlp_size", "gmf_size"))
            curve = trained(gmf, "gmf", rate, 0.3) + trained(mlp, "mlp", rate, 0.5)
            _start_from(model, gmf, mlp)
            rate /= 4  # the branches are near their best already
        return curve + trained(model, "network", rate, 1.0)

    def catch_up(self, histories: Histories, fresh: Bools, run: Run) -> list[Epoch]:
        rate, decay = self.config.learning_rate / 2, self.config.weight_decay
        schedule = Schedule(
            "catch-up", min(CATCH_UP_EPOCHS, self.config.epochs), rate, decay, deadline=run.deadline
        )
        return fit(self.objective(self.model, histories, fresh), schedule, run)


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
