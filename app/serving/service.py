"""What routes and commands call: micro-batched lists, group commits, and other queries."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from functools import partial
from typing import Any, Self

from app.errors import OverloadedError, UnavailableError
from app.ingest import rejects, tracking, visitors, writer
from app.results.experiments import ExperimentResult, describe
from app.schemas.interactions import ItemsChanged, WriteResult
from app.schemas.placements import PageLists, PageQuery, Placement, PlacementList, Visitor
from app.schemas.recommendations import (
    Audience,
    AudienceQuery,
    Filters,
    ItemList,
    RecommendQuery,
    RerankQuery,
)
from app.schemas.records import Interaction
from app.serving.batching import Batcher
from app.serving.lists.audience import best_users
from app.serving.lists.why_not import WhyNot
from app.serving.metrics import DatabaseMetrics, Metrics
from app.serving.model_loader import ModelLoader
from app.serving.process_pool import DbProcessPool
from app.serving.recommender import PendingHistory, Query, Recommender
from app.serving.recorder import Recorder
from app.serving.state.history_cache import load_histories
from app.serving.status import Status, shell_command
from app.settings import Settings
from app.store.engine.database import Database, Transaction
from app.store.results.experiments import all_experiments, get_experiment
from app.store.users import Erased, erase, merge
from app.store.workers import answering

log = logging.getLogger("deepcf")
WATCH_SECONDS, TIDY_SECONDS, TRUNCATE_SECONDS = 0.25, 1.0, 1.0
READ_BATCH_SIZE, OFFLINE_BATCH_SIZE, ROWS_PER_COMMIT = 64, 384, 10_000
READ_BLOCK_SECONDS, WRITE_BLOCK_SECONDS = 0.01, 0.003
# Each part of a large batch aims to take this long, since other requests wait for it.
PART_SECONDS = 0.006
MAX_OTHER_CALLS = 256
LARGE_BODY = 2**15  # is validated and stored in the process pool


class Service:
    def __init__(self, database: Database, settings: Settings, *, online: bool) -> None:
        self.database, self.settings, self.metrics = database, settings, Metrics(settings.home)
        self._pool, self._online = DbProcessPool(database), online
        self._recommender = Recommender(database, settings, self._pool if online else None)
        self._reads = Batcher[Query, Any](
            self._recommender.recommend,
            READ_BATCH_SIZE if online else OFFLINE_BATCH_SIZE,
            READ_BLOCK_SECONDS,
        )
        self._writes = Batcher[Sequence[Interaction], WriteResult](
            partial(writer.commit, database, settings.roles),
            ROWS_PER_COMMIT,
            WRITE_BLOCK_SECONDS,
            len,
        )
        self._threads, self._other_calls = ThreadPoolExecutor(), 0
        self._loader = ModelLoader(
            database, settings, self._recommender, self._reads.thread, self._threads
        )
        pool = self._pool if online else None
        self.recorder = Recorder(database, settings, self._recommender, pool, self._threads)
        # An erasure by a process that has since died may have left its rows in SQLite's log.
        self._wal_truncated = False

    @classmethod
    @asynccontextmanager
    async def running(
        cls, database: Database, settings: Settings, *, online: bool = True, preloads: bool = False
    ) -> AsyncIterator[Self]:
        """Unless `online`, it keeps the model that it starts with, and fails if that is bad."""
        service = cls(database, settings, online=online)
        with ExitStack() as stack:
            for resource in (closing(service._pool), closing(service._recommender.poller)):
                stack.enter_context(resource)
            for threads in (service._reads.thread, service._writes.thread, service._threads):
                stack.enter_context(threads)
            if preloads:  # the process that reads then starts while the model loads
                service._pool.submit(load_histories, settings.roles, [])
            if online:
                await service._loader.follow()
                recording = (service.recorder.keep_recording, service.recorder.keep_crediting)
                for watch in (service._watch_database, service._tidy, *recording):
                    stack.callback(asyncio.create_task(watch()).cancel)
            else:
                await service._loader.load(await service._loader.active_version())
                await service._loader.follow_tests()
            try:
                yield service
            finally:
                await service.recorder.close()

    async def recommend(self, query: RecommendQuery | RerankQuery) -> ItemList:
        item_list: ItemList = await _await_history(lambda: self._reads.submit(query))
        self.metrics.lists[item_list["source"]].inc()
        return item_list

    async def page(self, query: PageQuery) -> PageLists:
        page: PageLists = await _await_history(lambda: self._reads.submit(query))
        for item_list in page["results"].values():
            self.metrics.lists[item_list["source"]].inc()
        return page

    async def placement(self, query: PageQuery) -> PlacementList:
        """Of a page with one row."""
        (item_list,) = (await self.page(query))["results"].values()
        return item_list

    async def warnings(self, placement: Placement) -> list[str]:
        return await self._call(self._reads.thread, partial(self._recommender.warnings, placement))

    async def recommend_batch(
        self, user_ids: Sequence[str], filters: Filters
    ) -> AsyncIterator[list[ItemList]]:
        """A part at a time, so that other requests get their turn."""
        done, step = 0, (1 if filters.explain else 4) if self._online else len(user_ids)
        while part := user_ids[done : done + step]:
            started = time.monotonic()
            yield await asyncio.gather(
                *(self.recommend(RecommendQuery(filters, name)) for name in part)
            )
            done, fitting = done + step, step * PART_SECONDS / (time.monotonic() - started)
            step = max(1, min(round(fitting), READ_BATCH_SIZE))

    async def preload(self, user_ids: Sequence[str]) -> None:
        """Has another process read these histories, while this one goes on serving."""
        reading = self._pool.submit(load_histories, self.settings.roles, user_ids)
        take = partial(self._recommender.refresh, loaded=await asyncio.wrap_future(reading))
        await self._call(self._reads.thread, take)

    async def why_not(self, query: RecommendQuery, item_id: str) -> WhyNot:
        find = partial(self._recommender.why_not, query, item_id)
        return await _await_history(lambda: self._call(self._reads.thread, find))

    async def audience(self, item_id: str, query: AudienceQuery) -> Audience:
        score = partial(self._recommender.audience, item_id, query.seen)
        scores = await self._call(self._reads.thread, score)
        return await self.read(lambda reading: best_users(reading, scores, query.k))

    async def record(self, body: bytes) -> WriteResult:
        """Returns once all of the body's events are durable."""
        if len(body) > LARGE_BODY:
            storing = self._pool.submit(writer.store_events, self.settings.roles, body)
            result = await asyncio.wrap_future(storing)
        else:
            result = await self._writes.submit(writer.parse_events(body))
        self.metrics.events.inc(result["stored"])
        return result

    async def record_for(self, visitor: Visitor, rows: Sequence[Interaction]) -> WriteResult:
        roles = self.settings.roles
        admitted = await self.read(lambda reading: visitors.admitted(reading, roles, visitor, rows))
        result = await self._writes.submit(admitted)
        self.metrics.events.inc(result["stored"])
        return result

    async def track(self, calls: tracking.Calls) -> tracking.Tracked:
        store = partial(tracking.store_calls, overrides=self.settings.roles, calls=calls)
        await self.recorder.record()  # as before any merge
        tracked = await self._store(store, len(calls.body))
        self.metrics.events.inc(tracked["stored"])
        for outcome in tracking.OUTCOMES:
            self.metrics.tracked.labels(outcome).inc(tracked[outcome])
        return tracked

    async def change_items(self, body: bytes, *, replace: bool) -> ItemsChanged:
        return await self._store(partial(writer.store_items, body=body, replace=replace), len(body))

    async def _store[Result](self, store: Callable[[Database], Result], size: int) -> Result:
        if size > LARGE_BODY:
            return await asyncio.wrap_future(self._pool.submit(store))
        return await self._call(self._writes.thread, partial(store, self.database))

    async def read[Result](self, query: Callable[[Transaction], Result]) -> Result:
        def run() -> Result:
            with self.database.read() as transaction:
                return query(transaction)

        return await self._call(self._threads, run)

    async def write[Result](self, change: Callable[[Transaction], Result]) -> Result:
        def run() -> Result:
            with self.database.write() as transaction:
                return change(transaction)

        return await self._call(self._writes.thread, run)

    async def merge(self, user_id: str, other_id: str) -> bool:
        await self.recorder.record()  # so that the person keeps the arms that they have met
        return await self.write(lambda writing: merge(writing, user_id, other_id))

    async def experiments(self, name: str | None = None) -> list[ExperimentResult]:
        """One by name, or all."""
        await self.recorder.settle(experiments=True)
        unloaded = self._recommender.tested_versions - self._recommender.models.keys()

        def read(transaction: Transaction) -> list[ExperimentResult]:
            found = [get_experiment(transaction, name)] if name else all_experiments(transaction)
            return [describe(transaction, one, unloaded) for one in found]

        return await self.read(read)

    async def change_experiment(self, change: Callable[[Database, Settings], None]) -> None:
        """Returns once this server has loaded the models that are then needed."""
        await self.recorder.record()
        await self._call(self._threads, partial(change, self.database, self.settings))
        await self._loader.follow()

    async def erase(self, user_id: str) -> Erased:
        def run() -> Erased:
            erased = erase(self.database, user_id)
            if not self._truncate_wal(TRUNCATE_SECONDS):
                log.warning("An erased user stays in SQLite's log until a reader has finished.")
            return erased

        erased = await self._call(self._writes.thread, run)
        ids = [user_id, *erased.merged_ids]
        await self._call(self._threads, lambda: rejects.forget(self.settings.rejects, ids))
        return erased

    async def check_ready(self) -> str | None:
        """The version being served. While a newer one loads, the old one counts as ready."""
        if await self._loader.active_version() and self._recommender.version is None:
            raise UnavailableError(self._loader.problem or "The active model is still loading.")
        return self._recommender.version

    async def status(self) -> Status:
        def read(transaction: Transaction) -> Status:
            active, served = transaction.state.active_model, self._recommender.version
            problem = None if active == served else self._loader.problem
            workers = answering(transaction)
            return Status(active, served, problem, workers, shell_command(self.settings))

        return await self.read(read)

    async def exposition(self) -> bytes:
        """The metrics, as Prometheus reads them."""
        stored = None
        with suppress(UnavailableError):
            stored = await self.read(
                partial(DatabaseMetrics.read, self.settings, self._recommender.version)
            )
        return self.metrics.exposition(stored)

    async def _call[Result](self, thread: Executor, function: Callable[[], Result]) -> Result:
        if self._other_calls >= MAX_OTHER_CALLS:
            raise OverloadedError
        self._other_calls += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(thread, function)
        finally:
            self._other_calls -= 1

    async def _watch_database(self) -> None:
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            await self._loader.follow()

    async def _tidy(self) -> None:
        """Removes what must not be kept: erased rows from SQLite's log, and old rejects."""
        while True:
            with suppress(UnavailableError, OSError):  # it is tried again
                if not self._wal_truncated:
                    await self._call(self._writes.thread, lambda: self._truncate_wal(0))
                await self._call(self._threads, lambda: rejects.expire(self.settings.rejects))
            await asyncio.sleep(TIDY_SECONDS)

    def _truncate_wal(self, seconds: float) -> bool:
        self._wal_truncated = False  # also if it raises
        self._wal_truncated = self.database.truncate_wal(seconds)
        return self._wal_truncated


async def _await_history[Result](
    request: Callable[[], Awaitable[Result | PendingHistory]],
) -> Result:
    while isinstance(result := await request(), Future):
        # Shielded, because other requests wait for the same reading. Asking again raises its error.
        await asyncio.wait([asyncio.shield(asyncio.wrap_future(result))])
    return result
