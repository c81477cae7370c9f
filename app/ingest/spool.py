"""A temporary file for what an import has read, so that its memory does not grow with its input."""

import os
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, Self


class Spool:
    """The file has no name, so nothing else can change it, and it goes when the process does."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    @classmethod
    @contextmanager
    def open(cls) -> Iterator[Self]:
        with tempfile.TemporaryFile() as file:
            yield cls(file)

    def put(self, value: object) -> int:
        """Returns its place."""
        place = self._file.seek(0, os.SEEK_END)
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)
        return place

    def get(self, place: int) -> Any:
        self._file.seek(place)
        return pickle.load(self._file)
