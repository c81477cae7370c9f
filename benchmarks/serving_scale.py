"""One worker at 200 requests a second, on synthetic shops of growing size."""

import argparse
import asyncio
import gc
import json
import random
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np

from benchmarks.installation import Installation, Server, copy_of, memory_mib
from benchmarks.load import Call, steady
from benchmarks.scale import EVENTS_PER_USER, synthetic_events

RATE, CATEGORIES, HEAVY_EVENTS = 200, 1000, 100_000


def write_files(home: Path, size: int) -> None:
    """`size` items and about as many users. One more user has 100,000 events."""
    rng = np.random.default_rng(0)
    home.mkdir(parents=True, exist_ok=True)
    events = synthetic_events(size * EVENTS_PER_USER, size)
    events = events[np.argsort(events.moment)]
    with (home / "events.csv").open("w") as file:
        file.write("user_id,item_id,timestamp\n")
        rows = zip(events.user, events.item, events.moment // 10**6, strict=True)
        file.writelines(f"u{user},item-{item},{second}\n" for user, item, second in rows)
        heavy = rng.integers(0, len(events), HEAVY_EVENTS)
        rows = zip(events.item[heavy], events.moment[heavy] // 10**6, strict=True)
        file.writelines(f"heavy,item-{item},{second}\n" for item, second in rows)
    with (home / "items.csv").open("w") as file:
        file.write("item_id,title,categories,price\n")
        for item, category in enumerate(rng.integers(0, CATEGORIES, size)):
            file.write(f"item-{item},Synthetic product {item},c{category},{item % 97}.5\n")


def build(installation: Installation, size: int) -> None:
    # In a process of its own, or each command would inherit this one's peak memory.
    with ProcessPoolExecutor(1) as apart:
        apart.submit(write_files, installation.home, size).result()
    for arguments in (
        ("import", "events.csv"),
        ("import-items", "items.csv", "--attribute", "price"),
        ("train", "--epochs", "1", "--force"),
    ):
        seconds, peak, own = installation.measure(*arguments)
        memory = f"{peak / 1024:.2f} GiB, or {own / 1024:.2f} without mapped files"
        print(f"deepcf {arguments[0]}: {seconds:.0f} s, {memory}", flush=True)
    (installation.home / "events.csv").unlink()


def disturbances(size: int) -> dict[str, Callable[[], Call]]:
    """Each is sent every three seconds, beside the lists."""

    def some(prefix: str, count: int) -> list[str]:
        return [f"{prefix}{number}" for number in random.sample(range(size), count)]

    def events() -> Call:
        pairs = zip(some("u", 10_000), some("item-", 10_000), strict=True)
        return Call("POST", "/interactions", [{"user_id": u, "item_id": i} for u, i in pairs])

    def prices() -> Call:
        change = {"attributes": {"price": random.random()}}
        return Call("PATCH", "/items", [{"item_id": i} | change for i in some("item-", 10_000)])

    return {
        "a user with 100,000 events": lambda: Call("GET", "/users/heavy/recommendations"),
        "a batch of 1,000 lists": lambda: Call(
            "POST", "/recommendations/batch", {"user_ids": some("u", 1000)}
        ),
        "10,000 events": events,
        "10,000 changed items": prices,
        "an erasure": lambda: Call("DELETE", f"/users/{some('u', 1)[0]}"),
    }


async def measure(server: Server, size: int, seconds: int) -> None:
    def lists(query: Callable[[], str] = str) -> list[Call]:
        users = (random.randrange(size) for _ in range(RATE * seconds))
        return [Call("GET", f"/users/u{user}/recommendations?{query()}") for user in users]

    async def show(name: str, calls: list[Call]) -> None:
        times = await steady(server.port, calls, RATE, seconds)
        median, p99 = np.percentile(times, [50, 99])
        print(f"| {name} | {median:.1f} | {p99:.1f} | {times.max():.0f} |", flush=True)

    def disturb(requests: list[Request]) -> None:
        until = time.monotonic() + seconds
        while requests and (started := time.monotonic()) < until:
            with urlopen(requests.pop()) as answer:
                answer.read()
            time.sleep(max(started + 3 - time.monotonic(), 0))

    print("| | Median, ms | p99, ms | Longest, ms |\n|---|---|---|---|")
    await show("Lists", lists())
    await show("0.1% of items", lists(lambda: f"category=c{random.randrange(CATEGORIES)}"))
    await show("10% of items", lists(lambda: "max=price:10"))
    mixed = lists()
    for at in range(0, len(mixed), 10):
        event = {"user_id": mixed[at + 1].path.split("/")[2], "item_id": f"item-{at}"}
        mixed[at : at + 1] = [Call("POST", "/interactions", event)]
        mixed[at + 5] = Call("GET", "/trending")
    await show("With events and trending", mixed)
    for name, make in disturbances(size).items():
        requests = [
            Request(
                f"http://127.0.0.1:{server.port}{path}",
                json.dumps(body).encode() if body else None,
                method=method,
            )
            for method, path, body in (make() for _ in range(seconds // 3 + 1))
        ]
        await asyncio.gather(show(f"Beside {name}", lists()), asyncio.to_thread(disturb, requests))


def gibibytes(pid: int, field: str) -> float:
    return memory_mib(pid, field) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the trained shops between runs")
    parser.add_argument("sizes", type=int, nargs="+", help="numbers of items, 10,000 at least")
    parser.add_argument("--seconds", type=int, default=10)
    arguments = parser.parse_args()
    random.seed(0)
    gc.disable()  # this process's own pauses would count against the server
    for size in arguments.sizes:
        kept = arguments.folder.resolve() / str(size)
        if not (kept / "checkpoints").exists():
            build(Installation(kept), size)
        with copy_of(kept) as installation, installation.serve() as server:
            print(f"\n{size:,} items: ready after {server.seconds_to_start:.1f} s")
            asyncio.run(measure(server, size, arguments.seconds))
            beside = subprocess.check_output(["pgrep", "-P", str(server.pid)]).split()
            others = sum(gibibytes(int(pid), "RssAnon") for pid in beside)
            print(
                f"GiB: {gibibytes(server.pid, 'RssAnon'):.2f} of its own, "
                f"{gibibytes(server.pid, 'RssFile'):.2f} of shared files, "
                f"{others:.2f} in processes beside it"
            )


if __name__ == "__main__":
    main()
