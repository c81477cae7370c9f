"""One running server process: batched reads, group commits, and the watch for a new model."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Self, TypeVar

import torch

from app.checkpoints import Checkpoints
from app.errors import ConflictError, UnavailableError
from app.records import Interaction
from app.serving.batching import Batcher
from app.serving.questions import Filters, ItemList, Recommend, Rerank
from app.serving.recommender import Recommender
from app.settings import Settings
from app.store.database import Database, Transaction
from app.store.interactions import Fate, add_interactions
from app.store.people import Erased, erase
from deepcf.errors import DeepCFError

Result = TypeVar("Result")
log = logging.getLogger("deepcf")
WATCH_SECONDS, RETRY_SECONDS = 0.25, 5.0
QUESTIONS_AT_ONCE, ROWS_PER_COMMIT = 64, 10_000


@dataclass(frozen=True)
class Receipt:
    stored: int
    duplicates: int


class Service:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.settings = database, settings
        self._recommender = Recommender(database, settings)
        self._reads = Batcher(self._recommender.answer, QUESTIONS_AT_ONCE)
        self._writes = Batcher(self._commit, ROWS_PER_COMMIT, len)
        self._problem: str | None = None

    @classmethod
    @asynccontextmanager
    async def running(cls, settings: Settings) -> AsyncIterator[Self]:
        # A batch is too small to share between cores. More cores are used by more workers.
        torch.set_num_threads(1)
        with Database.open(settings) as database:
            service = cls(database, settings)
            with service._reads.thread, service._writes.thread:
                await service._follow()
                watch = asyncio.create_task(service._watch())
                try:
                    yield service
                finally:
                    watch.cancel()

    async def answer(self, question: Recommend | Rerank) -> ItemList:
        return await self._reads.submit(question)

    async def answer_many(self, user_ids: Sequence[str], filters: Filters) -> list[ItemList]:
        """A part at a time, so that other requests get their turn."""
        lists: list[ItemList] = []
        step = QUESTIONS_AT_ONCE // (8 if filters.explain else 2)
        for start in range(0, len(user_ids), step):
            part = user_ids[start : start + step]
            lists += await asyncio.gather(*(self.answer(Recommend(filters, name)) for name in part))
        return lists

    async def record(self, rows: Sequence[Interaction]) -> Receipt:
        """Returns once all of the rows are durable."""
        fates = await self._writes.submit(rows)
        if Fate.CONFLICT in fates:
            raise ConflictError(
                f"{fates.index(Fate.CONFLICT)}.event_id: already used for an interaction with "
                "other content, so nothing was stored."
            )
        stored = fates.count(Fate.STORED)
        return Receipt(stored, len(fates) - stored)

    async def read(self, query: Callable[[Transaction], Result]) -> Result:
        def run() -> Result:
            with self.database.read() as transaction:
                return query(transaction)

        return await asyncio.to_thread(run)

    async def write(self, change: Callable[[Transaction], Result]) -> Result:
        def run() -> Result:
            with self.database.write() as transaction:
                return change(transaction)

        return await asyncio.get_running_loop().run_in_executor(self._writes.thread, run)

    async def erase(self, user_id: str) -> Erased:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._writes.thread, erase, self.database, user_id)

    async def check_ready(self) -> str | None:
        """The version being served. While a newer one loads, the old one counts as ready."""
        active = await self.read(lambda transaction: transaction.state.active_model)
        if active is not None and self._recommender.version is None:
            raise UnavailableError(self._problem or "The active model is still loading.")
        return self._recommender.version

    def _commit(self, groups: Sequence[Sequence[Interaction]]) -> list[list[Fate]]:
        with self.database.write() as transaction:
            return add_interactions(transaction, groups, all_or_nothing=True)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(RETRY_SECONDS if self._problem else WATCH_SECONDS)
            await self._follow()

    async def _follow(self) -> None:
        """Keeps up with the database while idle, and loads a newly activated checkpoint."""
        loop, recommender = asyncio.get_running_loop(), self._recommender
        try:
            await loop.run_in_executor(self._reads.thread, recommender.refresh)
            version = recommender.activated
            if version is not None and version != recommender.version:
                checkpoint = await asyncio.to_thread(Checkpoints(self.settings).load, version)
                await loop.run_in_executor(self._reads.thread, recommender.use, version, checkpoint)
                log.info("Serving the model %s.", version)
            self._problem = None
        except Exception as error:  # the watch must outlive any failure
            if str(error) != self._problem:
                log.error("%s", error, exc_info=not isinstance(error, DeepCFError))
            self._problem = str(error)
