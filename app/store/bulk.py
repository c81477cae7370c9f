"""Many values in one statement, past both databases' limits on parameters."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import ARRAY, Column, ColumnElement, Connection, Table, any_, func, literal, select
from sqlalchemy.dialects import postgresql, sqlite


def among(
    connection: Connection, column: ColumnElement[Any], values: Collection[str] | Collection[int]
) -> ColumnElement[bool]:
    if connection.dialect.name == "sqlite":
        listed = func.json_each(json.dumps(list(values), ensure_ascii=False)).table_valued("value")
        return column.in_(select(listed.c.value))
    return column == any_(literal(list(values), ARRAY(column.type)))


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can take an ON CONFLICT clause."""
    return (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(table)


def insert_new(
    connection: Connection, columns: Sequence[Column[Any]], rows: Sequence[tuple[Any, ...]]
) -> int:
    """Inserts the rows that break no unique index, and returns how many that was."""
    if not rows:
        return 0
    into = f"INSERT INTO {columns[0].table.name} ({', '.join(column.name for column in columns)})"
    if connection.dialect.name == "sqlite":
        values = ", ".join("?" * len(columns))
        sql = f"{into} VALUES ({values}) ON CONFLICT DO NOTHING"
        return connection.exec_driver_sql(sql, list(rows)).rowcount
    # One JSON document is far quicker for the driver to send than an array for each column.
    fields = ", ".join(
        f"(r ->> {index})::{column.type.compile(connection.dialect)}"
        for index, column in enumerate(columns)
    )
    sql = f"{into} SELECT {fields} FROM jsonb_array_elements(%s::jsonb) r ON CONFLICT DO NOTHING"
    return connection.exec_driver_sql(sql, (json.dumps(rows, ensure_ascii=False),)).rowcount
