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
from app.schemas.interactions import WriteResult
from app.schemas.recommendations import Filters, ItemList, RecommendQuery, RerankQuery
from app.schemas.records import Interaction
from app.serving.batching import Batcher
from app.serving.lists.why_not import WhyNot
from app.serving.metrics import Metrics
from app.serving.process_pool import DbProcessPool
from app.serving.recommender import PendingHistory, Recommender
from app.settings import Settings
from app.store.engine.database import Database, Transaction
from app.store.users import Erased, erase
from deepcf.errors import DeepCFError

Result = TypeVar("Result")
log = logging.getLogger("deepcf")
WATCH_SECONDS, RETRY_SECONDS, TIDY_SECONDS, TRUNCATE_SECONDS = 0.25, 5.0, 1.0, 1.0
READ_BATCH_SIZE, ROWS_PER_COMMIT = 64, 10_000
READ_BLOCK_SECONDS, WRITE_BLOCK_SECONDS = 0.01, 0.003
# Each part of a large batch aims to take this long, since other requests wait for it.
PART_SECONDS = 0.006
MAX_OTHER_CALLS = 256


class Service:
    def __init__(self, database: Database, settings: Settings, pool: DbProcessPool) -> None:
        self.database, self.settings, self.metrics = database, settings, Metrics()
        self._recommender = Recommender(database, settings, pool)
        self._pool = pool
        self._reads = Batcher[RecommendQuery | RerankQuery, ItemList | PendingHistory](
            self._recommender.recommend, READ_BATCH_SIZE, READ_BLOCK_SECONDS
        )
        self._writes = Batcher[Sequence[Interaction], WriteResult](
            partial(commit, database, settings.roles), ROWS_PER_COMMIT, WRITE_BLOCK_SECONDS, len
        )
        self._queries, self._other_calls = ThreadPoolExecutor(), 0
        # An erasure by a process that has since died may have left its rows in SQLite's log.
        self._wal_truncated, self._warm, self._tidy_after = False, False, 0.0
        self._problem: str | None = None
        self._refused: tuple[str | None, float] | None = None  # a version, and when to try again

    @classmethod
    @asynccontextmanager
    async def running(cls, settings: Settings) -> AsyncIterator[Self]:
        with (
            Database.open(settings, may_be_down=True) as database,
            closing(DbProcessPool(database)) as pool,
        ):
            service = cls(database, settings, pool)
            with (
                closing(service._recommender.poller),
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

    async def recommend(self, query: RecommendQuery | RerankQuery) -> ItemList:
        answer = await _await_history(lambda: self._reads.submit(query))
        self.metrics.lists[answer["source"]].inc()
        return answer

    async def recommend_batch(
        self, user_ids: Sequence[str], filters: Filters
    ) -> AsyncIterator[list[ItemList]]:
        """A part at a time, so that other requests get their turn."""
        done, step = 0, 1 if filters.explain else 4
        while part := user_ids[done : done + step]:
            started = time.monotonic()
            yield await asyncio.gather(
                *(self.recommend(RecommendQuery(filters, name)) for name in part)
            )
            done, fitting = done + step, step * PART_SECONDS / (time.monotonic() - started)
            step = max(1, min(round(fitting), READ_BATCH_SIZE))

    async def why_not(self, query: RecommendQuery, item_id: str) -> WhyNot:
        def find() -> WhyNot | PendingHistory:
            return self._recommender.why_not(query, item_id)

        return await _await_history(lambda: self._call(self._reads.thread, find))

    async def record(self, rows: Sequence[Interaction]) -> WriteResult:
        """Returns once all of the rows are durable."""
        result = await self._writes.submit(rows)
        self.metrics.events.inc(result["stored"])
        return result

    async def store_large(
        self, store: Callable[[Database, Any, bytes], Result], body: bytes
    ) -> Result:
        """Has another process check and store it."""
        answer = await asyncio.wrap_future(self._pool.submit(store, self.settings.roles, body))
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
        if not await self._truncate_wal(TRUNCATE_SECONDS):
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
        if self._other_calls >= MAX_OTHER_CALLS:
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
            if not self._wal_truncated:
                await self._truncate_wal(0)
            await self._call(self._queries, lambda: rejects.expire(self.settings.rejects))

    async def _truncate_wal(self, seconds: float) -> bool:
        def truncate_wal() -> bool:
            self._wal_truncated = False  # also if it raises
            self._wal_truncated = self.database.truncate_wal(seconds)
            return self._wal_truncated

        return await asyncio.get_running_loop().run_in_executor(self._writes.thread, truncate_wal)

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
                await loop.run_in_executor(self._reads.thread, recommender.warm_up)
            self._problem, self._refused, self._warm = None, None, True
        except Exception as error:  # the watch must outlive any failure
            self._refused = (version, loop.time() + RETRY_SECONDS)
            if str(error) != self._problem:
                log.error("%s", error, exc_info=not isinstance(error, DeepCFError))
            self._problem = str(error)


async def _await_history(request: Callable[[], Awaitable[Result | PendingHistory]]) -> Result:
    while isinstance(answer := await request(), Future):
        # Shielded, because other requests wait for the same reading. Asking again raises its error.
        await asyncio.wait([asyncio.shield(asyncio.wrap_future(answer))])
    return answer
