"""Load on a server at loopback: as much as it takes, from `wrk`, or at a steady rate."""

import asyncio
import json
import subprocess
import tempfile
import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Call(NamedTuple):
    method: str
    path: str
    body: object = None

    @property
    def text(self) -> str:
        return "" if self.body is None else json.dumps(self.body)


class Measured(NamedTuple):
    rate: float  # requests a second
    median: float  # milliseconds
    p99: float


def saturate(port: int, calls: Sequence[Call], connections: int, seconds: int) -> Measured:
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"{call.method}\t{call.path}\t{call.text}\n" for call in calls)
        file.flush()
        script = Path(__file__).with_name("load.lua")
        options = ["-t1", f"-c{connections}", f"-d{seconds}", "--timeout=10", f"-s{script}"]
        output = subprocess.check_output(["wrk", *options, f"http://127.0.0.1:{port}", file.name])
    *figures, errors = map(float, output.splitlines()[-1].split())
    if errors:
        raise RuntimeError(f"{errors:.0f} requests like {calls[0].path} failed.")
    return Measured(*figures)


async def steady(port: int, calls: Sequence[Call], rate: float, seconds: float) -> np.ndarray:
    """Each request's milliseconds, from when it was due, so that a stall counts in full."""
    idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

    async def send(call: Call, due: float) -> float:
        reader, writer = idle.pop(0) if idle else await asyncio.open_connection("127.0.0.1", port)
        body = call.text
        writer.write(
            f"{call.method} {call.path} HTTP/1.1\r\nHost: localhost\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
        if not head.startswith(b"HTTP/1.1 2"):
            raise RuntimeError(f"{call.path} failed: {answer!r}")
        idle.append((reader, writer))
        return 1000 * (time.perf_counter() - due)

    started, tasks = time.perf_counter(), []
    for number, call in enumerate(islice(cycle(calls), round(rate * seconds))):
        due = started + number / rate
        await asyncio.sleep(due - time.perf_counter())
        tasks.append(asyncio.create_task(send(call, due)))
    times = await asyncio.gather(*tasks)
    for _, writer in idle:
        writer.close()
    return np.array(times)
