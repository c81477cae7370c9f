"""What SQLite and PostgreSQL each do their own way, apart from SQL."""

import sqlite3
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, exc, make_url

from app.settings import Settings
from app.store.prepared import driver
from deepcf.errors import DeepCFError
from deepcf.files import locked

MIGRATION_LOCK = 0x44_65_65_70_43_46
BUSY_SECONDS = 30
# A server that has vanished is noticed in seconds, not in the kernel's quarter of an hour.
POSTGRES_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}


class Sqlite:
    def __init__(self, url: URL) -> None:
        self.file = Path(url.database or "")
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.engine = create_engine(
            url, hide_parameters=True, connect_args={"timeout": BUSY_SECONDS}
        )
        event.listen(self.engine, "connect", self._set_up)

    def turn_to_write(self) -> AbstractContextManager[None]:
        # Writers queue here instead of polling. It also keeps a commit's log checkpoint apart
        # from the next write, a race that can corrupt the file before SQLite 3.51.3.
        return locked(self.file.with_suffix(".lock"))

    def begin_read(self, connection: Connection) -> None:
        driver(connection).execute("BEGIN")

    def begin_write(self, connection: Connection) -> None:
        driver(connection).execute("BEGIN IMMEDIATE")

    def begin_migration(self, connection: Connection) -> None:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        self.begin_write(connection)

    def begin_nothing(self, connection: Connection) -> None:
        """Each statement is a transaction of its own already."""

    def analyse(self, connection: Connection) -> None:
        """SQLite picks its indexes without statistics."""

    def scrub(self, connection: Connection) -> None:
        """Empties the log, where deleted rows would otherwise linger."""
        connection.exec_driver_sql("PRAGMA busy_timeout=1000")
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        connection.exec_driver_sql(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")

    @staticmethod
    def _set_up(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # transactions begin where this class says
        connection.execute("PRAGMA synchronous=FULL")  # NORMAL can lose a commit in a power cut
        connection.execute("PRAGMA secure_delete=ON")
        connection.execute("PRAGMA temp_store=MEMORY")
        connection.execute("PRAGMA cache_size=-32768")


class Postgres:
    def __init__(self, url: URL) -> None:
        timeouts = {name: one for name, one in POSTGRES_TIMEOUTS.items() if name not in url.query}
        self.engine = create_engine(
            url, hide_parameters=True, pool_pre_ping=True, connect_args=timeouts
        )

    def turn_to_write(self) -> AbstractContextManager[None]:
        """Writers queue at the row of `state`."""
        return nullcontext()

    def begin_read(self, connection: Connection) -> None:
        connection.execution_options(isolation_level="REPEATABLE READ")

    def begin_write(self, connection: Connection) -> None:
        """The driver begins with the first statement."""

    def begin_migration(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")

    def begin_nothing(self, connection: Connection) -> None:
        connection.execution_options(isolation_level="AUTOCOMMIT")

    def analyse(self, connection: Connection) -> None:
        """After a bulk load, it reads whole tables until it has fresh statistics."""
        connection.exec_driver_sql("ANALYZE interactions, users, items")
        connection.commit()

    def scrub(self, connection: Connection) -> None:
        """Deleted rows go when it next vacuums."""


def url_of(settings: Settings) -> URL:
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
