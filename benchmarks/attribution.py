"""Simulated visitors use two real servers, of which one is killed and started again.

Their purchases and revenue are counted here too, by the documented rules and in whole cents.
"""

import argparse
import os
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from deepcf_client import Client

from benchmarks.installation import Installation

PLACEMENTS = {"home": {"k": 6, "explore": 0.3}, "new-in": {"kind": "newest", "k": 4}}
PRODUCTS, SIZES, DAY, LAG_SECONDS = 30, ("s", "m"), 86_400, 10


def visit(
    rng: random.Random, servers: list[Client], number: int, cents: dict[str, int]
) -> Counter[tuple[str, str]]:
    """Gives what the reports should gain. Events arrive in any order, and some of them twice."""
    visitor, customer, now = f"visitor-{number}", f"customer-{number}", time.time()
    events, last_click, expected = [], {}, Counter[tuple[str, str]]()
    for days_ago in sorted((rng.uniform(0.1, 10) for _ in range(rng.randint(1, 4))), reverse=True):
        name = rng.choice(list(PLACEMENTS))
        listed = rng.choice(servers).placement_items(name, visitor)
        item = rng.choice(listed["items"])["item_id"]
        click = {"type": "click", "list_id": listed["list_id"], "timestamp": now - days_ago * DAY}
        events.append({"user_id": visitor, "item_id": item, **click})
        last_click[item.partition("-")[0]] = name if days_ago <= 7 else None
        expected[name, "clicks"] += 1
    for product in {*rng.sample(sorted(last_click), 1), str(rng.randrange(PRODUCTS))}:
        item, quantity = f"{product}-{rng.choice(SIZES)}", rng.randint(1, 3)
        paid, returned = rng.choice([None, rng.randint(1, 9999)]), rng.choice([0, 0, 1])
        line = {"user_id": customer, "item_id": item, "order_id": number, "timestamp": now}
        events.append({**line, "value": quantity, "price": paid and paid / 100})
        events += [{**line, "type": "refund", "value": 1, "timestamp": now + 1}] * returned
        if name := last_click.get(product):
            expected[name, "purchases"] += 1
            expected[name, "cents"] += (paid or cents[item]) * (quantity - returned)
    steps = [*events, *rng.sample(events, 1), None]
    rng.shuffle(steps)
    for event in steps:
        server = rng.choice(servers)
        server.record(event) if event else server.merge(customer, from_id=visitor)
    return expected


def reported(client: Client) -> Counter[tuple[str, str]]:
    found = Counter[tuple[str, str]]()
    for row in client.report():
        figures = {
            "clicks": row["clicks"],
            "purchases": row["purchases"],
            "cents": round(row["revenue"] * 100),
        }
        found.update({(row["name"], name): figure for name, figure in figures.items()})
    return found


def simulate(shop: Installation, visitors: int) -> tuple[Counter[tuple[str, str]], ...]:
    """The independent count, and the report."""
    rng, expected = random.Random(0), Counter[tuple[str, str]]()
    cents = {f"{at}-{size}": rng.randint(1, 9999) for at in range(PRODUCTS) for size in SIZES}
    shop.home.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:

        def started() -> tuple[int, Client]:
            server = stack.enter_context(shop.serve())
            return server.pid, stack.enter_context(Client(f"http://127.0.0.1:{server.port}"))

        (_, lasting), (doomed, other) = started(), started()
        lasting.replace_items(
            {
                "item_id": one,
                "group_id": one.partition("-")[0],
                "attributes": {"price": price / 100},
            }
            for one, price in cents.items()
        )
        for name, definition in PLACEMENTS.items():
            lasting.save_placement(name, definition)
        for number in range(visitors):
            if number == visitors // 2:
                os.kill(doomed, signal.SIGKILL)
                _, other = started()
            expected.update(visit(rng, [lasting, other], number, cents))
        deadline = time.monotonic() + LAG_SECONDS
        while (found := reported(other)) != expected and time.monotonic() < deadline:
            time.sleep(0.2)
    return expected, found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--visitors", type=int, default=2_000)
    parser.add_argument("--postgres", default="", help="the URL of an empty database")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        expected, found = simulate(Installation(Path(home), arguments.postgres), arguments.visitors)
    for key in sorted(expected):
        print(f"| {' '.join(key)} | counted {expected[key]:,} | reported {found[key]:,} |")


if __name__ == "__main__":
    main()
