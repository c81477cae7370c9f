"""The queue of trainings. One runs at a time, under a lease with a fencing token."""

import secrets
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, get_args

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from app.errors import ConflictError, NotFoundError
from app.schemas.fields import iso_time, now
from app.store.engine.database import Transaction
from app.store.schema import jobs
from deepcf.config import ModelName
from training.engine.progress import Progress

Status = Literal[
    "queued", "running", "activated", "refused", "too little data", "failed", "cancelled"
]
LISTED, KEPT = 100, 1_000
# A job that keeps taking its worker down must not do so for ever.
MAX_ATTEMPTS = 3
UNFINISHED = jobs.c.finished.is_(None)


@dataclass(frozen=True)
class JobSpec:
    model: ModelName
    force: bool = False
    named: bool = False  # otherwise the worker's own default takes the model's place
    scheduled: bool = False


@dataclass(frozen=True)
class Lease:
    job_id: str
    token: str
    spec: JobSpec


@dataclass(frozen=True)
class JobResponse:
    id: str
    status: Status
    model: str
    created: str
    finished: str | None
    progress: Progress | None
    version: str | None
    message: str | None


@dataclass(frozen=True)
class Job:
    id: str
    status: Status
    spec: JobSpec
    last_interaction: int
    created: int
    worker: str | None
    heartbeat: int | None
    progress: Progress | None
    finished: int | None
    version: str | None
    message: str | None
    attempts: int

    def to_response(self) -> JobResponse:
        return JobResponse(
            self.id,
            self.status,
            self.spec.model,
            iso_time(self.created),
            None if self.finished is None else iso_time(self.finished),
            self.progress,
            self.version,
            self.message,
        )


def enqueue(transaction: Transaction, spec: JobSpec) -> Job:
    """An equal job that is still queued is given again, which bounds the queue."""
    for job in _find(transaction, jobs.c.status == "queued"):
        if job.spec == spec:
            return job
    job_id, connection = secrets.token_hex(8), transaction.connection
    connection.execute(
        insert(jobs).values(
            id=job_id,
            status="queued",
            request=asdict(spec),
            last_interaction=transaction.state.last_interaction,
            created=now(),
        )
    )
    newest = select(jobs.c.id).order_by(jobs.c.created.desc()).limit(KEPT)
    connection.execute(delete(jobs).where(~UNFINISHED, jobs.c.id.not_in(newest)))
    return get_job(transaction, job_id)


def get_job(transaction: Transaction, job_id: str) -> Job:
    if not (found := _find(transaction, jobs.c.id == job_id)):
        raise NotFoundError("There is no job with that id; see `deepcf jobs list`.")
    return found[0]


def list_jobs(transaction: Transaction) -> list[JobResponse]:
    """The newest, newest first."""
    return [job.to_response() for job in _find(transaction)]


def job_counts(transaction: Transaction) -> dict[str, int]:
    """By status, of the jobs that are kept."""
    rows = transaction.connection.execute(select(jobs.c.status, func.count()).group_by("status"))
    return dict.fromkeys(get_args(Status), 0) | {row[0]: row[1] for row in rows}


def last_finished_job(transaction: Transaction) -> Job | None:
    return next(iter(_find(transaction, ~UNFINISHED, most=1)), None)


def next_job(transaction: Transaction) -> Job | None:
    """The one that is running, or else the oldest in the queue."""
    waiting = _find(transaction, UNFINISHED)
    return min(waiting, key=lambda job: (job.status != "running", job.created), default=None)


def cancel(transaction: Transaction, job_id: str) -> Job:
    job = get_job(transaction, job_id)
    if job.finished is None:
        _end(transaction, "cancelled", "Cancelled on request.", jobs.c.id == job_id, worker=None)
    elif job.status != "cancelled":
        raise ConflictError(f"That job has ended as {job.status!r}, so it cannot be cancelled.")
    return get_job(transaction, job_id)


def claim(transaction: Transaction, job: Job, default_model: ModelName) -> Lease | None:
    """Takes a job that is queued or was abandoned, unless it has changed since it was read."""
    if job != next_job(transaction):
        return None
    this = jobs.c.id == job.id
    if job.attempts >= MAX_ATTEMPTS:
        message = (
            f"The training was cut off {job.attempts} times; check the worker's log, its memory "
            "and its way to the database."
        )
        _end(transaction, "failed", message, this, worker=None)
        return None
    spec = job.spec if job.spec.named else replace(job.spec, model=default_model)
    token = secrets.token_hex(8)
    _change(
        transaction,
        this,
        status="running",
        request=asdict(spec),
        last_interaction=transaction.state.last_interaction,
        worker=token,
        heartbeat=now(),
        progress=asdict(Progress("starting")),
        attempts=job.attempts + 1,
    )
    return Lease(job.id, token, spec)


def renew(transaction: Transaction, lease: Lease, progress: Progress) -> bool:
    """False once the job has been cancelled or taken over."""
    _change(transaction, _running_under(lease), progress=asdict(progress))
    return _change(transaction, _under(lease), heartbeat=now())


def release(transaction: Transaction, lease: Lease, *, counts: bool) -> None:
    """Puts the job back in the queue. `counts` says whether this was one of its attempts."""
    _change(
        transaction,
        _running_under(lease),
        status="queued",
        worker=None,
        progress=None,
        attempts=jobs.c.attempts - (0 if counts else 1),
    )


def finish(
    transaction: Transaction, lease: Lease, status: Status, message: str, version: str | None = None
) -> bool:
    """False, and changes nothing, unless the job is still running under this lease."""
    return _end(transaction, status, message, _running_under(lease), version=version)


def _under(lease: Lease) -> ColumnElement[bool]:
    return (jobs.c.id == lease.job_id) & (jobs.c.worker == lease.token)


def _running_under(lease: Lease) -> ColumnElement[bool]:
    return _under(lease) & UNFINISHED


def _end(
    transaction: Transaction, status: Status, message: str, which: ColumnElement[bool], **more: Any
) -> bool:
    return _change(
        transaction, which, status=status, message=message, finished=now(), progress=None, **more
    )


def _change(transaction: Transaction, which: ColumnElement[bool], **changes: Any) -> bool:
    return transaction.connection.execute(update(jobs).where(which).values(changes)).rowcount > 0


def _find(transaction: Transaction, *which: ColumnElement[bool], most: int = LISTED) -> list[Job]:
    query = select(jobs).where(*which).order_by(jobs.c.created.desc()).limit(most)
    found = []
    for row in transaction.connection.execute(query):
        cells = row._asdict()
        spec, progress = JobSpec(**cells.pop("request")), cells.pop("progress")
        found.append(Job(spec=spec, progress=progress and Progress(**progress), **cells))
    return found
