"""Files that the commands write."""

import csv
import gzip
import io
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from app.settings import Settings
from app.store.engine.backends import url_of
from deepcf.errors import DeepCFError
from deepcf.files import atomically


@contextmanager
def open_output(path: Path | None) -> Iterator[TextIO]:
    """Standard output, or a file that appears once it is whole. A `.gz` name compresses it."""
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # as JSON and TOML must be, in any locale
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


def refuse_overwriting(output: Path | None, settings: Settings, *inputs: Path | None) -> None:
    """Raises if the output is one of the inputs or the database, under whatever name."""
    if output is None or not output.is_file():
        return
    url = url_of(settings)
    ends = ("", "-wal") if url.get_backend_name() == "sqlite" else ()
    for path in (*inputs, *(Path(f"{url.database}{end}") for end in ends)):
        if path and path.exists() and output.samefile(path):
            raise DeepCFError(f"{output} would overwrite {path}, which is read; name another file.")


def escape_formula(text: str) -> str:
    """A CSV cell that a spreadsheet will show as text, not run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def csv_cell(value: object) -> object:
    text = "|".join(map(str, value)) if type(value) is list else value
    return escape_formula(text) if type(text) is str else text


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> str:
    writer = csv.writer(text := io.StringIO())
    writer.writerows([columns, *([csv_cell(row.get(name)) for name in columns] for row in rows)])
    return text.getvalue()
