"""Settings of a process that only serves."""

import gc
import sys

import torch

from training.engine.cpu_tuning import tune_process

# A batch gives up the interpreter's lock at every PyTorch operation. While another thread works,
# as when a model loads, each time costs it this long.
SWITCH_SECONDS = 0.0001
# Most of what a request allocates is freed by its end, long before a collection would look at it.
ALLOCATIONS_PER_COLLECTION = 20_000


def tune_for_serving() -> None:
    tune_process()
    # A batch is too small to share between cores. More cores are used by more workers.
    torch.set_num_threads(1)
    sys.setswitchinterval(SWITCH_SECONDS)
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
