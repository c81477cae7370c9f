"""Keeps a recommender in step with the database while it is idle, and loads its models."""

import asyncio
import logging
from concurrent.futures import Executor
from contextlib import suppress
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
        self._failed_tests: dict[str, float] = {}  # when to try each version again
        self._following = asyncio.Lock()
        self.problem: str | None = None

    async def follow(self) -> None:
        """Loads the active version and those under test. After a failure it pauses for a while."""
        async with self._following:
            await self._follow_active()
            await self.follow_tests()

    async def follow_tests(self) -> None:
        recommender, clock = self._recommender, asyncio.get_running_loop().time
        wanted = recommender.tested_versions
        models = {
            version: model
            for version, model in recommender.models.items()
            if version in wanted or version == recommender.version
        }
        for version in wanted - models.keys():
            try:
                if self._failed_tests.get(version, 0) <= clock():
                    checkpoint = await self._apart(
                        partial(Checkpoints(self._settings).load, version)
                    )
                    models[version] = await self._apart(partial(recommender.prepare, checkpoint))
            except Exception as error:  # its experiment is paused meanwhile
                if version not in self._failed_tests:
                    log.error("%s", error, exc_info=not isinstance(error, DeepCFError))
                self._failed_tests[version] = clock() + RETRY_SECONDS
        if models.keys() != recommender.models.keys():
            with suppress(DeepCFError):  # from the refresh that follows the change
                await self._serving(lambda: recommender.use(models, recommender.version))

    async def _follow_active(self) -> None:
        """It logs each new failure."""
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
            await self._serving(
                lambda: recommender.use(recommender.models | {version: model}, version)
            )
        if not self._warm:
            await self._serving(recommender.warm_up)
            self._warm = True

    async def active_version(self) -> str | None:
        def read() -> str | None:
            with self._database.read() as transaction:
                return transaction.state.active_model

        return await self._apart(read)
