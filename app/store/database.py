"""Connections, migrations, and the two kinds of transaction."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from sqlalchemy import (
    URL,
    Connection,
    bindparam,
    create_engine,
    event,
    exc,
    make_url,
    select,
    update,
)

import migrations
from app.errors import UnavailableError
from app.settings import Settings
from app.store import schema
from app.store.prepared import Prepared, driver
from deepcf.errors import DeepCFError
from deepcf.files import locked

MIGRATION_LOCK = 0x44_65_65_70_43_46
# A server that has vanished is noticed in seconds, not in the kernel's quarter of an hour.
POSTGRES_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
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
        self.file = Path(url.database or "") if url.get_backend_name() == "sqlite" else None
        if self.file:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self.engine = create_engine(url, hide_parameters=True, connect_args={"timeout": 30})
            event.listen(self.engine, "connect", _set_up_sqlite)
        else:
            self.engine = create_engine(
                url, hide_parameters=True, pool_pre_ping=True, connect_args=POSTGRES_TIMEOUTS
            )

    @classmethod
    @contextmanager
    def open(cls, settings: Settings) -> Iterator[Self]:
        database = cls(_url(settings))
        try:
            database.migrate()
            yield database
        finally:
            database.engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """Every query in it sees the database as it stood at one instant."""
        with self._connect() as connection:
            if self.file:
                driver(connection).execute("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield Transaction(connection, State(*READ_STATE.row(connection)))

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Runs alone, and is durable once the block has ended."""
        with self._writing() as connection:
            yield Transaction(connection, State(*LOCK_STATE.row(connection)))

    def migrate(self) -> None:
        from alembic import command, config, util

        with self._sqlite_lock(), self._connect() as connection:
            if self.file:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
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

    @contextmanager
    def rehearsal(self) -> Iterator["Database"]:
        """A stand-in whose writes are seen by nobody else, hold up nobody, and are thrown away."""
        if not self.file:
            with self._connect() as connection:
                yield _Shadowed(self.engine.url, connection)
            return
        with tempfile.TemporaryDirectory(dir=self.file.parent) as folder:
            copy = Path(folder) / self.file.name
            with self._connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(copy),))
            database = Database(self.engine.url.set(database=str(copy)))
            try:
                yield database
            finally:
                database.engine.dispose()

    def analyse(self) -> None:
        """After a bulk load, PostgreSQL reads whole tables until it has fresh statistics."""
        if not self.file:
            with self._connect() as connection:
                connection.exec_driver_sql("ANALYZE interactions, users, items")
                connection.commit()

    def scrub(self) -> None:
        """Empties SQLite's log, where deleted rows would otherwise linger."""
        if self.file:
            with self._sqlite_lock(), self._connect() as connection:
                connection.exec_driver_sql("PRAGMA busy_timeout=1000")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
                connection.exec_driver_sql("PRAGMA busy_timeout=30000")

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        with self._sqlite_lock(), self._connect() as connection:
            connection.begin()
            if self.file:
                driver(connection).execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    def _sqlite_lock(self) -> AbstractContextManager[None]:
        # Writers queue here instead of polling. It also keeps a commit's log checkpoint apart
        # from the next write, a race that can corrupt the file before SQLite 3.51.3.
        return locked(self.file.with_suffix(".lock")) if self.file else nullcontext()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        library = self.engine.dialect.loaded_dbapi
        own = (library.OperationalError, library.InterfaceError)
        try:
            with self.engine.connect() as connection:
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
        self._engine = database.engine
        self._connection: Connection | None = None

    def state(self) -> State | None:
        """None if that fails. A transaction can then connect again, or say what is wrong."""
        try:
            if self._connection is None:
                self._connection = self._engine.connect()
                if self._engine.dialect.name != "sqlite":
                    self._connection.execution_options(isolation_level="AUTOCOMMIT")
            return State(*READ_STATE.row(self._connection))
        except (exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error):
            self.close()
            return None

    def close(self) -> None:
        if self._connection is not None:
            self._connection.invalidate()
            self._connection.close()
            self._connection = None


class _Shadowed(Database):
    """PostgreSQL finds a temporary table before the real one of the same name."""

    def __init__(self, url: URL, connection: Connection) -> None:
        super().__init__(url)
        self._connection = connection
        connection.execution_options(isolation_level="REPEATABLE READ")
        for name in schema.metadata.tables:
            real = connection.exec_driver_sql(f"SELECT current_schema() || '.{name}'").scalar()
            connection.exec_driver_sql(f"CREATE TEMP TABLE {name} (LIKE {real} INCLUDING ALL)")
            connection.exec_driver_sql(f"INSERT INTO {name} SELECT * FROM {real}")

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        yield self._connection  # never committed


def _url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str((settings.home / "deepcf.sqlite").absolute()))
    try:
        url = make_url(settings.database_url.get_secret_value())
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
    except (exc.ArgumentError, ValueError):
        pass  # the library's message may quote the password
    raise DeepCFError(
        "DEEPCF_DATABASE_URL must look like postgresql://user:password@host/database; "
        "leave it unset to use SQLite."
    )


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # transactions begin where this module says
    connection.execute("PRAGMA synchronous=FULL")  # NORMAL can lose a commit in a power cut
    connection.execute("PRAGMA secure_delete=ON")
    connection.execute("PRAGMA temp_store=MEMORY")
    connection.execute("PRAGMA cache_size=-32768")
