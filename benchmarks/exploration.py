"""Does exploration find good new items, and what does it cost? A simulation with planted appeal.

Visitors of the demo's shop see the top of a placement, and buy each item with a chance that follows
from their taste and its appeal. Of the new items, a few have much appeal and most have little.
"""

import argparse
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
from deepcf_client import Client

from app.demo.shop import DEPARTMENTS, RANGES, seed_demo
from benchmarks.installation import Installation, copy_of

K, NEW_ITEMS = 8, 48
OLD_APPEAL, GOOD_APPEAL, POOR_APPEAL = 0.06, 0.3, 0.01
OTHER_DEPARTMENT = 0.1  # of the appeal


def launch(client: Client, n_good: int, seed: int) -> dict[str, float]:
    """Gives each new item's appeal, of which its text says nothing."""
    departments, rng = list(DEPARTMENTS), np.random.default_rng(seed)
    entries = [
        {
            "item_id": f"new-{at}",
            "title": f"Novelty {rng.integers(10**6)} (synthetic)",
            "categories": [departments[at % len(departments)]],
        }
        for at in range(NEW_ITEMS)
    ]
    client.replace_items(entries)
    good = set(rng.choice(NEW_ITEMS, n_good, replace=False))
    return {f"new-{at}": GOOD_APPEAL if at in good else POOR_APPEAL for at in range(NEW_ITEMS)}


def simulate(client: Client, share: float, visitors: int, n_good: int, seed: int) -> list[float]:
    appeal, rng = launch(client, n_good, seed), np.random.default_rng(seed)
    client.save_placement("home", {"k": K, "explore": share, "rules": {"fields": ["category"]}})
    purchases, ranked = np.zeros(visitors), Counter[str]()
    for visitor in range(visitors):
        department = rng.choice(list(DEPARTMENTS))
        product = rng.choice(DEPARTMENTS[department].split(", ")).replace(" ", "-")
        user, first = f"simulated-{visitor}", f"{rng.choice(list(RANGES))}-{product}"
        client.record({"user_id": user, "item_id": first, "type": "view"})
        for entry, luck in zip(
            client.placement_items("home", user)["items"], rng.random(K), strict=True
        ):
            suits = entry["attributes"]["category"] == [department]
            if luck < appeal.get(entry["item_id"], OLD_APPEAL) * (1 if suits else OTHER_DEPARTMENT):
                client.record({"user_id": user, "item_id": entry["item_id"]})
                purchases[visitor] += 1
            if visitor >= 0.75 * visitors and "reason" not in entry:
                ranked[entry["item_id"]] += 1
    # Found: in the last quarter, the model itself shows it to a tenth of its department's visitors.
    enough = visitors / 4 / len(DEPARTMENTS) / 10
    found = [
        sum(ranked[one] >= enough for one in appeal if appeal[one] == kind)
        for kind in (GOOD_APPEAL, POOR_APPEAL)
    ]
    return [
        *found,
        purchases[: visitors // 10].mean(),
        purchases[-visitors // 4 :].mean(),
        purchases.mean(),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shares", type=float, nargs="+", default=[0, 0.1, 0.25])
    parser.add_argument("--visitors", type=int, default=3_000)
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--good", type=int, default=6, help="How many of the new items are.")
    arguments = parser.parse_args()
    shop = Installation(arguments.folder.resolve() / "home")
    if not (shop.home / "checkpoints").exists():
        shutil.rmtree(shop.home, ignore_errors=True)
        with shop.database() as database:
            seed_demo(database)
        shop.run("train", "--force")
    print(
        "| Share | Good found | Poor shown | Purchases a visit: first tenth | Last quarter | All |"
    )
    for share in arguments.shares:
        runs = []
        for seed in range(arguments.seeds):
            with copy_of(shop.home) as copy, copy.client() as client:
                runs.append(simulate(client, share, arguments.visitors, arguments.good, seed))
        print(
            f"| {share} | " + " | ".join(f"{one:.3g}" for one in np.mean(runs, 0)) + " |",
            flush=True,
        )


if __name__ == "__main__":
    main()
