"""A stand-in for the database. Nobody sees or waits for its writes, and they are thrown away."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection

from app.store import schema
from app.store.backends import Sqlite
from app.store.database import Database


@contextmanager
def rehearsal(database: Database) -> Iterator[Database]:
    backend, url = database.backend, database.backend.engine.url
    if not isinstance(backend, Sqlite):
        with database.connect() as connection:
            yield _Shadowed(url, connection)
        return
    with tempfile.TemporaryDirectory(dir=backend.file.parent) as folder:
        file = str(Path(folder) / backend.file.name)
        with database.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (file,))
        copy = Database(url.set(database=file))
        try:
            yield copy
        finally:
            copy.backend.engine.dispose()


class _Shadowed(Database):
    """PostgreSQL finds a temporary table before the real one of the same name."""

    def __init__(self, url: URL, connection: Connection) -> None:
        super().__init__(url)
        self._connection = connection
        self.backend.begin_read(connection)
        for name in schema.metadata.tables:
            real = connection.exec_driver_sql(f"SELECT current_schema() || '.{name}'").scalar()
            connection.exec_driver_sql(f"CREATE TEMP TABLE {name} (LIKE {real} INCLUDING ALL)")
            connection.exec_driver_sql(f"INSERT INTO {name} SELECT * FROM {real}")

    @contextmanager
    def _writing(self) -> Iterator[Connection]:
        yield self._connection  # never committed
