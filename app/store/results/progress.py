"""The lock for writing results, and how far they have followed the events."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from sqlalchemy import select, update

from app.store.engine.database import READ_STATE, Database, State, Transaction
from app.store.engine.prepared import Prepared
from app.store.schema import results_state

READ = Prepared(select(*list(results_state.c)[1:]))
LOCK = Prepared(update(results_state).values(id=results_state.c.id))


class Progress(NamedTuple):
    last_interaction: int
    users_changed: int
    roles_changed: int
    pruned_before: int
    changes: int
    summed: int


@contextmanager
def writing_results(database: Database) -> Iterator[Transaction]:
    """It neither locks the state nor raises its revision."""
    with database.write_unrevised() as connection:
        LOCK.run(connection)
        yield Transaction(connection, State(*READ_STATE.row(connection)))


def lock_results(transaction: Transaction) -> None:
    """Within an ordinary write."""
    LOCK.run(transaction.connection)


def read_progress(transaction: Transaction) -> Progress:
    return Progress(*READ.row(transaction.connection))


def set_progress(transaction: Transaction, **marks: int) -> None:
    transaction.connection.execute(update(results_state).values(marks))


def start_from_now(transaction: Transaction) -> None:
    """No event from before the first placement can be credited, so none need be read."""
    marks = ("last_interaction", "users_changed", "roles_changed")
    set_progress(transaction, **{name: getattr(transaction.state, name) for name in marks})


def note_changed_exposures(transaction: Transaction) -> None:
    transaction.connection.execute(
        update(results_state).values(changes=results_state.c.changes + 1)
    )
