"""What a million titles cost: in training, in a server, and when more items are added."""

import argparse
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from deepcf_client import Client

from benchmarks.installation import Installation, memory_mib
from benchmarks.scale import synthetic_events

WORDS, WORDS_EACH, CATEGORIES, NEW_ITEMS = 200_000, 8, 2_000, 10_000


def synthetic_items(count: int, prefix: str) -> list[dict[str, str]]:
    """Their words are as skewed as a language's."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z"), (WORDS, 7), dtype=np.uint8)
    words = letters.view("S7").ravel().astype(str)
    chosen = words[(WORDS ** np.random.default_rng(count).random((count, WORDS_EACH))).astype(int)]
    return [
        {"item_id": f"{prefix}{at}", "title": " ".join(title), "categories": f"c{at % CATEGORIES}"}
        for at, title in enumerate(chosen.tolist())
    ]


def train(shop: Installation, items: int, users: int) -> None:
    """One epoch, on ten events a user and a tenth of the items. An order has two lines."""
    events = synthetic_events(10 * users, items // 10)
    owners = np.random.default_rng(0).integers(users, size=len(events) // 2).repeat(2)
    seconds = events.moment[::2].repeat(2) // 10**6
    rows = [
        {"user_id": f"u{user}", "item_id": f"i{item}", "timestamp": str(second)}
        for user, item, second in zip(owners, events.item, seconds, strict=True)
    ]
    shop.run("import", shop.write("events.csv", rows))
    print(f"Training with no catalogue: {shop.run('train', '--epochs', 1, '--force'):.0f} s")
    seconds = shop.run("import-items", shop.write("items.csv", synthetic_items(items, "i")))
    print(f"Importing {items:,} items: {seconds:.0f} s")
    print(f"Training with them: {shop.run('train', '--epochs', 1, '--force'):.0f} s", flush=True)


def timed(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


def serve(client: Client) -> None:
    def cart(at: int, size: int) -> list[str]:
        return [f"i{at + step}" for step in range(size)]

    calls: dict[str, Callable[[int], object]] = {
        "A user's list": lambda at: client.recommend(f"u{at}"),
        "Similar": lambda at: client.similar(f"i{at}"),
        "Together": lambda at: client.together(f"i{at}"),
        "A basket of 3": lambda at: client.recommend(f"u{at}", basket=cart(at, 3)),
        "A basket of 300": lambda at: client.recommend(f"u{at}", basket=cart(at, 300)),
        "An audience of 100": lambda at: client.audience(f"i{at}"),
        "An audience of 100,000": lambda at: client.audience(f"i{at}", k=100_000),
    }
    for name, call in calls.items():
        times = [timed(partial(call, at)) for at in range(0, 900, 60)]
        print(f"| {name} | {statistics.median(times):.1f} ms | {max(times):.1f} ms |", flush=True)

    def launch(new: list[dict[str, object]]) -> None:
        client.replace_items(new)
        reranked = client.rerank("u1", [row["item_id"] for row in new[-100:]])
        assert all(entry["score"] is not None for entry in reranked["items"])

    for _ in range(3):
        rows = synthetic_items(NEW_ITEMS, f"n{time.time_ns()}-")
        new = [row | {"categories": [row["categories"]]} for row in rows]
        with ThreadPoolExecutor(1) as thread:
            launching, waits = thread.submit(timed, partial(launch, new)), []
            while not launching.done():
                waits.append(timed(lambda: client.recommend("u1")))
        print(f"10,000 new items: scored after {launching.result():.0f} ms", end="; ")
        print(f"the slowest list meanwhile took {max(waits):.0f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the trained shop between runs")
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--users", type=int, default=100_000)
    arguments = parser.parse_args()
    shop = Installation(arguments.folder.resolve())
    if not shop.home.exists():
        train(shop, arguments.items, arguments.users)
    with shop.serve() as server, Client(f"http://127.0.0.1:{server.port}") as client:
        print(f"Ready after {server.seconds_to_start:.0f} s", end=", ")
        print(f"with {memory_mib(server.pid, 'RssAnon'):.0f} MiB of its own")
        serve(client)


if __name__ == "__main__":
    main()
