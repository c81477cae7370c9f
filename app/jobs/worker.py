"""`deepcf worker`: trains once there is enough data, and again as more arrives."""

import logging
import multiprocessing
import time
from dataclasses import dataclass

from app.errors import UnavailableError
from app.fields import now
from app.settings import Settings
from app.store import jobs, models
from app.store.database import Database, Transaction
from deepcf.errors import DeepCFError, TooLittleDataError

log = logging.getLogger("deepcf")
POLL_SECONDS = 1.0
# While events keep coming, as in an import, wait this long at most for them to stop.
LONGEST_WAIT_SECONDS = 300.0
# A trickle of less than this share of all events a second counts as having stopped.
SETTLED_SHARE = 0.01
MICROSECONDS_AN_HOUR = 3_600_000_000
# After a failure, and with no model yet after too little data, the next attempt comes sooner.
RETRY_HOURS, FIRST_MODEL_HOURS = 0.1, 0.01


def run_worker(settings: Settings) -> None:
    """Runs until it is interrupted."""
    with Database.open(settings) as database:
        log.info("Watching for events.")
        watch = _Watch(settings)
        while True:
            try:
                with database.read() as transaction:
                    due = watch.is_due(transaction)
                if due:
                    _run_job(database, settings)
            except UnavailableError as error:
                log.error("%s", error)
            time.sleep(POLL_SECONDS)


@dataclass
class _Watch:
    settings: Settings
    seen: int = 0
    due_since: float | None = None

    def is_due(self, transaction: Transaction) -> bool:
        last = transaction.state.last_interaction
        settled, self.seen = last - self.seen <= SETTLED_SHARE * last, last
        if not needs_training(transaction, self.settings):
            self.due_since = None
            return False
        self.due_since = self.due_since or time.monotonic()
        return settled or time.monotonic() - self.due_since > LONGEST_WAIT_SECONDS


def needs_training(transaction: Transaction, settings: Settings) -> bool:
    """Whether enough events have come since the last attempt, or any and enough time."""
    last, versions = transaction.state.last_interaction, models.list_versions(transaction)
    job = jobs.last_finished_job(transaction)
    attempts = [(one.created, one.last_interaction) for one in (*versions[:1], job) if one]
    when, events = max(attempts, default=(0, 0))
    hours = (now() - when) / MICROSECONDS_AN_HOUR
    if job and job.created == when and job.status == "failed" and hours >= RETRY_HOURS:
        return True
    if last <= events:
        return False
    enough_time = hours >= (settings.retrain_hours if versions else FIRST_MODEL_HOURS)
    return enough_time or last - events >= settings.retrain_share * events


def _run_job(database: Database, settings: Settings) -> None:
    """In a process of its own, so that its memory is returned and a crash spares the worker."""
    with database.write() as transaction:
        job_id = jobs.start_job(transaction, settings.model)
    process = multiprocessing.get_context("spawn").Process(
        target=_train, args=(settings, job_id), daemon=True
    )
    process.start()
    process.join()
    with database.write() as transaction:
        if process.exitcode:
            jobs.finish_job(
                transaction, job_id, "failed", f"The training died with status {process.exitcode}."
            )
        log.info("%s", jobs.job_message(transaction, job_id))


def _train(settings: Settings, job_id: str) -> None:
    from app.jobs.train import Request, train_and_register
    from training.options import Options
    from training.progress import progress_bar

    request = Request(settings.model, settings.device, Options())
    with Database.open(settings) as database, progress_bar() as report:

        def finish(status: jobs.Ending, message: str, version: str | None = None) -> None:
            with database.write() as transaction:
                jobs.finish_job(transaction, job_id, status, message, version)

        try:
            outcome = train_and_register(database, settings, request, report)
        except TooLittleDataError as error:
            finish("too little data", str(error))
        except DeepCFError as error:
            finish("failed", str(error))
        else:
            finish(
                "activated" if outcome.activated else "refused", outcome.message, outcome.version
            )
