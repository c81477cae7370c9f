"""A whole installation in one folder, for tests and benchmarks that run its real processes."""

import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from app.registry.register import register
from app.settings import Settings
from app.store.engine.database import Database
from app.store.interactions import add_interactions
from deepcf.data.provenance import Provenance
from tests.support.planted import planted_checkpoint, planted_interactions
from tests.support.processes import Shell
from tests.support.servers import postgres_server

DATABASES = ("sqlite", "postgresql")


def shell_for(settings, folder):
    """Runs commands with these settings."""
    variables = {}
    for name, value in settings.model_dump(exclude_defaults=True).items():
        plain = value.get_secret_value() if hasattr(value, "get_secret_value") else value
        variables[f"DEEPCF_{name.upper()}"] = str(plain)
    return Shell(folder, **variables)


@dataclass
class Installation:
    settings: Settings
    database: Database
    shell: Shell

    def store(self, rows):
        with self.database.write() as transaction:
            add_interactions(transaction, [rows], all_or_nothing=True)

    def activate(self, checkpoint=None):
        """Registers a new version, as if it had been trained just now."""
        with self.database.read() as transaction:
            state = transaction.state
        origin = Provenance(database=state.database_id, last_interaction=state.last_interaction)
        checkpoint = replace(checkpoint or planted_checkpoint("itemknn"), origin=origin)
        return register(self.database, self.settings, checkpoint, force=True).version


@contextmanager
def installed(folder, database_url, *, events=True, **given):
    """It holds the planted events, and no model."""
    settings = Settings(_env_file=None, home=folder / "home", database_url=database_url, **given)
    with Database.open(settings) as database:
        installation = Installation(settings, database, shell_for(settings, folder))
        installation.store(planted_interactions() if events else [])
        yield installation


@contextmanager
def throwaway(kind, *, events=True):
    """An installation on one of `DATABASES` that needs no pytest fixture."""
    with ExitStack() as stack:
        folder, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if kind == "postgresql":
            url = stack.enter_context(postgres_server()).url("postgres")
        # Named, so that no setting of the caller's leads to real checkpoints.
        yield stack.enter_context(installed(folder, url, events=events, checkpoint_url=None))
