"""What this server is doing, where that can differ from what the database says."""

import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from app.settings import Settings
from app.store.engine.backends import url_of
from app.store.engine.database import Transaction
from app.store.event_arrays import events_after
from app.store.event_types import read_roles
from app.store.workers import Workers
from deepcf.config import DEFAULT_MODEL
from training.data.minimum import shortfall

EXAMINED_EVENTS = 20_000


@dataclass(frozen=True)
class Status:
    active_version: str | None
    served_version: str | None
    problem: str | None  # why they differ, unless the active one is only still loading
    workers: Workers
    command: str  # runs `deepcf` on this server's data, in a POSIX shell
    demo: bool = False  # whether its shop and its traffic are made up


def training_needs(transaction: Transaction, settings: Settings) -> list[str]:
    """What is missing for a training. With many events it does not look, and gives nothing."""
    if transaction.state.last_interaction > EXAMINED_EVENTS:
        return []
    return shortfall(events_after(transaction, read_roles(transaction, settings.roles), 0))


def shell_command(settings: Settings) -> str:
    """An address that may hold a secret is taken from the shell, which refuses if it is unset."""
    url = url_of(settings)
    values: dict[str, str | None] = {"HOME": str(settings.home.absolute()), "DATABASE_URL": None}
    if url.get_backend_name() == "sqlite":
        values["DATABASE_URL"] = f"sqlite:///{Path(url.database or '').absolute()}"
    elif not url.password and not url.query:
        values["DATABASE_URL"] = str(url.set(drivername="postgresql"))
    if settings.checkpoint_url:
        place = settings.checkpoint_url.get_secret_value()
        values["CHECKPOINT_URL"] = None if "://" in place else str(Path(place).absolute())
    if settings.roles:
        values["ROLES"] = ",".join(map("=".join, settings.roles.items()))
    if settings.model != DEFAULT_MODEL:
        values["MODEL"] = settings.model
    words = [
        f"DEEPCF_{name}=" + (shlex.quote(value) if value else f'"${{DEEPCF_{name}:?}}"')
        for name, value in values.items()
    ]
    own = shutil.which("deepcf", path=Path(sys.executable).parent)
    return " ".join([*words, shlex.quote(own or "deepcf")])
