"""Micro-batching: concurrent requests become one call, and none waits for a batch to fill."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from app.errors import OverloadedError, UnavailableError

MAX_QUEUE_LENGTH, MAX_WAIT_SECONDS = 2048, 2.0
# Turns of the event loop: for a request to get from its socket to the queue, and before a batch.
TURNS_TO_ARRIVE, MAX_TURNS = 3, 8


class _Pending[Input, Output](NamedTuple):
    request: Input
    future: asyncio.Future[Output]
    since: float


class Batcher[Input, Output]:
    """Whatever arrives while one batch runs becomes the next. All batches run on one thread.

    The event loop blocks for up to `block_seconds` while a batch runs. Two threads that
    pass the GIL back and forth get far less done than they do in turn.
    """

    def __init__(
        self,
        handle: Callable[[Sequence[Input]], Sequence[Output | Exception]],
        largest: int,
        block_seconds: float,
        size: Callable[[Input], int] = lambda _: 1,
    ) -> None:
        self._handle = handle
        self._largest = largest
        self._block_seconds = block_seconds
        self._size = size
        self._queue: deque[_Pending[Input, Output]] = deque()
        self._draining: asyncio.Task[None] | None = None
        self.thread = ThreadPoolExecutor(1)

    def submit(self, request: Input) -> asyncio.Future[Output]:
        now, queue = time.monotonic(), self._queue
        if len(queue) >= MAX_QUEUE_LENGTH or (queue and now - queue[0].since > MAX_WAIT_SECONDS):
            raise OverloadedError
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Output] = loop.create_future()
        queue.append(_Pending(request, future, now))
        if self._draining is None or self._draining.done():
            self._draining = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        own_until = 0.0
        while self._queue:
            # Under overload, batches get as much time as the loop took, or refusing would take all.
            if (before := time.monotonic()) > own_until or len(self._queue) < self._largest:
                await self._take_arrivals()
                own_until = 2 * time.monotonic() - before
            batch, size = [], 0
            while self._queue and size < self._largest:
                batch.append(self._queue.popleft())
                size += self._size(batch[-1].request)
            running = self.thread.submit(self._run, [one.request for one in batch])
            try:
                results = running.result(self._block_seconds)
            except TimeoutError:
                results = await asyncio.wrap_future(running)
            for (_, future, _), result in zip(batch, results, strict=True):
                if future.cancelled():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)

    async def _take_arrivals(self) -> None:
        """Lets the last answers go out, and requests that are already here join the queue."""
        idle_turns = 0
        for _ in range(MAX_TURNS):
            waiting = len(self._queue)
            await asyncio.sleep(0)
            idle_turns = idle_turns + 1 if len(self._queue) == waiting else 0
            if idle_turns == TURNS_TO_ARRIVE or len(self._queue) >= self._largest:
                return

    def _run(self, requests: list[Input]) -> Sequence[Output | Exception]:
        try:
            return self._handle(requests)
        except Exception as error:
            if len(requests) == 1 or isinstance(error, UnavailableError):
                return [error] * len(requests)
            # One bad request must not fail its neighbours.
            return [self._run([request])[0] for request in requests]
