"""`deepcf worker`: takes the next job, and renews its lease while a child process trains."""

import logging
import secrets
import signal
import time
from contextlib import suppress

from app.errors import UnavailableError
from app.ingest import rejects
from app.jobs.retention import Retention
from app.jobs.retrain_policy import RetrainPolicy
from app.jobs.training_process import EXIT_LEASE_LOST, TrainingProcess
from app.logs import configure_logs
from app.settings import Settings
from app.store import jobs, workers
from app.store.engine.database import Database

log = logging.getLogger("deepcf")
# Each heartbeat is a write, which takes the database's one write lock.
HEARTBEAT_SECONDS = 1.0


def run_worker(settings: Settings) -> None:
    """Runs until SIGTERM or SIGINT, and then puts its job, if any, back in the queue."""
    configure_logs(settings.log_format)
    with Database.open(settings, may_be_down=True) as database:
        worker = Worker(database, settings)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, worker.stop)
        log.info("Watching for jobs and events.")
        worker.run()
        log.info("Stopped.")


class Worker:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.settings = database, settings
        self._policy, self._stopping = RetrainPolicy(settings), False
        self._retention = Retention(database, settings)
        self._watched: jobs.Job | None = None
        self._silent_since = 0.0
        self._problem: str | None = None
        self._id, self._next_beat = secrets.token_hex(8), 0.0

    def stop(self, *_: object) -> None:
        self._stopping = True

    def run(self) -> None:
        while not self._stopping:
            try:
                self._beat_while_idle()
                rejects.expire(self.settings.rejects)
                if self._retention.work(HEARTBEAT_SECONDS):
                    continue  # so that no training learns from what is about to go
                if lease := self.take_job():
                    self._supervise(lease)
                    continue
            except (UnavailableError, OSError) as error:
                self._watched = None  # nobody could send a heartbeat meanwhile
                self._log_once(error)
            time.sleep(HEARTBEAT_SECONDS)
        with suppress(UnavailableError), self.database.write() as transaction:
            workers.leave(transaction, self._id)

    def take_job(self) -> jobs.Lease | None:
        with self.database.read() as transaction:
            job, due = jobs.next_job(transaction), self._policy.is_due(transaction)
        self._problem = None
        if not due and (job is None or (job.status == "running" and not self._abandoned(job))):
            return None
        with self.database.write() as transaction:
            if due and self._policy.needs_training(transaction):  # or another worker was first
                job = jobs.enqueue(transaction, jobs.JobSpec(self.settings.model, scheduled=True))
            lease = jobs.claim(transaction, job, self.settings.model) if job else None
            workers.beat(transaction.connection, self._id, lease.job_id if lease else None)
            return lease

    def _beat_while_idle(self) -> None:
        if time.monotonic() >= self._next_beat:
            self._next_beat = time.monotonic() + workers.IDLE_BEAT_SECONDS
            with self.database.write_unrevised() as connection:
                workers.beat(connection, self._id, None)

    def _abandoned(self, job: jobs.Job) -> bool:
        """Timed on this machine's own clock, so the workers' clocks need not agree."""
        if job != self._watched:
            self._watched, self._silent_since = job, time.monotonic()
        return time.monotonic() - self._silent_since > self.settings.takeover_seconds

    def _supervise(self, lease: jobs.Lease) -> None:
        log.info("Job %s: training %s.", lease.job_id, lease.spec.model)
        with TrainingProcess.started(self.settings, lease) as process:
            while process.follow(HEARTBEAT_SECONDS) and not self._stopping:
                try:
                    with self.database.write() as transaction:
                        workers.beat(transaction.connection, self._id, lease.job_id)
                        if not jobs.renew(transaction, lease, process.progress):
                            break
                    process.send_heartbeat()
                except UnavailableError as error:
                    self._log_once(error)
        with self.database.write() as transaction:
            if self._stopping or process.status == EXIT_LEASE_LOST:
                jobs.release(transaction, lease, counts=not self._stopping)
            else:  # this changes nothing unless the trainer died before it could end the job
                message = (
                    f"The training died with status {process.status}; check the worker's log "
                    "and its memory."
                )
                jobs.finish(transaction, lease, "failed", message)
            job = jobs.get_job(transaction, lease.job_id)
        level = logging.ERROR if job.status == "failed" else logging.INFO
        log.log(level, "Job %s: %s. %s", job.id, job.status, job.message or "It goes on later.")

    def _log_once(self, error: Exception) -> None:
        if str(error) != self._problem:
            log.error("%s", error)
        self._problem = str(error)
