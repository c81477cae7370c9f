"""Training on synthetic events with real skew: peak memory, and time for each epoch."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from deepcf.content.terms import Terms
from deepcf.data.events import DAY, Events
from deepcf.data.histories import Histories
from deepcf.data.provenance import Provenance
from deepcf.runtime import tune_for_training
from training.data.snapshot import Snapshot
from training.engine.context import RunContext
from training.engine.loop import FitConfig, fit
from training.hyperparams.options import Options
from training.trainers import config_for, trainer_for
from training.trainers.live.next_item import NextItem

EVENTS_PER_USER, TASTES = 20, 500
ITEMS = 200_000


def synthetic_events(n_events: int, n_items: int = ITEMS) -> Events:
    """Activity is log-normal and popularity a power law. A user mostly keeps to one taste."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(0, 1.2, n_events // EVENTS_PER_USER)
    user = np.repeat(np.arange(len(activity)), rng.multinomial(n_events, activity / activity.sum()))
    taste = np.where(rng.random(n_events) < 0.8, user, rng.integers(0, TASTES, n_events)) % TASTES
    item = (rng.random(n_events) ** 3 * (n_items // TASTES)).astype(np.int64) * TASTES + taste
    return Events.of(user, item, 1_700_000_000_000_000 + rng.integers(0, 365 * DAY, n_events))


def write_snapshot(path: Path, n_events: int) -> None:
    Snapshot(
        synthetic_events(n_events), [f"item-{key}" for key in range(ITEMS)], Provenance()
    ).save(path)


def memory(n_events: int) -> None:
    """A whole `python -m training`, with one epoch in each round."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own, or the training would inherit this one's peak memory.
        writer = multiprocessing.get_context("spawn").Process(
            target=write_snapshot, args=(folder / "events", n_events)
        )
        writer.start()
        writer.join()
        (folder / "options.toml").write_text("epochs = 1")
        command = [sys.executable, "-m", "training", "events", "model", "--config", "options.toml"]
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder).pid, 0)
    if status:
        sys.exit("The training failed.")
    print(f"{n_events:,} events: peak {usage.ru_maxrss / 2**20:.2f} GiB", flush=True)


def epoch(n_events: int) -> None:
    """One epoch of the encoder, with the number of negatives that the largest data gets."""
    tune_for_training()
    histories = Histories.of(synthetic_events(n_events))
    config = config_for("deepcf-a-live", Options(negatives=512), histories, ITEMS)
    encoder = trainer_for("deepcf-a-live", config, histories.users, ITEMS, 0).model.encoder
    objective = NextItem(encoder, encoder.terms.bags(Terms.none(0)), histories)
    (timed,) = fit(objective, FitConfig("timing", 1, 0.005), RunContext())
    print(
        f"{n_events:,} events: {timed.seconds:.1f} s, {1e6 * timed.seconds / n_events:.1f} µs each"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["memory", "epoch"])
    parser.add_argument("events", type=int, nargs="+")
    arguments = parser.parse_args()
    for n_events in arguments.events:
        (memory if arguments.measure == "memory" else epoch)(n_events)


if __name__ == "__main__":
    main()
