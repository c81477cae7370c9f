"""Processes beside a server's worker, for slow work on the database.

On a thread, such work would take the GIL at each of a list's many small steps, and
make every request ten times slower while it lasted.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from functools import partial
from typing import Concatenate

from app.store.engine.database import Database
from deepcf import runtime

PROCESSES = 2


class DbProcessPool:
    """The processes start when they are first needed. They load no model and no PyTorch."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        self._pool: ProcessPoolExecutor | None = None

    def submit[**Arguments, Result](
        self,
        function: Callable[Concatenate[Database, Arguments], Result],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Future[Result]:
        """If the process dies, the future raises BrokenExecutor."""
        call = partial(function, self._database, *arguments, **named)
        with self._lock:
            try:
                self._pool = self._pool or _new_pool()
                return self._pool.submit(call)
            except BrokenExecutor:
                self._pool = _new_pool()
                return self._pool.submit(call)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


def _new_pool() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(PROCESSES, multiprocessing.get_context("spawn"), _start)


def _start() -> None:
    def end_with_the_server() -> None:
        if server := multiprocessing.parent_process():
            server.join()
            os._exit(1)

    # Ctrl-C reaches the whole group. The server lets the work under way finish, and then stops us.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    runtime.tune_for_rows()
    threading.Thread(target=end_with_the_server, daemon=True).start()
