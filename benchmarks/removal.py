"""How long lists and writes take while `prune` and `imports undo` delete many events."""

import argparse
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from deepcf_client import Client

from benchmarks.catalogue import timed
from benchmarks.imports import lines, plain
from benchmarks.installation import Installation


def beside(name: str, shop: Installation, client: Client, *command: object) -> None:
    lists, writes = [], []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(shop.run, *command)
        while not running.done():
            user = f"u{len(lists)}"
            lists.append(timed(lambda user=user: client.recommend(user)))
            writes.append(timed(lambda: client.record({"user_id": "new", "item_id": "i3"})))
            time.sleep(0.01)
    waits = (
        " / ".join(f"{one:.0f}" for one in np.quantile(times, [0.5, 0.99, 1]))
        for times in (lists, writes)
    )
    print(f"| {name} | {running.result():.0f} s | {' | '.join(waits)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=600_000)
    arguments = parser.parse_args()
    shop = Installation(arguments.folder.resolve() / "home")
    shutil.rmtree(shop.home, ignore_errors=True)
    shop.run("types", "list")
    shop.run("import", *plain(shop.home / "source", arguments.rows))
    middle = datetime.fromtimestamp(
        np.mean([one.time.timestamp() for one in lines(arguments.rows)]), UTC
    )
    print("| Command | Took | Lists, ms: median / p99 / slowest | Writes |")
    with shop.client() as client:
        client.recommend("u0")
        beside("`prune` of the older half", shop, client, "prune", "--before", middle.isoformat())
        beside("`imports undo` of the rest", shop, client, "imports", "undo", 1)


if __name__ == "__main__":
    main()
