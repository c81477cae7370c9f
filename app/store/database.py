"""Connections, migrations, and the two kinds of transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from sqlalchemy import (
    URL,
    Connection,
    bindparam,
    exc,
    select,
    update,
)

import migrations
from app.errors import UnavailableError
from app.settings import Settings
from app.store import schema
from app.store.backends import Postgres, Sqlite, url_of
from app.store.prepared import Prepared
from deepcf.errors import DeepCFError

READ_STATE = Prepared(select(schema.state))
LOCK_STATE = Prepared(
    update(schema.state).values(revision=schema.state.c.revision + 1).returning(schema.state)
)


class State(NamedTuple):
    database_id: str
    erasure_key: str
    revision: int
    removals: int
    last_interaction: int
    next_user: int
    next_item: int
    active_model: str | None
    items_changed: int
    users_changed: int


@dataclass
class Transaction:
    connection: Connection
    state: State

    def set_state(self, **changes: int | str | None) -> None:
        _setting(*changes).run(
            self.connection, **{f"new_{name}": changes[name] for name in changes}
        )
        self.state = self.state._replace(**changes)  # type: ignore[arg-type]


@cache
def _setting(*names: str) -> Prepared:
    return Prepared(update(schema.state).values({name: bindparam(f"new_{name}") for name in names}))


class Database:
    def __init__(self, url: URL) -> None:
        self.backend = Sqlite(url) if url.get_backend_name() == "sqlite" else Postgres(url)

    @classmethod
    @contextmanager
    def open(cls, settings: Settings) -> Iterator[Self]:
        database = cls(url_of(settings))
        try:
            database.migrate()
            yield database
        finally:
            database.backend.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Every query in it sees the database as it stood at one instant."""
        with self.connect() as connection:
            self.backend.begin_read(connection)
            yield Transaction(connection, State(*READ_STATE.row(connection)))

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Runs alone, and is durable once the block has ended."""
        with self._writing() as connection:
            yield Transaction(connection, State(*LOCK_STATE.row(connection)))

    def migrate(self) -> None:
        from alembic import command, config, util

        with self.backend.turn_to_write(), self.connect() as connection:
            self.backend.begin_migration(connection)
            alembic = config.Config(attributes={"connection": connection})
            folder = str(Path(migrations.__file__).parent)
            alembic.set_main_option("script_location", folder.replace("%", "%%"))
            try:
                command.upgrade(alembic, "head")
            except util.CommandError as error:
                raise DeepCFError(
                    f"The database is from a newer release ({error}); upgrade DeepCF."
                ) from error
            connection.commit()

    def analyse(self) -> None:
        """To be called after a bulk load."""
        with self.connect() as connection:
            self.backend.analyse(connection)

    def scrub(self) -> None:
        """To be called after an erasure."""
        with self.backend.turn_to_write(), self.connect() as connection:
            self.backend.scrub(connection)

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        with self.backend.turn_to_write(), self.connect() as connection:
            connection.begin()
            self.backend.begin_write(connection)
            yield connection
            connection.commit()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        library = self.backend.engine.dialect.loaded_dbapi
        own = (library.OperationalError, library.InterfaceError)
        try:
            with self.backend.engine.connect() as connection:
                try:
                    yield connection
                except own:
                    connection.invalidate()  # SQLAlchemy did not see this one
                    raise
        except (*own, exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
            cause = str(getattr(error, "orig", error)).strip().splitlines()[0]
            raise UnavailableError(
                f"The database is not available ({cause}); check that it is running, that its "
                "disk has room, and DEEPCF_DATABASE_URL."
            ) from error


class Probe:
    """Reads the state in one round trip, on a connection that it keeps."""

    def __init__(self, database: Database) -> None:
        self._backend = database.backend
        self._connection: Connection | None = None

    def state(self) -> State | None:
        """None if that fails. A transaction can then connect again, or say what is wrong."""
        try:
            if self._connection is None:
                self._connection = self._backend.engine.connect()
                self._backend.begin_nothing(self._connection)
            return State(*READ_STATE.row(self._connection))
        except (exc.SQLAlchemyError, self._backend.engine.dialect.loaded_dbapi.Error):
            self.close()
            return None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
            self._connection.close()
            self._connection = None
