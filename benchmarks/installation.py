"""An installation for a benchmark, driven by the product's own commands."""

import csv
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.request import urlopen

from deepcf_client import Client

from app.settings import Settings
from app.store.engine.database import Database

DEEPCF = [sys.executable, "-m", "app.cli"]


@dataclass(frozen=True)
class Server:
    port: int
    pid: int
    seconds_to_start: float


class Usage(NamedTuple):
    seconds: float
    peak_mib: float  # at least that of the process that started it
    own_mib: float  # sampled, and less the mapped files, which the kernel can drop


@dataclass(frozen=True)
class Installation:
    home: Path
    database_url: str = ""

    @property
    def variables(self) -> dict[str, str]:
        others = {name: text for name, text in os.environ.items() if "DEEPCF_" not in name}
        return others | {"DEEPCF_HOME": str(self.home), "DEEPCF_DATABASE_URL": self.database_url}

    @property
    def settings(self) -> Settings:
        return Settings(home=self.home, database_url=self.database_url or None, checkpoint_url=None)

    def database(self) -> AbstractContextManager[Database]:
        return Database.open(self.settings)

    def run(self, *arguments: object) -> float:
        """The seconds from its start to its exit."""
        return self.measure(*arguments).seconds

    def measure(self, *arguments: object) -> Usage:
        self.home.mkdir(parents=True, exist_ok=True)
        started, command = time.monotonic(), [*DEEPCF, *map(str, arguments)]
        with (self.home / "command.log").open("w") as log:
            process = subprocess.Popen(
                command, cwd=self.home, env=self.variables, stdout=log, stderr=log
            )
            own = 0.0
            while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
                with suppress(TypeError):  # it has just ended
                    own = max(own, memory_mib(process.pid, "RssAnon"))
                time.sleep(0.02)
        _, status, usage = ended
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit((self.home / "command.log").read_text())
        return Usage(time.monotonic() - started, usage.ru_maxrss / 1024, own)

    def write(self, name: str, rows: Sequence[dict[str, str]]) -> str:
        """A CSV file for its commands to read."""
        self.home.mkdir(parents=True, exist_ok=True)
        with (self.home / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return name

    @contextmanager
    def client(self) -> Iterator[Client]:
        with self.serve() as server, Client(f"http://127.0.0.1:{server.port}") as client:
            yield client

    def serve(self, *arguments: str) -> AbstractContextManager[Server]:
        command = [*DEEPCF, "serve", "--port", "{port}", *arguments]
        return running(command, "/health/ready", self.home, self.variables)


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) / 1024


@contextmanager
def copy_of(home: Path) -> Iterator[Installation]:
    """Of one on SQLite that is not running. The checkpoints are shared."""
    with tempfile.TemporaryDirectory(dir=home.parent) as name:
        folder = Path(name).resolve()
        shutil.copy(home / "deepcf.sqlite", folder)
        (folder / "checkpoints").symlink_to(home.resolve() / "checkpoints")
        os.sync()  # or the first commits would wait for the whole copy
        yield Installation(folder)


@contextmanager
def running(
    command: Sequence[object], ready: str, folder: Path, variables: dict[str, str]
) -> Iterator[Server]:
    """A server process, on a free port that stands for `{port}` in its command."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    started, parts = time.monotonic(), [str(part).format(port=port) for part in command]
    with (
        (folder / "server.log").open("a") as log,
        subprocess.Popen(parts, cwd=folder, env=variables, stdout=log, stderr=log) as process,
    ):
        try:
            while process.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}{ready}"):
                    break
                time.sleep(0.05)
            else:
                sys.exit((folder / "server.log").read_text())
            yield Server(port, process.pid, time.monotonic() - started)
        finally:
            process.terminate()
