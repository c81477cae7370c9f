"""Gathers concurrent requests into one call, without making any of them wait for company."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from app.errors import UnavailableError

Request = TypeVar("Request")
Result = TypeVar("Result")
LONGEST_QUEUE = 2048


class Batcher(Generic[Request, Result]):
    """Whatever arrives while one batch runs becomes the next. All batches run on one thread."""

    def __init__(
        self,
        handle: Callable[[Sequence[Request]], Sequence[Result]],
        largest: int,
        size: Callable[[Request], int] = lambda _: 1,
    ) -> None:
        self._handle, self._largest, self._size = handle, largest, size
        self._queue: deque[tuple[Request, asyncio.Future[Result]]] = deque()
        self._draining: asyncio.Task[None] | None = None
        self.thread = ThreadPoolExecutor(1)

    def submit(self, request: Request) -> asyncio.Future[Result]:
        if len(self._queue) >= LONGEST_QUEUE:
            raise UnavailableError("The server is overloaded; retry shortly.")
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Result] = loop.create_future()
        self._queue.append((request, future))
        if self._draining is None or self._draining.done():
            self._draining = loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        loop = asyncio.get_running_loop()
        while self._queue:
            batch, size = [], 0
            while self._queue and size < self._largest:
                batch.append(self._queue.popleft())
                size += self._size(batch[-1][0])
            requests = [request for request, _ in batch]
            results = await loop.run_in_executor(self.thread, self._run, requests)
            for (_, future), result in zip(batch, results, strict=True):
                if future.cancelled():
                    continue
                if isinstance(result, Exception):
                    future.set_exception(result)
                else:
                    future.set_result(result)

    def _run(self, requests: list[Request]) -> Sequence[Result | Exception]:
        try:
            return self._handle(requests)
        except Exception as error:
            if len(requests) == 1 or isinstance(error, UnavailableError):
                return [error] * len(requests)
            # One bad request must not fail its neighbours.
            return [self._run([request])[0] for request in requests]
