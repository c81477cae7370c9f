"""Training across GPUs and hosts under `torchrun`. With one process, all of this does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel


@contextmanager
def init(device: torch.device) -> Iterator[None]:
    """Joins the other processes, if `torchrun` started this one."""
    if not distributed.is_torchelastic_launched():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def world_size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def own_rows(size: int) -> slice:
    """This process's part of a batch, which is never empty.

    All processes work on one batch at a time, so they take the steps that one process would. With
    a batch each, they would take fewer, and the model would be worse.
    """
    return slice(rank() % size, None, world_size())


def wrap_ddp(module: nn.Module) -> nn.Module:
    """The module, with its gradients averaged over the processes."""
    return DistributedDataParallel(module, broadcast_buffers=False) if world_size() > 1 else module


def broadcast(value: float) -> float:
    """The first process's value, so that all take the same decision."""
    if world_size() == 1:
        return value
    tensor = torch.tensor(value, dtype=torch.float64)
    distributed.broadcast(tensor, 0)
    return tensor.item()
