"""A training step as one CUDA graph. Launching its small kernels one by one takes far longer."""

from collections.abc import Callable

import torch
from torch import Tensor

# Libraries and the optimiser set themselves up in the first steps, which cannot be captured.
EAGER_STEPS = 3


class GraphedStep:
    """`step` must use the same shapes on every call, and never wait for the GPU."""

    def __init__(self, step: Callable[[Tensor], Tensor]) -> None:
        self._step, self._calls = step, 0
        self._graph, self._stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self, batch: Tensor) -> Tensor:
        """The next call may overwrite the result."""
        self._calls += 1
        if self._calls <= EAGER_STEPS:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._loss = self._step(batch)
            torch.cuda.current_stream().wait_stream(self._stream)
            return self._loss
        if self._calls == EAGER_STEPS + 1:
            self._batch = batch.clone()
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._loss = self._step(self._batch)
        self._batch.copy_(batch)
        self._graph.replay()
        return self._loss
