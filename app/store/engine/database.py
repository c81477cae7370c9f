"""Connections, migrations, and the two kinds of transaction."""

from collections.abc import Callable, Iterator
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
lazy from alembic import command, config, util

from app.errors import DatabaseSetupError, OverloadedError, UnavailableError
from app.settings import Settings
from app.store import migrations, schema
from app.store.engine.backends import url_of
from app.store.engine.postgres import Postgres
from app.store.engine.prepared import Prepared, driver
from app.store.engine.sqlite import Sqlite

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
    roles_changed: int
    first_model: int | None
    placements_changed: int


@dataclass
class Transaction:
    connection: Connection
    state: State
    on_insert: Callable[[], None] | None = None  # is told when only the database has work left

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
        self._migrated = False

    def __reduce__(self) -> tuple[object, ...]:
        """Sent to another process, it becomes that process's own connection pool."""
        return _shared, (self.backend.engine.url,)

    @classmethod
    @contextmanager
    def open(cls, settings: Settings, *, may_be_down: bool = False) -> Iterator[Self]:
        """With `may_be_down`, a server that is not up yet is migrated by its first transaction."""
        database = cls(url_of(settings))
        try:
            try:
                database.migrate()
            except UnavailableError as error:
                passing = type(error) is UnavailableError and isinstance(database.backend, Postgres)
                if not (may_be_down and passing):
                    raise
            yield database
        finally:
            database.backend.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Every query in it sees the database as it stood at one instant."""
        if not self._migrated:
            self.migrate()
        with self.connect() as connection:
            self.backend.begin_read(connection)
            yield Transaction(connection, State(*READ_STATE.row(connection)))

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Runs alone, and is durable once the block has ended."""
        with self.write_unrevised() as connection:
            yield Transaction(connection, State(*LOCK_STATE.row(connection)))

    def migrate(self) -> None:
        """A database that is up to date is only read."""
        with self.connect() as connection:
            if current := self.backend.is_installed(connection):
                query = f"SELECT version_num FROM {self.backend.prefix}alembic_version"
                current = driver(connection).execute(query).fetchall() == [(schema.REVISION,)]
        if not current:
            self._upgrade()
        self._migrated = True

    def analyse(self) -> None:
        """To be called after a bulk load."""
        with self.connect() as connection:
            self.backend.analyse(connection)

    def truncate_wal(self, seconds: float) -> bool:
        """To be called after an erasure, and again until it is true. It waits that long at most."""
        with self.backend.write_lock(), self.connect() as connection:
            return self.backend.truncate_wal(connection, seconds)

    def _upgrade(self) -> None:
        with self.backend.write_lock(patient=True), self.connect() as connection:
            connection.begin()
            self.backend.begin_migration(connection)
            alembic = config.Config(attributes={"connection": connection})
            folder = str(Path(migrations.__file__).parent)
            alembic.set_main_option("script_location", folder.replace("%", "%%"))
            try:
                command.upgrade(alembic, "head")
            except util.CommandError as error:
                raise DatabaseSetupError(
                    f"The database is from a newer release ({error}); upgrade DeepCF."
                ) from error
            connection.commit()

    @contextmanager
    def write_unrevised(self) -> Iterator[Connection]:
        """For rows that no cache follows. It does not lock the state, or raise its revision."""
        if not self._migrated:
            self.migrate()
        with self.backend.write_lock(), self.connect() as connection:
            connection.begin()
            self.backend.begin_write(connection)
            yield connection
            connection.commit()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        from_driver = self.backend.engine.dialect.loaded_dbapi.Error
        try:
            with self.backend.engine.connect() as connection:
                try:
                    yield connection
                except from_driver, exc.DBAPIError:
                    connection.invalidate()  # whatever state it is in, it is not used again
                    raise
        except exc.TimeoutError as error:
            raise OverloadedError from error
        except (from_driver, exc.DBAPIError) as error:
            if explained := self.backend.explain(getattr(error, "orig", error)):
                raise explained from error
            raise


@cache
def _shared(url: URL) -> Database:
    return Database(url)


class StatePoller:
    """Reads the state in one round trip, on a connection that it keeps."""

    def __init__(self, database: Database) -> None:
        self._backend = database.backend
        self._connection: Connection | None = None
        self._pool, self._query = self._backend.engine.pool, ""

    def state(self) -> State | None:
        """None if that fails. A transaction can then connect again, or say what is wrong."""
        engine = self._backend.engine
        try:
            if self._connection is None or self._pool is not engine.pool:  # as after a failover
                self.close()
                self._connection, self._pool = engine.connect(), engine.pool
                self._query = f"SELECT {', '.join(State._fields)} FROM {self._backend.prefix}state"
            return State(*driver(self._connection).execute(self._query).fetchall()[0])
        except exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error:
            self.close()
            return None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
            self._connection.close()
            self._connection = None
