"""Files that several processes share: written whole or not at all, and locked."""

import fcntl
import os
import secrets
import shutil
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
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Waits until no other thread or process holds the lock. It is freed if its holder dies."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
