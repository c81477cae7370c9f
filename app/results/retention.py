"""Deletes what is older than a time: recorded lists, credits, and then the events."""

from collections.abc import Iterator

from app.results import crediting
from app.settings import Settings
from app.store import removal
from app.store.engine.database import Database


def prune(database: Database, settings: Settings, before: int) -> Iterator[int]:
    """Yields how many events each short step has deleted."""
    yield from crediting.prune(database, settings.roles, before)
    yield from removal.prune(database, before)
