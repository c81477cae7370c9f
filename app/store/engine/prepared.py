"""Statements that every request runs: compiled once, and then given straight to the driver."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import ClauseElement, Connection
from sqlalchemy.dialects.postgresql import psycopg
from sqlalchemy.dialects.sqlite import pysqlite


class Prepared:
    """SQLAlchemy's own way to run a statement takes several times as long as SQLite does."""

    def __init__(self, statement: ClauseElement | dict[str, Any]) -> None:
        """One statement, or one by the name of each dialect."""
        self._statement = statement

    def run(self, connection: Connection, **parameters: Any) -> Any:
        """Gives the driver's cursor. Values come back as the driver has them."""
        sql, constants = self._compiled[connection.dialect.name]
        if "array" in parameters:
            parameters["array"] = encode_array(parameters["array"])
        return driver(connection).execute(sql, constants | parameters)

    def run_for_each(self, connection: Connection, rows: Iterable[dict[str, Any]]) -> None:
        """Each row gives every parameter."""
        driver(connection).cursor().executemany(self._compiled[connection.dialect.name][0], rows)

    def row(self, connection: Connection, **parameters: Any) -> Any:
        (row,) = self.run(connection, **parameters).fetchall()
        return row

    def columns(self, connection: Connection, **parameters: Any) -> list[list[Any]]:
        """Of a query that selects only `Gathered` columns."""
        return list(map(decode_array, self.row(connection, **parameters)))

    @cached_property
    def _compiled(self) -> dict[str, tuple[str, dict[str, Any]]]:
        compiled = {}
        for dialect in (pysqlite.dialect(paramstyle="named"), psycopg.dialect()):  # type: ignore[no-untyped-call]
            given = self._statement
            one = (given[dialect.name] if isinstance(given, dict) else given).compile(
                dialect=dialect
            )
            compiled[dialect.name] = (str(one), dict(one.params))
        return compiled


def encode_array(values: Iterable[Any]) -> str:
    """As the JSON array that `in_array` takes."""
    return to_json(list(values)).decode()


def decode_array(text: str | None) -> list[Any]:
    """From what `Gathered` gives, which is null for no rows."""
    values: list[Any] = from_json(text) if text else []
    return values


def driver(connection: Connection) -> Any:
    return connection.connection.dbapi_connection
