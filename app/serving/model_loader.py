"""Keeps a recommender in step with the database while it is idle, and loads its models."""

import asyncio
import logging
from concurrent.futures import Executor
from functools import partial

from app.registry.checkpoints import Checkpoints
from app.serving.recommender import Recommender
from app.settings import Settings
from app.store.engine.database import Database
from deepcf.errors import DeepCFError

log = logging.getLogger("deepcf")
RETRY_SECONDS = 5.0


class ModelLoader:
    def __init__(
        self,
        database: Database,
        settings: Settings,
        recommender: Recommender,
        serving_thread: Executor,
        other_threads: Executor,
    ) -> None:
        loop = asyncio.get_running_loop()
        self._database, self._settings, self._recommender = database, settings, recommender
        self._serving = partial(loop.run_in_executor, serving_thread)
        self._apart = partial(loop.run_in_executor, other_threads)
        self._warm = False
        self._failed: tuple[str | None, float] = (None, 0.0)  # a version, and when to try again
        self.problem: str | None = None

    async def follow(self) -> None:
        """Loads the active version. It logs each new failure, and pauses before trying again."""
        version, clock = None, asyncio.get_running_loop().time
        try:
            version, before = await self.active_version(), self._recommender.version
            if version and self._failed[0] == version and self._failed[1] > clock():
                await self._serving(self._recommender.refresh)
                return
            await self.load(version)
            self.problem = None
            if self._recommender.version not in (before, None):
                log.info("Serving the model %s.", version)
        except Exception as error:  # the old model must outlive any failure
            self._failed = (version, clock() + RETRY_SECONDS)
            if str(error) != self.problem:
                log.error("%s", error, exc_info=not isinstance(error, DeepCFError))
            self.problem = str(error)

    async def load(self, version: str | None) -> None:
        """Makes this version the one that is served. The old one is served until then."""
        recommender = self._recommender
        refreshing = self._serving(recommender.refresh)
        if version is None or version == recommender.version:
            await refreshing
        else:
            # A first start reads the checkpoint and the catalogue side by side.
            loading = self._apart(lambda: Checkpoints(self._settings).load(version))
            checkpoint, _ = await asyncio.gather(loading, refreshing)
            model = await self._apart(lambda: recommender.prepare(checkpoint))
            await self._serving(lambda: recommender.use({version: model}, version))
        if not self._warm:
            await self._serving(recommender.warm_up)
            self._warm = True

    async def active_version(self) -> str | None:
        def read() -> str | None:
            with self._database.read() as transaction:
                return transaction.state.active_model

        return await self._apart(read)
