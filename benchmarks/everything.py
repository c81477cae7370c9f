"""The other routes and commands, one at a time, on a copy of a trained SQLite installation."""

import argparse
import statistics
import time
from pathlib import Path

import httpx

from app.store.items import item_pages
from app.store.users import user_ids_after
from benchmarks.installation import copy_of
from benchmarks.load import Call

REPEATS = 5
ROWS = [f"row-{number}" for number in range(20)]


def calls(users: list[str], items: list[str], turn: int) -> dict[str, Call]:
    user, item, many = users[turn], items[turn], (items * 10)[:10_000]
    changes = [{"item_id": name, "attributes": {"stock": turn}} for name in many]
    events = [{"user_id": users[at % len(users)], "item_id": name} for at, name in enumerate(many)]
    lists = f"/users/{user}/recommendations"
    return {
        "A list, history not cached": Call("GET", lists),
        "A list of 1,000": Call("GET", f"{lists}?k=1000"),
        "A list with reasons": Call("GET", f"{lists}?explain=true"),
        "Why not": Call("POST", "/recommendations/why-not", {"user_id": user, "item_id": item}),
        "Similar items": Call("GET", f"/items/{item}/similar"),
        "Bought together": Call("GET", f"/items/{item}/together"),
        "A basket of 3": Call("POST", "/recommendations", {"user_id": user, "basket": many[:3]}),
        "A basket of 300": Call(
            "POST", "/recommendations", {"user_id": user, "basket": many[:300]}
        ),
        "An audience of 100": Call("GET", f"/items/{item}/audience"),
        "Trending": Call("GET", "/trending"),
        "Newest": Call("GET", "/newest"),
        "Save a placement": Call("PUT", "/placements/row-0", {"k": 10 + turn, "explore": 0.1}),
        "A placement that explores": Call("GET", f"/placements/row-0/items?user_id={user}"),
        "A page of 20 rows": Call("POST", "/pages", {"placements": ROWS, "user_id": user}),
        "A report by item": Call("GET", "/reports/items"),
        "A visit of 5,000 items": Call("POST", "/recommendations", {"history": many[:5000]}),
        "Rerank of 5,000": Call("POST", f"/users/{user}/rerank", {"items": many[:5000]}),
        "A batch of 1,000 users": Call(
            "POST", "/recommendations/batch", {"user_ids": users[:1000]}
        ),
        "A user's events": Call("GET", f"/users/{user}/interactions"),
        "Get an item": Call("GET", f"/items/{item}"),
        "Change an item": Call("PATCH", "/items", changes[:1]),
        "Change 10,000 items": Call("PATCH", "/items", changes),
        "Post 10,000 events": Call("POST", "/interactions", events),
        "Merge": Call("POST", f"/users/{user}/merge", {"from": users[-1 - turn]}),
        "Erase": Call("DELETE", f"/users/{user}"),
        "Models": Call("GET", "/models"),
        "Metrics": Call("GET", "/metrics"),
        "Dashboard totals": Call("GET", "/overview/totals"),
        "Dashboard search": Call("GET", "/overview/items?q=absent"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    with copy_of(parser.parse_args().home) as installation:
        with installation.serve() as server, httpx.Client(timeout=60) as client:
            client.base_url = f"http://127.0.0.1:{server.port}"
            print(f"| `serve`, until ready | {server.seconds_to_start:.1f} s |")
            times: dict[str, list[float]] = {}
            with installation.database() as database, database.read() as transaction:
                users = list(user_ids_after(transaction, -1, 2000).values())
                items = next(item_pages(transaction, None)).ids
            for name in ROWS:
                client.put(f"/placements/{name}", json={}).raise_for_status()
            for turn in range(REPEATS):
                for name, call in calls(users, items, turn).items():
                    body, started = call.text, time.perf_counter()
                    client.request(call.method, call.path, content=body).raise_for_status()
                    times.setdefault(name, []).append(1000 * (time.perf_counter() - started))
        for name, some in times.items():
            print(f"| {name} | {statistics.median(some):.1f} ms |", flush=True)
        for command in (
            "--help",
            "models list",
            f"recommend {users[9]}",
            "snapshot s",
            "export --output e",
        ):
            print(f"| `{command}` | {installation.run(*command.split()):.1f} s |", flush=True)


if __name__ == "__main__":
    main()
