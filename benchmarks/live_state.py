"""The time and memory that a server needs for the live state of a large synthetic shop."""

import argparse
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from app.schemas.fields import now
from app.schemas.records import Interaction
from app.schemas.roles import Roles
from app.serving.state.live_state import LiveState
from app.store.daily_counts import count_new
from app.store.interactions import add_interactions
from app.store.schema import interactions
from benchmarks.installation import Installation, memory_mib
from benchmarks.scale import synthetic_events
from deepcf.runtime import tune_for_serving


def build(installation: Installation, n_events: int, n_items: int) -> None:
    """Straight into SQLite's tables, in time order. An import would take far longer."""
    events = synthetic_events(n_events, n_items)
    events, n_users = events[np.argsort(events.moment)], int(events.user.max()) + 1
    with installation.database() as database:
        with closing(sqlite3.connect(database.backend.file)) as raw, raw:
            raw.execute("DROP INDEX ix_interactions_user")
            users = ((key, f"u{key}", key) for key in range(n_users))
            raw.executemany(
                "INSERT INTO users (key, id, owner, revision) VALUES (?, ?, ?, 0)", users
            )
            items = ((key, f"i{key}") for key in range(n_items))
            raw.executemany("INSERT INTO items (key, id, revision) VALUES (?, ?, 0)", items)
            for start in range(0, n_events, 10**6):
                part = events[start : start + 10**6]
                columns = (column.tolist() for column in (part.user, part.item, part.moment))
                raw.executemany(
                    "INSERT INTO interactions (seq, user_key, item_key, time, ordered, fingerprint)"
                    " VALUES (?1, ?2, ?3, ?4, 0, ?1)",
                    zip(range(start + 1, n_events + 1), *columns, strict=False),
                )
        with database.write() as transaction:
            for index in interactions.indexes:
                index.create(transaction.connection, checkfirst=True)
            count_new(transaction, 1, n_events)
            transaction.set_state(last_interaction=n_events, next_user=n_users, next_item=n_items)


def measure(installation: Installation) -> None:
    tune_for_serving()
    with installation.database() as database:
        live, before, seconds = LiveState({}, None), memory_mib(os.getpid()), []
        for number in range(200):
            started = time.perf_counter()
            with database.read() as transaction:
                catalogued = np.ones(transaction.state.next_item, dtype=bool)
                live.follow(transaction, Roles({}), catalogued, None)
            live.trend.leaders()
            seconds.append(time.perf_counter() - started)
            with database.write() as transaction:
                event = Interaction(f"u{number}", f"i{number}", time=now())
                add_interactions(transaction, [[event]], all_or_nothing=True)
        grown, peak = (memory_mib(os.getpid(), field) - before for field in ("VmRSS", "VmHWM"))
    print(f"Ready in {seconds[0]:.1f} s. It holds {grown:.0f} MiB, and took {peak:.0f} at most.")
    median, longest = 1000 * np.quantile(seconds[1:], [0.5, 1])
    print(f"Following one event: {median:.1f} ms at the median, and {longest:.0f} at most.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the database between runs")
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--items", type=int, default=1_000_000)
    arguments = parser.parse_args()
    installation = Installation(arguments.folder)
    if arguments.folder.exists():
        measure(installation)
    else:
        build(installation, arguments.events, arguments.items)
        subprocess.run([sys.executable, "-m", __spec__.name, arguments.folder], check=True)


if __name__ == "__main__":
    main()
