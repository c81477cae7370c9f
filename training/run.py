"""How a training runs, apart from what it learns."""

import math
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from deepcf.config import Device
from deepcf.errors import DeepCFError
from training.progress import Reporter, silent


@dataclass(frozen=True)
class Run:
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    deadline: float = math.inf  # on the monotonic clock
    resume_folder: Path | None = None
    report: Reporter = silent

    def on_cpu(self) -> "Run":
        return replace(self, device=torch.device("cpu"))

    def after(self, share: float) -> float:
        """The time at which `share` of the time left will be gone."""
        now = time.monotonic()
        return now + share * (self.deadline - now)


def choose_device(name: Device) -> torch.device:
    available = torch.cuda.is_available()
    if name == "cuda" and not available:
        raise DeepCFError("PyTorch finds no CUDA GPU here; use --device cpu or --device auto.")
    return torch.device("cuda" if available and name != "cpu" else "cpu")
