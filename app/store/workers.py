"""Which workers are answering. All is timed by the database's clock, so theirs need not agree."""

from dataclasses import dataclass

from sqlalchemy import Connection, cast, delete, func, select

from app.store.engine.bulk import upserts
from app.store.engine.database import Transaction
from app.store.schema import Long, workers

IDLE_BEAT_SECONDS, SILENT_SECONDS, FORGOTTEN_SECONDS = 3, 10, 86_400
NOW = cast(func.extract("epoch", func.now()), Long)
BEAT = upserts(
    workers,
    lambda insert: insert.values(heartbeat=NOW).on_conflict_do_update(
        index_elements=[workers.c.id], set_={"heartbeat": NOW, "job_id": insert.excluded.job_id}
    ),
)


@dataclass(frozen=True)
class Workers:
    answering: int
    job_ids: list[str]  # that they are running


def beat(connection: Connection, worker_id: str, job_id: str | None) -> None:
    connection.execute(BEAT[connection.dialect.name], {"id": worker_id, "job_id": job_id})


def leave(transaction: Transaction, worker_id: str) -> None:
    """Also forgets those that were killed long ago."""
    gone = (workers.c.id == worker_id) | (workers.c.heartbeat < NOW - FORGOTTEN_SECONDS)
    transaction.connection.execute(delete(workers).where(gone))


def answering(transaction: Transaction) -> Workers:
    query = select(workers.c.job_id).where(workers.c.heartbeat >= NOW - SILENT_SECONDS)
    job_ids = transaction.connection.scalars(query).all()
    return Workers(len(job_ids), [one for one in job_ids if one])
