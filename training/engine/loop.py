"""The one training loop: warm-up, weight averaging, early stopping, time limits and resuming."""

import copy
import math
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from deepcf.errors import DeepCFError
from deepcf.runtime import training_steps
from training.engine import distributed
from training.engine.context import RunContext, has_bfloat16
from training.engine.optimizer import SparseAdamW
from training.engine.progress import Epoch, Progress
from training.engine.resume import LoopState, load_state, save_state

WARM_UP_STEPS = 30
# In the refit, an event that was held out counts this many times, to make up for lost epochs.
HOLDOUT_WEIGHT = 4.0
# The running average of the weights reaches back over this share of the steps so far.
AVERAGED_FRACTION = 0.15
AVERAGE_EVERY = 4
# A smaller relative gain in the validation score does not earn more epochs.
MIN_RELATIVE_GAIN = 0.003


class Objective(nn.Module, ABC):
    """A network with its training data. Calling it on a batch gives the loss."""

    def __init__(self, network: nn.Module, steps: int) -> None:
        super().__init__()
        self.network, self.steps = network, steps

    def register_arrays(self, **arrays: NDArray[Any]) -> None:
        """Keeps arrays as tensors that move to the device with the network."""
        for name, array in arrays.items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)

    @abstractmethod
    def batches(self, epoch: int) -> Iterator[Tensor]:
        """One epoch's `steps` batches."""

    def parameter_groups(self, fit_config: FitConfig) -> list[dict[str, Any]]:
        return [{"params": list(self.network.parameters())}]


@dataclass(frozen=True)
class FitConfig:
    stage: str
    epochs: int
    learning_rate: float
    weight_decay: float = 0.0
    patience: int = 3
    deadline: float = math.inf  # on the monotonic clock


def fit(
    objective: Objective,
    fit_config: FitConfig,
    run: RunContext,
    validate: Callable[[Any], float] | None = None,
) -> list[Epoch]:
    """Trains the objective's network, and leaves it on the CPU in evaluation mode.

    With `validate`, which scores a copy of the network on the CPU, the learning rate stays
    constant and the result is the running average of the weights at its best score. That makes any
    epoch a good place to stop. Without it, the rate falls to zero and the last weights stay.
    """
    network = objective.network
    best: dict[str, Tensor] = {}
    objective.to(run.device).train()
    step = _Stepper(objective, fit_config, run, anneal=validate is None)
    curve: list[Epoch] = []
    if state := load_state(run, fit_config.stage):
        network.load_state_dict(state.weights)
        step.restore(state)
        curve, best = state.curve, state.best
        del state

    while not should_stop(curve, fit_config.epochs, fit_config.patience):
        if curve and step.out_of_time():
            break
        with training_steps():
            loss, score = step.epoch(len(curve), curve[-1].score if curve else None), None
        if validate is not None:
            # A copy: moving the network itself between devices would cut it off from DDP.
            averaged = (
                step.average if run.device.type == "cpu" else copy.deepcopy(step.average).cpu()
            )
            score = distributed.broadcast(validate(averaged.eval()))
            if all(score >= (epoch.score or 0.0) for epoch in curve):
                best.clear()  # so that there are never two
                best |= {name: value.clone() for name, value in averaged.state_dict().items()}
        curve.append(Epoch(stage=fit_config.stage, loss=loss, score=score, seconds=step.lap()))
        average = step.average.state_dict()
        save_state(
            run,
            fit_config.stage,
            LoopState(curve, network.state_dict(), average, best, step.moments()),
        )

    objective.to("cpu").eval()
    if best:
        network.load_state_dict(best)
    return curve


class _Stepper:
    def __init__(
        self, objective: Objective, fit_config: FitConfig, run: RunContext, *, anneal: bool
    ) -> None:
        self.objective, self.fit_config, self.run, self.anneal = objective, fit_config, run, anneal
        self.module = distributed.wrap_ddp(objective)
        self.average = nn.Module() if anneal else copy.deepcopy(objective.network)
        self.optimizer = SparseAdamW(
            objective.parameter_groups(fit_config),
            lr=fit_config.learning_rate,
            betas=(0.9, 0.98),
            weight_decay=fit_config.weight_decay,
            fused=True,
        )
        self.rates = [group["lr"] for group in self.optimizer.param_groups]
        self.bfloat16 = has_bfloat16(run.device)
        self.steps = objective.steps
        self.started = self.lapped = time.monotonic()

    def epoch(self, epoch: int, score: float | None) -> float:
        """Returns the mean loss: the only value that the host waits for."""
        fit_config, device = self.fit_config, self.run.device
        total, done = torch.zeros((), device=device), 0
        for batch in self._batches(epoch):
            number = epoch * self.steps + done + 1
            share = max((number - 1) / (fit_config.epochs * self.steps), self._time_share())
            if share >= 1 and done:
                break
            factor = min(1.0, number / WARM_UP_STEPS) * (max(1 - share, 0) if self.anneal else 1)
            for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
                group["lr"] = rate * factor
            total += self._step(batch)
            done += 1
            if not self.anneal and (done % AVERAGE_EVERY == 0 or done == self.steps):
                self._update_average(number)
            self.run.report(Progress(fit_config.stage, share, None, score))
        self.optimizer.zero_grad()
        mean = total.item() / done
        if not math.isfinite(mean):
            raise DeepCFError("Training diverged; try a lower --learning-rate.")
        self.run.report(Progress(fit_config.stage, share, mean, score))
        return mean

    def out_of_time(self) -> bool:
        return self._time_share() >= 1

    def lap(self) -> float:
        last, self.lapped = self.lapped, time.monotonic()
        return self.lapped - last

    def moments(self) -> dict[int, dict[str, Tensor]]:
        moments: dict[int, dict[str, Tensor]] = self.optimizer.state_dict()["state"]
        return moments

    def restore(self, state: LoopState) -> None:
        self.average.load_state_dict(state.average)
        self.optimizer.restore(state.moments)

    def _step(self, batch: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        with torch.autocast(batch.device.type, torch.bfloat16, enabled=self.bfloat16):
            loss: Tensor = self.module(batch)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def _batches(self, epoch: int) -> Iterator[Tensor]:
        # Seeding each epoch afresh makes a resumed run equal to an unbroken one. Every process
        # draws the same order, and then goes its own random way.
        seed = zlib.crc32(f"{self.run.seed} {self.fit_config.stage} {epoch}".encode())
        torch.manual_seed(seed)
        for index, batch in enumerate(self.objective.batches(epoch)):
            if index == 0:
                torch.manual_seed(seed + 1 + distributed.rank())
            yield batch

    def _time_share(self) -> float:
        if self.fit_config.deadline == math.inf:
            return 0.0
        allowed = max(self.fit_config.deadline - self.started, 1e-9)
        return distributed.broadcast((time.monotonic() - self.started) / allowed)

    @torch.no_grad()
    def _update_average(self, number: int) -> None:
        share = min(1.0, AVERAGE_EVERY / (AVERAGED_FRACTION * number))
        live = self.objective.network.parameters()
        for average, weight in zip(self.average.parameters(), live, strict=True):
            average.lerp_(weight, share)


def should_stop(curve: list[Epoch], epochs: int, patience: int) -> bool:
    scores = [epoch.score for epoch in curve if epoch.score is not None]
    earlier, recent = scores[:-patience], scores[-patience:]
    stalled = bool(earlier) and max(recent) <= max(earlier) * (1 + MIN_RELATIVE_GAIN)
    return stalled or len(curve) >= epochs
