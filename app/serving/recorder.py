"""Records the lists that a server has given, and keeps the results up to date, off their path."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import BrokenExecutor, Executor
from functools import partial

from app.errors import UnavailableError
from app.results import crediting
from app.serving.process_pool import DbProcessPool
from app.serving.recommender import Recommender
from app.settings import Settings
from app.store.engine.database import Database, State

log = logging.getLogger("deepcf")
RECORD_SECONDS, CREDIT_SECONDS, SUM_SECONDS = 0.5, 3.0, 5.0
SUM_PAUSE_FACTOR = 5  # summing a large experiment takes at most a sixth of the time
# More lists or events than this go to the process pool, where they do not hold up requests.
FEW = 100
PATIENCE_SECONDS = 0.5  # for catching up, before a report makes do with what there is


class Recorder:
    def __init__(
        self,
        database: Database,
        settings: Settings,
        recommender: Recommender,
        pool: DbProcessPool | None,
        threads: Executor,
    ) -> None:
        self._database, self._roles, self._recommender = database, settings.roles, recommender
        self._pool, self._threads = pool, threads
        self._recording, self._crediting = asyncio.Lock(), asyncio.Lock()
        self._settling: set[asyncio.Task[None]] = set()
        self._credited: State | None = None  # as of the last catching up
        self._behind = False

    async def record(self) -> None:
        """Stores the lists given so far. If that fails, they wait for the next time."""
        served = self._recommender.served
        async with self._recording:
            left = len(served)
            while some := [served.popleft() for _ in range(min(left, crediting.LISTS_PER_COMMIT))]:
                left -= len(some)
                try:
                    await self._run(partial(crediting.record, served=some), heavy=len(some) > FEW)
                except UnavailableError:
                    served.extendleft(reversed(some))
                    raise

    async def settle(self, *, experiments: bool = False) -> None:
        """Brings the results up to date for a reader, as far as that can be done quickly."""
        work = asyncio.create_task(self._logged(self._settle(experiments)))
        self._settling.add(work)
        work.add_done_callback(self._settling.discard)
        await asyncio.wait([work], timeout=PATIENCE_SECONDS)

    async def keep_recording(self) -> None:
        while True:
            await asyncio.sleep(RECORD_SECONDS)
            await asyncio.shield(self._logged(self.record()))

    async def keep_crediting(self) -> None:
        next_sum = 0.0
        while True:
            await asyncio.sleep(RECORD_SECONDS if self._behind else CREDIT_SECONDS)
            if (state := self._recommender.state) and state.placements_changed:
                due = (started := time.monotonic()) > next_sum
                await self._logged(self._settle(due))
                pause = max(SUM_SECONDS, SUM_PAUSE_FACTOR * (time.monotonic() - started))
                next_sum = time.monotonic() + pause if due else next_sum

    async def close(self) -> None:
        for work in self._settling:
            work.cancel()
        await self._logged(self.record())

    async def _settle(self, experiments: bool) -> None:
        await asyncio.shield(self.record())
        async with self._crediting:
            state = self._recommender.state
            heavy = self._behind or _is_much(self._credited, state)
            catch_up = partial(crediting.catch_up, overrides=self._roles, seconds=PATIENCE_SECONDS)
            self._behind, self._credited = not await self._run(catch_up, heavy=heavy), state
            if experiments:
                await self._run(crediting.sum_experiments, heavy=False)

    async def _run[Result](self, work: Callable[[Database], Result], *, heavy: bool) -> Result:
        if heavy and self._pool:
            return await asyncio.wrap_future(self._pool.submit(work))
        return await asyncio.wrap_future(self._threads.submit(work, self._database))

    @staticmethod
    async def _logged(work: Awaitable[None]) -> None:
        try:
            await work
        except UnavailableError, BrokenExecutor:
            pass  # it is tried again, and the loader logs what is wrong with the database
        except Exception:
            log.exception("Recording results failed.")


def _is_much(old: State | None, new: State | None) -> bool:
    """Whether many events have come since. Removing many takes several transactions."""
    if old is None or new is None:
        return False
    return new.last_interaction - old.last_interaction > FEW or new.removals - old.removals > 2
