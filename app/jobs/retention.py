"""Deletes the events that are older than DEEPCF_RETAIN_DAYS, between a worker's other duties."""

import logging
import time
from collections.abc import Iterator

from app.results.retention import prune
from app.settings import Settings
from app.store.engine.database import Database

log = logging.getLogger("deepcf")
CHECK_SECONDS = 3_600.0


class Retention:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._settings = database, settings
        self._steps: Iterator[int] | None = None
        self._next_check, self._removed = 0.0, 0

    def work(self, seconds: float) -> bool:
        """For about that long at most. Returns whether there is more to do."""
        started, oldest = time.monotonic(), self._settings.oldest_kept()
        if oldest is None or started < self._next_check:
            return False
        steps, self._steps = self._steps or prune(self._database, self._settings, oldest), None
        for removed in steps:
            self._removed += removed
            if time.monotonic() > started + seconds:
                self._steps = steps
                return True
        if self._removed:
            days = self._settings.retain_days
            log.info("Deleted %s events that were over %s days old.", f"{self._removed:,}", days)
        self._next_check, self._removed = started + CHECK_SECONDS, 0
        return False
