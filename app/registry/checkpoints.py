"""Where an installation keeps its checkpoints, by version.

In DEEPCF_HOME they are used in place. From a shared folder or an object store they are copied to
a cache first: weights are mapped from their file, which must be local and stay as it is.
"""

import json
import re
import secrets
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from app.registry.storage import LocalStorage, open_storage
from app.settings import Settings
from deepcf.checkpoint import MANIFEST, Checkpoint
from deepcf.errors import CheckpointError
from deepcf.files import PARTIAL, atomically, discard, locked, scratch_in

VERSION = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}")
CACHED = 2  # the active model, and the one that a rollback or an experiment would want
# Anything younger may belong to a training that is about to register it.
STALE_SECONDS = 3600


def new_version() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


class Checkpoints:
    def __init__(self, settings: Settings) -> None:
        url, self._own = settings.checkpoint_url, settings.checkpoints
        self._storage = open_storage(url.get_secret_value()) if url else LocalStorage(self._own)
        self._in_place = self._storage == LocalStorage(self._own.absolute()) or url is None
        self._cache = settings.home / "checkpoint-cache"

    def save(self, version: str, checkpoint: Checkpoint) -> None:
        if self._in_place:
            return checkpoint.save(self._own / version)
        with self._cache_locked(), scratch_in(self._cache) as scratch:
            checkpoint.save(scratch / version)
            return self._storage.put(scratch / version, last=MANIFEST)

    def check_writable(self) -> None:
        if not self._in_place:
            with self._cache_locked(), scratch_in(self._cache) as scratch:
                (scratch / MANIFEST).touch()
                self._storage.put(scratch, last=MANIFEST)
                self.remove(scratch.name)

    def load(self, version: str) -> Checkpoint:
        if self._in_place:
            return Checkpoint.load(self._own / version)
        with self._cache_locked():
            copy = self._cache / version
            try:
                checkpoint = Checkpoint.load(copy)
            except CheckpointError:
                discard(copy)
                with atomically(copy) as fetched:
                    self._storage.get(version, fetched)
                checkpoint = Checkpoint.load(copy)
            copy.touch()
            by_use = sorted(self._cache.iterdir(), key=lambda path: -path.stat().st_mtime_ns)
            for old in by_use[CACHED:]:
                discard(old)  # a process that has it mapped keeps its pages
        return checkpoint

    def item_ids(self, version: str) -> frozenset[str]:
        """Those that it was trained on, without loading it. None of them if it is damaged."""
        with suppress(ValueError, KeyError, TypeError, CheckpointError):
            return frozenset(
                json.loads(self._storage.read(f"{version}/{MANIFEST}") or "")["item_ids"]
            )
        return frozenset()

    def check(self, version: str) -> None:
        """Raises unless every replica could load it, whatever this one has in its cache."""
        if self._in_place:
            Checkpoint.load(self._own / version)
            return
        with self._cache_locked(), scratch_in(self._cache) as scratch:
            self._storage.get(version, scratch / version)
            Checkpoint.load(scratch / version)

    def remove(self, version: str) -> None:
        self._storage.remove(version, first=MANIFEST)

    def remove_orphans(self, registered: Collection[str], database_id: str) -> None:
        """Removes what killed trainings left, and nothing that another installation put there."""
        for name, changed in self._storage.last_changes().items():
            if name in registered or time.time() - changed < STALE_SECONDS:
                continue
            if name.startswith(PARTIAL) or (
                VERSION.fullmatch(name) and self._is_of(name, database_id)
            ):
                self.remove(name)

    def _is_of(self, version: str, database_id: str) -> bool:
        manifest = self._storage.read(f"{version}/{MANIFEST}")
        with suppress(ValueError, KeyError, TypeError):
            return manifest is None or json.loads(manifest)["origin"]["database"] == database_id
        return False

    @contextmanager
    def _cache_locked(self) -> Iterator[None]:
        self._cache.mkdir(parents=True, exist_ok=True)
        with locked(self._cache.with_suffix(".lock")):
            for abandoned in self._cache.glob(f"{PARTIAL}*"):
                discard(abandoned)
            yield
