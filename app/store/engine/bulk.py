"""Many values in or out of one statement, past both databases' limits on parameters."""

from collections.abc import Callable, Collection, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Table,
    TableValuedAlias,
    Text,
    TypeDecorator,
    bindparam,
    func,
    literal_column,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from app.store.engine.prepared import decode_array, driver, encode_array

Upsert = sqlite.Insert | postgresql.Insert
ROWS_PER_STATEMENT = 250


class _JsonArray(TypeDecorator[Collection[Any]]):
    impl, cache_ok = Text, True

    def process_bind_param(self, value: Collection[Any] | None, dialect: Dialect) -> str:
        return encode_array(value or ())

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return decode_array(value)


class _InArray(FunctionElement[bool]):
    inherit_cache = True


class JsonAgg(FunctionElement[Any]):
    """An aggregate: a column's values as one list.

    That is quicker than a row for each, and other threads can run while the database works.
    """

    inherit_cache, type = True, _JsonArray()


def in_array(
    column: ColumnElement[Any], values: Collection[str] | Collection[int] = ()
) -> ColumnElement[bool]:
    """A `Prepared` statement takes its values as the parameter `array`."""
    return _InArray(column, bindparam("array", values, _JsonArray()))


def array_table(connection: Connection, values: Collection[int]) -> TableValuedAlias:
    """A table to join, whose one column is `value`."""
    array = bindparam("listed", values, _JsonArray())
    if connection.dialect.name == "sqlite":
        return func.json_each(array).table_valued("value")
    return func.json_array_elements_text(array.op("::")(literal_column("json"))).table_valued(
        "value"
    )


@compiles(_InArray)
def _compile_in_array(element: _InArray, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(part, **options) for part in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    kind = next(iter(element.clauses)).type.compile(compiler.dialect)
    return f"{column} = ANY(ARRAY(SELECT json_array_elements_text({values}::json)::{kind}))"


@compiles(JsonAgg)
def _compile_json_agg(element: JsonAgg, compiler: SQLCompiler, **options: Any) -> str:
    (column,) = element.clauses
    sql = compiler.process(column, **options)
    if compiler.dialect.name != "sqlite":
        return f"json_agg({sql})::text"
    if isinstance(column.type, Text):
        return f"json_group_array({sql})"
    return f"'[' || group_concat(coalesce({sql}, 'null')) || ']'"


def upserts[Statement](table: Table, build: Callable[[Upsert], Statement]) -> dict[str, Statement]:
    """An INSERT with an ON CONFLICT clause, by the name of each dialect."""
    return {"sqlite": build(sqlite.insert(table)), "postgresql": build(postgresql.insert(table))}


def insert_new(
    connection: Connection, columns: Sequence[Column[Any]], rows: Sequence[tuple[Any, ...]]
) -> int:
    """Inserts those of some rows that break no unique index, and returns how many that was."""
    if not rows:
        return 0
    # Most events lack most fields, and a null costs both drivers as much as a value does.
    given = {
        column: values
        for column, values in zip(columns, zip(*rows, strict=True), strict=True)
        if values[0] is not None or values.count(None) < len(values)
    }
    into = f"INTO {columns[0].table.name} ({', '.join(column.name for column in given)})"
    if connection.dialect.name == "sqlite":
        inserted, one = 0, f"({', '.join('?' * len(given))})"
        flat, size = list(chain(*zip(*given.values(), strict=True))), len(given)
        for start in range(0, len(flat), ROWS_PER_STATEMENT * size):
            part = flat[start : start + ROWS_PER_STATEMENT * size]
            # A statement that could be undone halfway would first copy each page that it changes.
            sql = f"INSERT OR IGNORE {into} VALUES {', '.join([one] * (len(part) // size))}"
            inserted += driver(connection).execute(sql, part).rowcount
        return inserted
    arrays, texts = [], []
    for column, values in given.items():
        # The driver's own way of writing an array is far slower than JSON's.
        text = encode_array(values)
        if isinstance(column.type, Text):
            arrays.append("ARRAY(SELECT json_array_elements_text(%s::json))")
            texts.append(text)
        else:
            arrays.append(f"%s::{column.type.compile(connection.dialect)}[]")
            texts.append(f"{{{text[1:-1]}}}")
    selected = ", ".join(f"unnest({array})" for array in arrays)  # in FROM, it would store the rows
    sql = f"INSERT {into} SELECT {selected} ON CONFLICT DO NOTHING"
    return int(driver(connection).execute(sql, texts).rowcount)
