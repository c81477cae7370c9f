"""Opens the settings and the database for a command."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from deepcf import runtime

if TYPE_CHECKING:
    from app.settings import Settings
    from app.store.engine.database import Database


def load_settings() -> "Settings":
    from app.settings import Settings

    settings = Settings.load()
    runtime.ensure_temporary_folder(settings.home / "tmp")
    return settings


@contextmanager
def open_app() -> Iterator[tuple["Settings", "Database"]]:
    from app.store.engine.database import Database

    settings = load_settings()
    with Database.open(settings) as database:
        yield settings, database
