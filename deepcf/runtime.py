"""Every setting that affects a whole process. Only entry points call the `tune_` functions.

`benchmarks/tuning.py` measures what each one gains. Importing this does not import PyTorch.
"""

import ctypes
import gc
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

lazy import torch

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
# Freed blocks up to these sizes are kept for reuse: at any time, and between training steps.
USUAL_BLOCK, STEP_BLOCK = 2**25, 2**29
_tuned_for_training = False


def tune_for_rows() -> None:
    """For a process that parses and stores many rows."""
    _collect_every(200_000)
    _switch_threads_every(0.0002)  # the storing thread needs the GIL after each statement


def tune_for_serving() -> None:
    _limit_threads(1)  # a batch is too small to share, so more cores take more workers
    _keep_freed_blocks(USUAL_BLOCK)
    _collect_every(20_000)
    _switch_threads_every(0.0001)  # a batch gives up the GIL at every PyTorch operation


def tune_for_training() -> None:
    """To be called before PyTorch is imported."""
    global _tuned_for_training
    _shorten_spinning()
    # PyTorch counts the host's cores, whatever share of them a container is given.
    with suppress(OSError, ValueError):
        quota, period = map(int, CPU_QUOTA.read_text().split())
        _limit_threads(-(-quota // period))
    _keep_freed_blocks(USUAL_BLOCK)
    _tuned_for_training = True


@contextmanager
def training_steps() -> Iterator[None]:
    """Around an epoch. It changes nothing unless the process was tuned for training."""
    if _tuned_for_training:
        _keep_freed_blocks(STEP_BLOCK)
        _flush_denormals(True)
    try:
        yield
    finally:
        if _tuned_for_training:
            _keep_freed_blocks(USUAL_BLOCK)
            _flush_denormals(False)


@contextmanager
def loading_for_good() -> Iterator[None]:
    """What is loaded within it stays, so the garbage collector need never pause to visit it."""
    gc.disable()
    yield
    gc.collect()
    gc.freeze()
    gc.enable()


def ensure_temporary_folder(fallback: Path) -> None:
    """A container with a read-only file system has none, and PyTorch's optimisers need one."""
    try:
        tempfile.gettempdir()
    except FileNotFoundError:
        fallback.mkdir(parents=True, exist_ok=True)
        os.environ["TMPDIR"] = str(fallback.absolute())


def _limit_threads(most: int) -> None:
    torch.set_num_threads(min(torch.get_num_threads(), most))


def _collect_every(allocations: int) -> None:
    gc.set_threshold(allocations)


def _switch_threads_every(seconds: float) -> None:
    sys.setswitchinterval(seconds)


def _shorten_spinning() -> None:
    """PyTorch's threads spin while they wait, which starves them if a server shares the cores."""
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")


def _flush_denormals(on: bool) -> None:
    """The optimiser's moments for a rare item decay into numbers that a CPU handles slowly."""
    torch.set_flush_denormal(on)


def _keep_freed_blocks(size: int) -> None:
    """glibc hands large tensors back to the kernel, and faulting them in again is slow."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, size)
        libc.mallopt(M_TRIM_THRESHOLD, 2 * size)
        libc.malloc_trim(0)
