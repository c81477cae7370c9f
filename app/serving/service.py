"""One running server process: batched reads, group commits, and the watch for a new model."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from typing import Any, Self, TypeVar

from app.errors import OverloadedError, UnavailableError
from app.ingest import rejects
from app.ingest.writer import commit
from app.registry.checkpoints import Checkpoints
from app.schemas.interactions import Receipt
from app.schemas.recommendations import Filters, ItemList, Recommend, Rerank
from app.schemas.records import Interaction
from app.serving.batching import Batcher
from app.serving.lists.why_not import Standing
from app.serving.metrics import Metrics
from app.serving.process_pool import Sideline
from app.serving.recommender import Later, Recommender
from app.settings import Settings
from app.store.engine.database import Database, Transaction
from app.store.users import Erased, erase
from deepcf.errors import DeepCFError

Result = TypeVar("Result")
log = logging.getLogger("deepcf")
WATCH_SECONDS, RETRY_SECONDS, TIDY_SECONDS, SCRUB_SECONDS = 0.25, 5.0, 1.0, 1.0
QUESTIONS_AT_ONCE, ROWS_PER_COMMIT = 64, 10_000
READ_PATIENCE, WRITE_PATIENCE = 0.01, 0.003
# Each part of a large batch aims to take this long, since other requests wait for it.
PART_SECONDS = 0.006
MOST_OTHER_CALLS = 256


class Service:
    def __init__(self, database: Database, settings: Settings, sideline: Sideline) -> None:
        self.database, self.settings, self.metrics = database, settings, Metrics()
        self._recommender = Recommender(database, settings, sideline)
        self._sideline = sideline
        self._reads = Batcher[Recommend | Rerank, ItemList | Later](
            self._recommender.answer, QUESTIONS_AT_ONCE, READ_PATIENCE
        )
        self._writes = Batcher[Sequence[Interaction], Receipt](
            partial(commit, database, settings.roles), ROWS_PER_COMMIT, WRITE_PATIENCE, len
        )
        self._queries, self._other_calls = ThreadPoolExecutor(), 0
        # An erasure by a process that has since died may have left its rows in SQLite's log.
        self._scrubbed, self._warm, self._tidy_after = False, False, 0.0
        self._problem: str | None = None
        self._refused: tuple[str | None, float] | None = None  # a version, and when to try again

    @classmethod
    @asynccontextmanager
    async def running(cls, settings: Settings) -> AsyncIterator[Self]:
        with (
            Database.open(settings, may_be_down=True) as database,
            closing(Sideline(database)) as sideline,
        ):
            service = cls(database, settings, sideline)
            with (
                closing(service._recommender.probe),
                service._reads.thread,
                service._writes.thread,
                service._queries,
            ):
                await service._follow()
                watch = asyncio.create_task(service._watch())
                try:
                    yield service
                finally:
                    watch.cancel()

    @property
    def version(self) -> str | None:
        """Of the model that this process serves."""
        return self._recommender.version

    async def answer(self, question: Recommend | Rerank) -> ItemList:
        answer = await _eventually(lambda: self._reads.submit(question))
        self.metrics.lists[answer["source"]].inc()
        return answer

    async def answer_many(
        self, user_ids: Sequence[str], filters: Filters
    ) -> AsyncIterator[list[ItemList]]:
        """A part at a time, so that other requests get their turn."""
        done, step = 0, 1 if filters.explain else 4
        while part := user_ids[done : done + step]:
            started = time.monotonic()
            yield await asyncio.gather(*(self.answer(Recommend(filters, name)) for name in part))
            done, fitting = done + step, step * PART_SECONDS / (time.monotonic() - started)
            step = max(1, min(round(fitting), QUESTIONS_AT_ONCE))

    async def standing(self, question: Recommend, item_id: str) -> Standing:
        def find() -> Standing | Later:
            return self._recommender.standing(question, item_id)

        return await _eventually(lambda: self._call(self._reads.thread, find))

    async def record(self, rows: Sequence[Interaction]) -> Receipt:
        """Returns once all of the rows are durable."""
        receipt = await self._writes.submit(rows)
        self.metrics.events.inc(receipt["stored"])
        return receipt

    async def store_large(
        self, store: Callable[[Database, Any, bytes], Result], body: bytes
    ) -> Result:
        """Has another process check and store it."""
        answer = await asyncio.wrap_future(self._sideline.submit(store, self.settings.roles, body))
        if isinstance(answer, dict):
            self.metrics.events.inc(answer.get("stored", 0))
        return answer

    async def read(self, query: Callable[[Transaction], Result]) -> Result:
        def run() -> Result:
            with self.database.read() as transaction:
                return query(transaction)

        return await self._call(self._queries, run)

    async def write(self, change: Callable[[Transaction], Result]) -> Result:
        def run() -> Result:
            with self.database.write() as transaction:
                return change(transaction)

        return await self._call(self._writes.thread, run)

    async def erase(self, user_id: str) -> Erased:
        erased = await self._call(self._writes.thread, lambda: erase(self.database, user_id))
        if not await self._scrub(SCRUB_SECONDS):
            log.warning("An erased user stays in SQLite's log until a reader has finished.")
        ids = [user_id, *erased.merged_ids]
        await self._call(self._queries, lambda: rejects.forget(self.settings.rejects, ids))
        return erased

    async def check_ready(self) -> str | None:
        """The version being served. While a newer one loads, the old one counts as ready."""
        if await self._activated() is not None and self.version is None:
            raise UnavailableError(self._problem or "The active model is still loading.")
        return self.version

    async def _call(self, thread: Executor, function: Callable[[], Result]) -> Result:
        if self._other_calls >= MOST_OTHER_CALLS:
            raise OverloadedError
        self._other_calls += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(thread, function)
        finally:
            self._other_calls -= 1

    async def _activated(self) -> str | None:
        return await self.read(lambda transaction: transaction.state.active_model)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            await self._follow()
            if time.monotonic() > self._tidy_after:
                await self._tidy()

    async def _tidy(self) -> None:
        """Removes what must not be kept: erased rows from SQLite's log, and old rejects."""
        self._tidy_after = time.monotonic() + TIDY_SECONDS
        with suppress(UnavailableError, OSError):  # it is tried again
            if not self._scrubbed:
                await self._scrub(0)
            await self._call(self._queries, lambda: rejects.expire(self.settings.rejects))

    async def _scrub(self, seconds: float) -> bool:
        def scrub() -> bool:
            self._scrubbed = False  # also if it raises
            self._scrubbed = self.database.scrub(seconds)
            return self._scrubbed

        return await asyncio.get_running_loop().run_in_executor(self._writes.thread, scrub)

    async def _follow(self) -> None:
        """Keeps up with the database while idle, and loads a newly activated checkpoint."""
        loop, recommender, version = asyncio.get_running_loop(), self._recommender, None
        try:
            version = await self._activated()
            # A first start reads the checkpoint and the catalogue side by side.
            refreshing = loop.run_in_executor(self._reads.thread, recommender.refresh)
            if self._refused and self._refused[0] == version and self._refused[1] > loop.time():
                await refreshing
                return
            if version is None or version == self.version:
                await refreshing
            else:
                loading = asyncio.to_thread(Checkpoints(self.settings).load, version)
                checkpoint, _ = await asyncio.gather(loading, refreshing)
                prepared = await loop.run_in_executor(
                    self._queries, recommender.prepare, version, checkpoint
                )
                await loop.run_in_executor(self._reads.thread, recommender.use, prepared)
                log.info("Serving the model %s.", version)
            if not self._warm:
                await loop.run_in_executor(self._reads.thread, recommender.rehearse)
            self._problem, self._refused, self._warm = None, None, True
        except Exception as error:  # the watch must outlive any failure
            self._refused = (version, loop.time() + RETRY_SECONDS)
            if str(error) != self._problem:
                log.error("%s", error, exc_info=not isinstance(error, DeepCFError))
            self._problem = str(error)


async def _eventually(ask: Callable[[], Awaitable[Result | Later]]) -> Result:
    while isinstance(answer := await ask(), Future):
        # Shielded, because other requests wait for the same reading. Asking again raises its error.
        await asyncio.wait([asyncio.shield(asyncio.wrap_future(answer))])
    return answer
