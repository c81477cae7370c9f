"""Settings of the process that make training on a CPU quicker."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
# Freed blocks up to these sizes are kept for reuse: at any time, and between training steps.
USUAL_BLOCK, STEP_BLOCK = 2**25, 2**29


def tune_process() -> None:
    # PyTorch counts the host's cores, whatever share of them a container is given.
    with suppress(OSError, ValueError):
        quota, period = map(int, CPU_QUOTA.read_text().split())
        torch.set_num_threads(min(torch.get_num_threads(), -(-quota // period)))
    _keep_freed_blocks(USUAL_BLOCK)


@contextmanager
def training_allocator() -> Iterator[None]:
    _keep_freed_blocks(STEP_BLOCK)
    # The optimiser's moments for a rare item decay into numbers that a CPU handles slowly.
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        _keep_freed_blocks(USUAL_BLOCK)


def _keep_freed_blocks(size: int) -> None:
    """glibc hands large tensors back to the kernel, and faulting them in doubles a step's time."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, size)
        libc.mallopt(M_TRIM_THRESHOLD, 2 * size)
        libc.malloc_trim(0)
