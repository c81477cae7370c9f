"""How a training runs, apart from what it learns."""

import logging
import math
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from deepcf.config import Device
from deepcf.errors import DeepCFError
from training.engine.progress import Reporter, silent

log = logging.getLogger("deepcf")


@dataclass(frozen=True)
class RunContext:
    seed: int = 0
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    deadline: float = math.inf  # on the monotonic clock
    resume_folder: Path | None = None
    report: Reporter = silent

    def on_cpu(self) -> RunContext:
        return replace(self, device=torch.device("cpu"))

    def deadline_at(self, share: float) -> float:
        """The time at which `share` of the time left will be gone."""
        now = time.monotonic()
        return now + share * (self.deadline - now)


def choose_device(name: Device) -> torch.device:
    """Logs its choice. `auto` takes the CPU where the GPU cannot be used."""
    problem = None if name == "cpu" else _gpu_problem()
    if name == "cuda" and problem:
        raise DeepCFError(f"The GPU cannot be used: {problem}; use --device cpu or --device auto.")
    if name == "cpu" or problem:
        log.info("Training on the CPU%s.", f", because {problem}" if problem else "")
        return torch.device("cpu")
    precision = "bfloat16" if has_bfloat16(torch.device("cuda")) else "float32"
    log.info("Training on the GPU %s, in %s.", torch.cuda.get_device_name(), precision)
    return torch.device("cuda")


def has_bfloat16(device: torch.device) -> bool:
    """GPUs before Ampere only emulate it, which is slower than 32 bits."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def _gpu_problem() -> str | None:
    if not torch.cuda.is_available():
        return "PyTorch finds no CUDA GPU here"
    try:
        # A build of PyTorch sees any NVIDIA GPU, but has kernels for only some generations.
        (torch.ones(2, 2, device="cuda") @ torch.ones(2, device="cuda")).sum().item()
    except (RuntimeError, AssertionError) as error:
        return f"this PyTorch cannot run on it ({str(error).strip().splitlines()[0]})"
    return None
