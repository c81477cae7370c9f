"""SQLite's connections, write lock and log."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event

from app.errors import DatabaseSetupError, UnavailableError
from app.store.engine.backends import (
    BLOCKED,
    LOCK_SECONDS,
    not_available,
)
from app.store.engine.prepared import driver
from deepcf.files import locked

OLDEST_SQLITE = (3, 35)  # for RETURNING


class Sqlite:
    prefix = ""  # of a table's name, outside a transaction

    def __init__(self, url: URL) -> None:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise DatabaseSetupError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and DeepCF needs 3.35 or later; "
                "use a newer Python, or PostgreSQL."
            )
        self.file = Path(url.database or "")
        self.file.parent.mkdir(parents=True, exist_ok=True)
        self.engine = create_engine(
            url, hide_parameters=True, connect_args={"timeout": LOCK_SECONDS}
        )
        event.listen(self.engine, "connect", self._set_up)

    @contextmanager
    def write_lock(self, *, patient: bool = False) -> Iterator[None]:
        # Writers queue here instead of polling. It also keeps a commit's log checkpoint apart
        # from the next write, a race that can corrupt the file before SQLite 3.51.3.
        with ExitStack() as stack:
            try:
                stack.enter_context(
                    locked(self.file.with_suffix(".lock"), None if patient else LOCK_SECONDS)
                )
            except TimeoutError:
                raise UnavailableError(BLOCKED) from None
            yield

    def is_installed(self, connection: Connection) -> bool:
        # A backup is made without its log, and gets one again from `begin_migration`.
        logged = connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        query = "SELECT count(*) FROM sqlite_master WHERE name = 'alembic_version'"
        return logged and bool(connection.exec_driver_sql(query).scalar())

    def begin_read(self, connection: Connection) -> None:
        driver(connection).execute("BEGIN")

    def begin_write(self, connection: Connection) -> None:
        driver(connection).execute("BEGIN IMMEDIATE")

    def begin_migration(self, connection: Connection) -> None:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        self.begin_write(connection)

    def analyse(self, connection: Connection) -> None:
        """SQLite picks its indexes without statistics."""

    def truncate_wal(self, connection: Connection, seconds: float) -> bool:
        """Empties the log, where deleted rows would otherwise linger. A reader can prevent it."""
        connection.exec_driver_sql(f"PRAGMA busy_timeout={seconds * 1000:.0f}")
        busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        connection.exec_driver_sql(f"PRAGMA busy_timeout={LOCK_SECONDS * 1000}")
        return not busy

    def explain(self, error: Exception) -> UnavailableError | None:
        """What a driver's error means for the user, unless it is a fault of ours."""
        unavailable = isinstance(error, sqlite3.OperationalError | sqlite3.InterfaceError)
        return not_available(error) if unavailable or type(error) is sqlite3.DatabaseError else None

    @staticmethod
    def _set_up(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # transactions begin where this class says
        connection.execute("PRAGMA synchronous=FULL")  # NORMAL can lose a commit in a power cut
        connection.execute("PRAGMA fullfsync=ON")  # on macOS, fsync stops at the drive's cache
        connection.execute("PRAGMA secure_delete=ON")
        connection.execute("PRAGMA temp_store=MEMORY")
        connection.execute("PRAGMA cache_size=-32768")
