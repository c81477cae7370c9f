"""Files that several processes share: written whole or not at all, and locked."""

import fcntl
import os
import secrets
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from safetensors import SafetensorError

PARTIAL = ".partial-"


@contextmanager
def scratch_in(folder: Path) -> Iterator[Path]:
    """A folder that is removed afterwards. Its name gives it away if the process is killed."""
    scratch = folder / f"{PARTIAL}{secrets.token_hex(4)}"
    scratch.mkdir(parents=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yields a name to write a file or a folder under, and then moves it durably into place."""
    with scratch_in(path.parent) as scratch:
        try:
            yield scratch / path.name
        except SafetensorError as error:  # it has its own error for a full disk
            raise OSError(None, str(error), str(path)) from error
        for written in scratch.rglob("*"):
            _sync(written)
        (scratch / path.name).replace(path)
        _sync(path.parent)


def discard(path: Path) -> None:
    """Removes a folder, if it is there, without ever leaving a part of it under its name."""
    with suppress(FileNotFoundError), scratch_in(path.parent) as scratch:
        path.replace(scratch / path.name)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":  # where fsync stops at the drive's cache
            with suppress(OSError):  # not every file system has it
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path, seconds: float | None = None) -> Iterator[None]:
    """Waits until no other thread or process holds the lock. It is freed if its holder dies.

    Raises TimeoutError after `seconds`.
    """
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if seconds is None else fcntl.LOCK_NB))
        except BlockingIOError:
            # The call has no time limit, so a thread waits in it, on a copy of the descriptor.
            # The lock belongs to both, and is freed once both are closed.
            waiter = threading.Thread(target=_lock, args=[os.dup(file.fileno())], daemon=True)
            waiter.start()
            waiter.join(seconds)
            if waiter.is_alive():
                raise TimeoutError from None
        yield


def _lock(descriptor: int) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    finally:
        os.close(descriptor)
