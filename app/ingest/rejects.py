"""The files of rejected rows. Those under DEEPCF_HOME are cleared by erasure and by age."""

import csv
import json
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from app import limits
from app.ingest.output import escape_formula
from deepcf.files import atomically, locked

KEPT_DAYS = 30
LOCK = ".lock"
LINE, ROW_START = re.compile(r".*\n|.+"), re.compile(r',"?[\[{]')


def describe(file: str, line: int, reason: str, cells: Mapping[str, object]) -> list[object]:
    """One line of the file. No cell is kept past the length at which it is refused."""
    longest = limits.ID_LENGTH + 1
    short = {
        name: cell if isinstance(cell, float | None) else str(cell)[:longest]
        for name, cell in cells.items()
    }
    return [
        escape_formula(file),
        line,
        reason,
        json.dumps(short, ensure_ascii=False) if short else "",
    ]


def append(path: Path, lines: Sequence[list[object]], *, first: bool, shared: bool) -> None:
    """A `shared` file is under DEEPCF_HOME, where an erasure may replace it between two calls."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        locked(path.parent / LOCK) if shared else nullcontext(),
        path.open(
            "w" if first else "a", encoding="utf-8", errors="backslashreplace", newline=""
        ) as file,
    ):
        csv.writer(file).writerows([["file", "line", "reason", "row"]] * first + [*lines])


def forget(folder: Path, user_ids: Sequence[str]) -> None:
    """Drops the cells of each row that mentions one of the ids. Its line and reason stay."""
    if not folder.is_dir():
        return
    written = [json.dumps(name, ensure_ascii=False)[1:-1].replace('"', '""') for name in user_ids]
    mentions = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, written))})(?![^\W_])")

    def cleared(line: str) -> str:
        start = ROW_START.search(line)
        return (
            line[: start.start()] + ",\r\n"
            if start and mentions.search(line, start.end())
            else line
        )

    with locked(folder / LOCK):
        for path in folder.glob("*.csv"):
            with suppress(FileNotFoundError):  # it has just expired
                created, text = path.stat(), path.read_bytes().decode(errors="replace")
                if any(name in text for name in written):
                    with atomically(path) as scratch:
                        scratch.write_bytes("".join(map(cleared, LINE.findall(text))).encode())
                        os.utime(scratch, ns=(created.st_atime_ns, created.st_mtime_ns))


def expire(folder: Path) -> None:
    for path in folder.glob("*.csv"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > KEPT_DAYS * 86_400:
                path.unlink()
