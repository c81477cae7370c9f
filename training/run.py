"""How a training runs, apart from what it learns."""

import ctypes
import math
import platform
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch

from deepcf.config import Device
from deepcf.errors import DeepCFError
from training.progress import Reporter, silent

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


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


def tune_process() -> None:
    # PyTorch counts the host's cores, whatever share of them a container is given.
    with suppress(OSError, ValueError):
        quota, period = map(int, CPU_QUOTA.read_text().split())
        torch.set_num_threads(min(torch.get_num_threads(), -(-quota // period)))
    # glibc hands each step's tensors back to the kernel, and faulting them in doubles its time.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 2**26)
        libc.mallopt(M_TRIM_THRESHOLD, 2**28)
