"""Time and peak memory of `python -m training` on synthetic events with real skew."""

import argparse
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from deepcf.events import DAY, Events
from deepcf.origin import Origin
from training.snapshot import Snapshot

EVENTS_PER_USER, TASTES = 20, 500


def write_snapshot(path: Path, n_events: int, n_items: int) -> None:
    """Activity is log-normal and popularity a power law. A user mostly keeps to one taste."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(0, 1.2, n_events // EVENTS_PER_USER)
    user = np.repeat(np.arange(len(activity)), rng.multinomial(n_events, activity / activity.sum()))
    taste = np.where(rng.random(n_events) < 0.8, user, rng.integers(0, TASTES, n_events)) % TASTES
    item = (rng.random(n_events) ** 3 * (n_items // TASTES)).astype(np.int64) * TASTES + taste
    moment = 1_700_000_000_000_000 + rng.integers(0, 365 * DAY, n_events)
    Snapshot(
        Events.of(user, item, moment), [f"item-{key}" for key in range(n_items)], Origin()
    ).save(path)


def measure(n_events: int, n_items: int, options: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own, or the training would inherit this one's peak memory.
        writer = multiprocessing.get_context("spawn").Process(
            target=write_snapshot, args=(folder / "events", n_events, n_items)
        )
        writer.start()
        writer.join()
        (folder / "options.toml").write_text(options)
        started = time.monotonic()
        command = [sys.executable, "-m", "training", "events", "model", "--config", "options.toml"]
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
        if status:
            sys.exit("The training failed.")
        curve = json.loads((folder / "model/checkpoint.json").read_text())["scores"]["models"][
            "deepcf-a-live"
        ]["curve"]
        epoch = np.mean([one["seconds"] for one in curve if one["stage"] == "catch-up"])
        print(
            f"{n_events:,} events, {n_items:,} items: {time.monotonic() - started:.0f} s in all, "
            f"{epoch:.1f} s an epoch ({1e6 * epoch / n_events:.1f} µs an event), "
            f"peak {usage.ru_maxrss / 2**20:.2f} GiB",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=int, nargs="*", default=[2_000_000, 20_000_000])
    parser.add_argument("--items", type=int, default=200_000)
    parser.add_argument("--epochs", type=int, default=1, help="of the first round")
    arguments = parser.parse_args()
    for n_events in arguments.events:
        measure(n_events, arguments.items, f"epochs = {arguments.epochs}")


if __name__ == "__main__":
    main()
