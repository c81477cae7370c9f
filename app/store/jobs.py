"""The worker's trainings."""

import secrets
from dataclasses import dataclass
from typing import Literal, TypeAlias

from sqlalchemy import insert, select, update

from app.fields import now
from app.store.database import Transaction
from app.store.schema import jobs

Ending: TypeAlias = Literal["activated", "refused", "too little data", "failed"]


@dataclass(frozen=True)
class Attempt:
    created: int
    last_interaction: int
    status: str


def start_job(transaction: Transaction, model: str) -> str:
    job_id = secrets.token_hex(8)
    transaction.connection.execute(
        insert(jobs).values(
            id=job_id,
            status="running",
            request={"model": model},
            last_interaction=transaction.state.last_interaction,
            created=now(),
        )
    )
    return job_id


def finish_job(
    transaction: Transaction,
    job_id: str,
    status: Ending,
    message: str,
    version: str | None = None,
) -> None:
    changes = {"status": status, "message": message, "version": version, "finished": now()}
    transaction.connection.execute(update(jobs).where(jobs.c.id == job_id), changes)


def job_message(transaction: Transaction, job_id: str) -> str:
    return str(transaction.connection.scalar(select(jobs.c.message).where(jobs.c.id == job_id)))


def last_finished_job(transaction: Transaction) -> Attempt | None:
    query = select(jobs.c.created, jobs.c.last_interaction, jobs.c.status).where(
        jobs.c.finished.is_not(None)
    )
    row = transaction.connection.execute(query.order_by(jobs.c.created.desc()).limit(1)).first()
    return Attempt(*row) if row else None
