"""Streams a query's rows from the shop's own database, which it only reads."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import URL, NullPool, create_engine, exc, make_url

from app.store.engine.backends import cause_of
from deepcf.errors import DeepCFError

DRIVERS = {
    **dict.fromkeys(["postgres", "postgresql"], "postgresql+psycopg"),
    **dict.fromkeys(["mysql", "mariadb"], "mysql+pymysql"),
    "sqlite": "sqlite",
}
READ_ONLY = {
    "postgresql": "SET TRANSACTION READ ONLY",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "sqlite": "PRAGMA query_only = ON",
}
ROWS_PER_BATCH = 2_000


@dataclass(frozen=True)
class Query:
    url: str = field(repr=False)
    sql: str = field(repr=False)

    @property
    def name(self) -> str:
        """It holds no credentials."""
        url = self._address()
        return f"the query on {url.host + '/' if url.host else ''}{url.database or ''}"

    def records(self) -> Iterator[list[dict[str, Any]]]:
        url = self._address()
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
            raise DeepCFError("there is no such file; an absolute path starts with sqlite:////.")
        try:
            with create_engine(url, poolclass=NullPool).connect() as connection:
                connection.exec_driver_sql(READ_ONLY[connection.dialect.name])
                options = {"no_parameters": True, "stream_results": True}
                result = connection.exec_driver_sql(self.sql, execution_options=options)
                names = list(result.keys())
                if twice := [name for name, count in Counter(names).items() if count > 1]:
                    raise DeepCFError(f"it has two columns named {twice[0]!r}; rename one with AS.")
                for rows in result.partitions(ROWS_PER_BATCH):
                    yield [dict(zip(names, row, strict=True)) for row in rows]
        except (exc.SQLAlchemyError, TypeError) as error:  # TypeError for an option in the URL
            cause = cause_of(getattr(error, "orig", None) or error)
            raise DeepCFError(f"it failed ({cause}); check --from and --query.") from error

    def _address(self) -> URL:
        try:
            url = make_url(self.url)
            # An unescaped @ in a password would make the rest of it the host, which errors show.
            if "@" not in (url.host or ""):
                return url.set(drivername=DRIVERS[url.get_backend_name()])
        except exc.ArgumentError, ValueError, KeyError:
            pass  # the library's message may quote the password
        raise DeepCFError(
            "--from must look like postgresql://user:password@host/database, or start with "
            "mysql:// or sqlite:///; in a password, write @ as %40."
        )
