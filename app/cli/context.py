"""Opens the settings and the database for a command."""

from collections.abc import Iterator
from contextlib import contextmanager

from deepcf import runtime
lazy from app.settings import Settings
lazy from app.store.engine.database import Database


def load_settings() -> Settings:
    settings = Settings.load()
    runtime.ensure_temporary_folder(settings.home / "tmp")
    return settings


@contextmanager
def open_app() -> Iterator[tuple[Settings, Database]]:
    settings = load_settings()
    with Database.open(settings) as database:
        yield settings, database
