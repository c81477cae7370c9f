"""A scratch copy of the database. Nobody sees or waits for its writes, and they are thrown away."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import override

from sqlalchemy import Connection

from app.store import schema
from app.store.engine.database import Database, Transaction
from app.store.engine.sqlite import Sqlite


@contextmanager
def scratch_copy(database: Database) -> Iterator[Database]:
    backend, url = database.backend, database.backend.engine.url
    if not isinstance(backend, Sqlite):
        with database.connect() as connection:
            yield _TempTableDatabase(database, connection)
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


class _TempTableDatabase(Database):
    """PostgreSQL finds a temporary table before the real one of the same name."""

    def __init__(self, database: Database, connection: Connection) -> None:
        self.backend, self._migrated, self._connection = database.backend, True, connection
        self.backend.begin_read(connection)
        for name in schema.metadata.tables:
            real = self.backend.prefix + name
            connection.exec_driver_sql(f"CREATE TEMP TABLE {name} (LIKE {real} INCLUDING ALL)")
            connection.exec_driver_sql(f"INSERT INTO {name} SELECT * FROM {real}")

    @override
    def read(self) -> AbstractContextManager[Transaction]:  # type: ignore[override]
        return self.write()

    @override
    @contextmanager
    def write_unrevised(self) -> Iterator[Connection]:
        yield self._connection  # never committed
