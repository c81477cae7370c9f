"""The product's own commands, run as a user runs them."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
# The server closes a connection after five idle seconds, and a request just then would be lost.
POOL = httpx.Limits(keepalive_expiry=2)


def is_a_setting(name):
    """The user's own settings and credentials must never reach a test."""
    return name.startswith(("DEEPCF_", "AWS_"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def answers(client, path="/health/ready"):
    try:
        return client.get(path).is_success
    except httpx.TransportError:
        return False


def children(process, command):
    query = ["pgrep", "-P", str(process.pid), "-f", command]
    listed = subprocess.run(query, capture_output=True, text=True)
    return [int(pid) for pid in listed.stdout.split()]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


class Shell:
    """Runs commands in one folder, against one database."""

    def __init__(self, folder, **variables):
        self.folder = folder
        outer = {name: value for name, value in os.environ.items() if not is_a_setting(name)}
        path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
        self.variables = outer | {"PATH": path, "AWS_EC2_METADATA_DISABLED": "true"} | variables

    def run(self, *arguments, status=0, program="deepcf"):
        done = subprocess.run(
            [program, *map(str, arguments)],
            cwd=self.folder,
            env=self.variables,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, done.stderr or done.stdout
        assert "Traceback" not in done.stderr
        return done

    def json(self, *arguments, status=0):
        return json.loads(self.run(*arguments, "--json", status=status).stdout)

    @contextmanager
    def start(self, *arguments, program="deepcf"):
        process = subprocess.Popen(
            [program, *map(str, arguments)],
            cwd=self.folder,
            env=self.variables,
            start_new_session=True,
        )
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @contextmanager
    def serve(self, *arguments, command="serve", port=None):
        port = port or free_port()
        with (
            self.start(command, "--port", port, *arguments) as process,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, limits=POOL) as client,
        ):
            wait_for(lambda: process.poll() is not None or answers(client))
            assert process.poll() is None
            yield client, process
