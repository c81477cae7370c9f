"""A job's training, in a process of its own: its memory is returned, and a crash spares the worker.

The trainer sends its progress up a pipe, and the worker sends word of each heartbeat down. A
trainer that hears nothing ends itself, before any other worker would take its job over.
"""

import logging
import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Self

from app.errors import UnavailableError
from app.logs import configure_logs
from app.settings import Settings
from app.store import jobs
from app.store.engine.database import Database
from deepcf import runtime
from deepcf.errors import DeepCFError, TooLittleDataError
from training.engine.progress import Progress
lazy from app.jobs.train import TrainRequest, train_and_register
lazy from training.hyperparams.options import Options

log = logging.getLogger("deepcf")
EXIT_LEASE_LOST = (
    os.EX_TEMPFAIL
)  # the exit status of a trainer that lost its worker or the database
WATCHDOG_FRACTION = 0.75  # as a share of the silence after which a job is taken over
SECONDS_BETWEEN_REPORTS = 0.25


class TrainingProcess:
    """The worker's end of the pipe."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self.progress = Progress("starting")
        self.status: int | None = None  # of the process, once it has ended

    @classmethod
    @contextmanager
    def started(cls, settings: Settings, lease: jobs.Lease) -> Iterator[Self]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_train, args=(settings, lease, theirs), daemon=True)
        with theirs:
            process.start()
        trainer = cls(ours)
        try:
            yield trainer
        finally:
            process.kill()  # all that it writes is written whole or not at all
            process.join()
            ours.close()
            trainer.status = process.exitcode

    def follow(self, seconds: float) -> bool:
        """Takes in progress for that long. False as soon as the process has ended."""
        deadline = time.monotonic() + seconds
        try:
            while (left := deadline - time.monotonic()) > 0 and self._pipe.poll(left):
                self.progress = self._pipe.recv()
        except EOFError, OSError:
            return False
        return True

    def send_heartbeat(self) -> None:
        with suppress(OSError):  # it has just ended
            self._pipe.send(None)


class _Reports:
    """Every step reports, but only the end of an epoch has a loss."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._last, self._sent = pipe, Progress(""), -math.inf

    def __call__(self, progress: Progress) -> None:
        news = progress.stage != self._last.stage or progress.loss is not None
        self._last = progress if news else replace(progress, loss=self._last.loss)
        if news or time.monotonic() - self._sent > SECONDS_BETWEEN_REPORTS:
            with suppress(OSError):  # the worker is gone, which is no failure of the job's
                self._pipe.send(replace(self._last, share=min(progress.share, 1.0)))
            self._sent = time.monotonic()


def _train(settings: Settings, lease: jobs.Lease, pipe: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # sent to the whole group, they are the worker's
    configure_logs(settings.log_format)
    timeout = WATCHDOG_FRACTION * settings.takeover_seconds
    threading.Thread(target=_watchdog, args=(pipe, timeout), daemon=True).start()
    runtime.tune_for_training()
    try:
        with Database.open(settings) as database:
            if failure := _attempt(database, settings, lease, pipe):
                with database.write() as transaction:
                    jobs.finish(transaction, lease, *failure)
    except UnavailableError:
        os._exit(EXIT_LEASE_LOST)


def _attempt(
    database: Database, settings: Settings, lease: jobs.Lease, pipe: Connection
) -> tuple[jobs.Status, str] | None:
    # Imported here, so that the worker itself never holds PyTorch.
    spec = lease.spec
    request = TrainRequest(spec.model, settings.device, Options(), force=spec.force, lease=lease)
    try:
        train_and_register(database, settings, request, _Reports(pipe))
    except TooLittleDataError as error:
        return "too little data", str(error)
    except DeepCFError as error:
        return "failed", str(error)
    except OSError as error:
        return "failed", (
            f"The training could not use a file ({error}); check the permissions and the free "
            "space of DEEPCF_HOME."
        )
    except Exception as error:  # as when a GPU's memory runs out
        log.exception("Job %s broke off.", lease.job_id)
        return (
            "failed",
            f"The training broke off with {type(error).__name__}; see the worker's log.",
        )
    return None


def _watchdog(pipe: Connection, timeout: float) -> None:
    with suppress(EOFError, OSError):
        while pipe.poll(timeout):
            pipe.recv()
    os._exit(EXIT_LEASE_LOST)
