"""The rate of placements and pages beside that of the same plain lists, on one worker."""

import argparse
import random
import time
from pathlib import Path
from typing import get_args
from urllib.parse import urlencode

from deepcf_client import Client

from app import limits
from app.schemas.recommendations import Kind
from benchmarks.installation import copy_of
from benchmarks.load import Call
from benchmarks.serving import Case, measure

CALLS = 3_000
RULES = {"max": ["price:1000"], "fields": ["price", "url", "image"]}
PAGES = {
    "A home page of four rows": ["for-you", "recently-viewed", "trending", "newest"],
    "A page of four personal rows": ["for-you", "with-rules", "other-0", "other-1"],
    "A product page of four rows": ["similar", "together", "for-you", "trending"],
}


def cases(client: Client, port: int) -> list[Case]:
    items = [entry["item_id"] for entry in client.trending(k=100)["items"]]
    users = [one["user_id"] for item in items[:20] for one in client.audience(item, k=100)]
    pins = [{"item_id": item, "position": 2 * at + 1} for at, item in enumerate(items[-2:])]
    definitions = {
        "with-rules": {"rules": RULES},
        "with-pins": {"rules": RULES, "pins": pins},
        "exploring": {"rules": RULES, "explore": 0.1},
    } | {kind: {"kind": kind} for kind in get_args(Kind)}
    definitions |= {f"other-{at}": {} for at in range(limits.PLACEMENTS - len(definitions))}
    started = time.monotonic()
    for name, definition in definitions.items():
        client.save_placement(name, definition)
    each = (time.monotonic() - started) / len(definitions)
    print(f"Saving each of {len(definitions)} placements took {each * 1000:.0f} ms.")

    def gets(name: str, path: str) -> Case:
        return Case(
            name, port, [Call("GET", path.format(random.choice(users))) for _ in range(CALLS)]
        )

    def pages(name: str, rows: list[str]) -> Case:
        bodies = (
            {"placements": rows, "user_id": random.choice(users), "item_id": random.choice(items)}
            for _ in range(CALLS)
        )
        return Case(name, port, [Call("POST", "/pages", body) for body in bodies])

    return [
        gets("A plain list", "/users/{}/recommendations"),
        gets("The same as a placement", "/placements/for-you/items?user_id={}"),
        gets(
            "A plain list with a filter and fields",
            "/users/{}/recommendations?" + urlencode(RULES, True),
        ),
        gets("The same rules as a placement", "/placements/with-rules/items?user_id={}"),
        gets("With two pins too", "/placements/with-pins/items?user_id={}"),
        gets("With exploration too", "/placements/exploring/items?user_id={}"),
        *map(pages, PAGES, PAGES.values(), strict=True),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="of a trained installation, which is only copied")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3)
    arguments = parser.parse_args()
    random.seed(0)
    with (
        copy_of(arguments.home) as shop,
        shop.serve() as server,
        Client(f"http://127.0.0.1:{server.port}") as client,
    ):
        results = measure(cases(client, server.port), arguments.rounds, arguments.seconds)
    print("| | Requests/s | Cost in plain lists | Median, ms |")
    for name, (rate, median, _) in results.items():
        print(
            f"| {name} | {rate:,.0f} | {results['A plain list'].rate / rate:.2f} | {median:.1f} |"
        )


if __name__ == "__main__":
    main()
