"""A server's memory under steady traffic while its model is swapped again and again. Linux only."""

import argparse
import itertools
import re
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from app.schemas.records import Interaction
from app.store.snapshot import read_snapshot
from benchmarks.installation import memory_mib
from deepcf.checkpoint import WEIGHTS, Checkpoint
from deepcf.data.events import DAY
from tests.support.installations import DATABASES, Installation, throwaway
from tests.support.lists import ok, top
from tests.support.planted import START
from tests.support.processes import children, wait_for
from tests.support.traffic import traffic
from training.engine.context import RunContext
from training.hyperparams.options import Options
from training.pipeline import train

ITEMS, USERS, EVENTS = 10_000, 3_000, 40_000
CLIENTS, ROUND_SECONDS, SWAP_SECONDS = 2, 0.3, 5.0
# Growth over the second half of a run beyond this counts as a leak.
FLAT_MIB = 10


def mapped_versions(pid: int) -> set[str]:
    return set(re.findall(rf"([^/]+)/{WEIGHTS}", Path(f"/proc/{pid}/maps").read_text()))


def swaps(installation: Installation, client, checkpoint: Checkpoint) -> Iterator[str]:
    """Two new versions and a rollback, over and over. Yields each once it is being served."""
    for turn in itertools.count(1):
        if turn % 3:
            version = installation.activate(checkpoint)
        else:
            version = ok(client.post("/models/rollback"))["version"]
        wait_for(lambda version=version: top(client, "u1")["model_version"] == version)
        yield version


def large_checkpoint(installation: Installation) -> Checkpoint:
    """Large enough that a model which is never freed would show at once."""
    rng = np.random.default_rng(0)
    rows = rng.integers(0, [USERS, ITEMS, 100 * DAY], (EVENTS, 3)).tolist()
    installation.store([Interaction(f"s{u}", f"i{i}", None, START + at) for u, i, at in rows])
    with installation.database.read() as transaction:
        snapshot = read_snapshot(transaction, {})
    return train(snapshot, "deepcf-a-live", Options(epochs=1), RunContext())


def soak(installation: Installation, minutes: float) -> bool:
    checkpoint, samples = large_checkpoint(installation), []
    folder = installation.settings.checkpoints / installation.activate(checkpoint)
    print(f"checkpoint: {sum(file.stat().st_size for file in folder.iterdir()) / 2**20:.0f} MiB")
    with installation.shell.serve() as (client, process):
        with traffic(client.base_url, clients=CLIENTS, pause=ROUND_SECONDS, users=500) as clients:
            started, swapping = time.monotonic(), swaps(installation, client, checkpoint)
            while time.monotonic() - started < 60 * minutes:
                next(swapping)
                time.sleep(max(started + (len(samples) + 1) * SWAP_SECONDS - time.monotonic(), 1))
                samples.append(sum(map(memory_mib, [process.pid, *children(process, ".")])))
                clients.check()
        clients.audit(client)
    tenths = [statistics.median(part) for part in np.array_split(samples, min(len(samples), 10))]
    growth = tenths[-1] - tenths[(len(tenths) - 1) // 2]
    requests = 3 * len(clients.acknowledged)
    print(f"{len(samples)} swaps, {requests:,} requests, {len(clients.setbacks)} failed")
    print(
        "median resident MiB, with child processes, by tenth of the run:",
        *(f"{mib:.0f}" for mib in tenths),
    )
    print(f"growth over the second half: {growth:+.1f} MiB")
    return growth <= FLAT_MIB and not clients.setbacks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--minutes", type=float, default=20)
    given = parser.parse_args()
    with throwaway(given.database) as installation:
        sys.exit(0 if soak(installation, given.minutes) else 1)


if __name__ == "__main__":
    main()
