"""Files that the commands write."""

import gzip
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from deepcf.files import atomically


@contextmanager
def open_output(path: Path | None) -> Iterator[TextIO]:
    """Standard output, or a file that appears once it is whole. A `.gz` name compresses it."""
    if path is None:
        yield sys.stdout
    elif path.exists() and (path.is_symlink() or not path.is_file()):  # such as /dev/stdout
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
    else:
        opener = gzip.open if path.suffix == ".gz" else open
        with (
            atomically(path) as scratch,
            opener(scratch, "wt", encoding="utf-8", newline="") as file,
        ):
            yield file


def inert(text: str) -> str:
    """A CSV cell that a spreadsheet will show as text, not run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
