"""PostgreSQL's connections, transactions, schema and errors."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from sqlalchemy import URL, Connection, create_engine, event
lazy from psycopg import InterfaceError, OperationalError, ProgrammingError, errors

from app.errors import DatabaseSetupError, UnavailableError
from app.store.engine.backends import BLOCKED, LOCK_SECONDS, cause_of, not_available
from app.store.engine.prepared import driver

MIGRATION_LOCK = 0x44_65_65_70_43_46
# PostgreSQL ends a write whose process has been silent this long, which frees the lock.
IDLE_SECONDS = 15
# A server that has vanished is noticed in seconds, not in the kernel's quarter of an hour.
POSTGRES_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 10_000,
}
# The planner takes any array to have ten values. At the default of 4, it would then scan a table of
# some thousand rows in place of its index, and compare each row with thousands of values.
RANDOM_PAGE_COST = 1.1
OWN_SCHEMA = "deepcf"
FIND_SCHEMA = f"""
    SELECT quote_ident(nspname) FROM pg_namespace n
    JOIN pg_class c ON c.relnamespace = n.oid AND relname = 'state'
    JOIN pg_attribute ON attrelid = c.oid AND attname = 'erasure_key'
    WHERE nspname = ANY(current_schemas(false))
       OR nspname = '{OWN_SCHEMA}' AND coalesce(current_schema(), 'public') = 'public'
    ORDER BY array_position(current_schemas(false), nspname) LIMIT 1"""
FREE_SCHEMA = f"""
    SELECT quote_ident(nspname) FROM pg_namespace n
    WHERE nspname IN (current_schema(), '{OWN_SCHEMA}') AND has_schema_privilege(n.oid, 'CREATE')
      AND NOT EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relkind IN ('r', 'p'))
    ORDER BY nspname = 'public', nspname = '{OWN_SCHEMA}' LIMIT 1"""


class Postgres:
    """It sets nothing for longer than a transaction, so a pooler may share its connections."""

    def __init__(self, url: URL) -> None:
        options = {name: one for name, one in POSTGRES_TIMEOUTS.items() if name not in url.query}
        self.engine = create_engine(
            url,
            hide_parameters=True,
            pool_pre_ping=True,
            # Transactions begin where this class says.
            connect_args=options | {"autocommit": True, "client_encoding": "utf8"},
        )
        event.listen(self.engine, "connect", self._set_up)
        self._schema = ""

    @property
    def prefix(self) -> str:
        return f"{self._schema}."

    def write_lock(self, *, patient: bool = False) -> AbstractContextManager[None]:
        """Writers queue at the row of `state`."""
        return nullcontext()

    def is_installed(self, connection: Connection) -> bool:
        """Finds the schema that holds the tables."""
        if schema := connection.exec_driver_sql(FIND_SCHEMA).scalar():
            self._schema = schema
        return schema is not None

    def begin_read(self, connection: Connection) -> None:
        self._run(
            connection,
            "BEGIN ISOLATION LEVEL REPEATABLE READ",
            search_path=self._schema,
            random_page_cost=RANDOM_PAGE_COST,
        )

    def begin_write(self, connection: Connection) -> None:
        self._run(
            connection,
            "BEGIN ISOLATION LEVEL READ COMMITTED",
            search_path=self._schema,
            random_page_cost=RANDOM_PAGE_COST,
            lock_timeout=LOCK_SECONDS * 1000,
            idle_in_transaction_session_timeout=IDLE_SECONDS * 1000,
            tcp_user_timeout=IDLE_SECONDS * 1000,  # for one that stops while it reads an answer
        )

    def begin_migration(self, connection: Connection) -> None:
        self._run(
            connection,
            "BEGIN ISOLATION LEVEL READ COMMITTED",
            idle_in_transaction_session_timeout=4 * IDLE_SECONDS * 1000,
        )
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
        if not self.is_installed(connection):
            self._schema = self._new_schema(connection)
        self._run(connection, search_path=self._schema)

    def analyse(self, connection: Connection) -> None:
        """After a bulk load, it reads whole tables until it has fresh statistics."""
        tables = (self.prefix + name for name in ("interactions", "users", "items"))
        driver(connection).execute(f"ANALYZE {', '.join(tables)}")

    def truncate_wal(self, connection: Connection, seconds: float) -> bool:
        """Deleted rows go when it next vacuums."""
        return True

    def explain(self, error: Exception) -> UnavailableError | None:
        """What a driver's error means for the user, unless it is a fault of ours."""
        match error:
            case errors.LockNotAvailable():
                return UnavailableError(BLOCKED)
            case errors.ReadOnlySqlTransaction():
                self.engine.dispose()  # after a failover, new connections reach the new primary
                return UnavailableError(
                    "The database is read-only, as a standby is; retry, or point "
                    "DEEPCF_DATABASE_URL at the primary."
                )
            case errors.InsufficientPrivilege():
                return DatabaseSetupError(
                    f"The database's user lacks a right ({cause_of(error)}); grant it CREATE on "
                    f"the database, or make it the owner of a schema named {OWN_SCHEMA}."
                )
            case errors.DuplicateTable() | errors.DuplicateSchema():
                return DatabaseSetupError(
                    f"A name that DeepCF needs is taken ({cause_of(error)}); give it an empty "
                    "schema with ?options=-csearch_path=NAME in DEEPCF_DATABASE_URL."
                )
            case errors.UntranslatableCharacter():
                return DatabaseSetupError(
                    "The database's encoding cannot hold that text; move to a UTF8 database with "
                    "`deepcf export` and `deepcf import`."
                )
            case ProgrammingError() if str(error).startswith(("invalid connection", "bad value")):
                return DatabaseSetupError(
                    f"DEEPCF_DATABASE_URL has a parameter that PostgreSQL does not take "
                    f"({cause_of(error)}); remove it."
                )
            case OperationalError() | InterfaceError() | errors.IdleInTransactionSessionTimeout():
                return not_available(error)
        return None

    @staticmethod
    def _new_schema(connection: Connection) -> str:
        """The current one if it has no tables. Beside another application's, one of our own."""
        encoding = driver(connection).info.parameter_status("server_encoding")
        if encoding != "UTF8":
            raise DatabaseSetupError(
                f"The database's encoding is {encoding}, which cannot hold every id; create one "
                "with `createdb --encoding UTF8 --template template0`."
            )
        if (free := connection.exec_driver_sql(FREE_SCHEMA).scalar()) is None:
            connection.exec_driver_sql(f"CREATE SCHEMA {OWN_SCHEMA}")
        return free or OWN_SCHEMA

    @staticmethod
    def _run(connection: Connection, *statements: str, **settings: object) -> None:
        """In one round trip. The settings last until the transaction ends."""
        sets = (f"SET LOCAL {name} = {value}" for name, value in settings.items())
        driver(connection).execute("; ".join([*statements, *sets]), prepare=False)

    @staticmethod
    def _set_up(connection: Any, _: object) -> None:
        # A pooler gives a process id of its own. Behind one, the next transaction may reach a
        # server that has not seen a prepared statement.
        (pid,) = connection.execute("SELECT pg_backend_pid()").fetchone()
        if pid != connection.info.backend_pid:
            connection.prepare_threshold = None
