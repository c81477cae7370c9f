"""Reports over millions of recorded lists: their time, the lists' time meanwhile, and the space."""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from app.results import crediting, experiments
from app.schemas.experiments import ExperimentDefinition
from app.schemas.fields import now
from app.schemas.list_ids import ShownList, signer_for
from app.schemas.placements import presets
from app.schemas.records import Interaction, ItemChange
from app.store import placements
from app.store.interactions import add_interactions
from app.store.items import change_items
from app.store.results.experiments import running
from benchmarks.catalogue import timed
from benchmarks.installation import Installation
from deepcf.data.events import DAY

DAYS, K, BATCH, LISTS_A_USER, CLICK_EVERY, BUY_EVERY = 30, 10, 50_000, 20, 200, 1_000
VERSION = "20270101-000000-abcd"


def fill(shop: Installation, lists: int, items: int) -> None:
    """A sixth of the lists are of an experiment. Items are shown by a skewed popularity."""
    rng, start, names = np.random.default_rng(0), now() - DAYS * DAY, list(presets())
    with shop.database() as database:
        with database.write() as transaction:
            entries = [ItemChange(item_id=at, attributes={"price": 9.99}) for at in range(items)]
            change_items(transaction, entries, replace=True)
            for name, definition in presets().items():
                placements.save(transaction, name, definition)
        test = ExperimentDefinition(placements=names[:1], arms={"a": {}, "b": {}})
        experiments.start(database, shop.settings, "test", test, start)
        with database.read() as transaction:
            signer, (experiment,) = signer_for(transaction.state.erasure_key), running(transaction)
        for first in range(0, lists, BATCH):
            served, events = [], []
            shown = (items * rng.random((BATCH, K)) ** 3).astype(int).tolist()
            users = rng.integers(lists // LISTS_A_USER, size=BATCH).tolist()
            for at, keys, user in zip(range(first, lists), shown, users, strict=False):
                moment, user_id = start + at * DAYS * DAY // lists, f"user-{user}"
                arm = (0, 0) if at % len(names) else (experiment.id, user % 2)
                one = ShownList(names[at % len(names)], VERSION, keys, 0, *arm)
                list_id, record = signer.issue(one, user_id, moment)
                served.append(record)
                for kind, every in (("click", CLICK_EVERY), ("purchase", BUY_EVERY)):
                    if at % (every + 1) == 0:
                        events.append(
                            Interaction(user_id, str(keys[0]), kind, moment, list_id=list_id)
                        )
            crediting.record(database, served)
            with database.write() as transaction:
                add_interactions(transaction, [events], all_or_nothing=True)
        crediting.catch_up(database, {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="If it is filled already, that is used.")
    parser.add_argument("--lists", type=int, default=10_000_000)
    parser.add_argument("--items", type=int, default=5_000)
    arguments = parser.parse_args()
    shop = Installation(arguments.folder.resolve())
    if not shop.home.exists():
        fill(shop, arguments.lists, arguments.items)
    size = (shop.home / "deepcf.sqlite").stat().st_size
    print(f"The whole database has {size / arguments.lists:.0f} bytes for each list.")
    print("| Report | Median, ms | Slowest | The slowest list meanwhile |")
    with shop.client() as client, ThreadPoolExecutor(1) as thread:
        calls = {
            by: partial(client.report, by)
            for by in ("placements", "days", "positions", "items", "models")
        }
        for name, call in (calls | {"an experiment": partial(client.experiment, "test")}).items():
            asking, lists = thread.submit(lambda call=call: [timed(call) for _ in range(5)]), []
            while not asking.done():
                lists.append(timed(partial(client.placement_items, "home", f"new-{time.time()}")))
                time.sleep(0.01)
            times = asking.result()
            print(
                f"| {name} | {statistics.median(times):.0f} | {max(times):.0f} | {max(lists):.0f} |"
            )


if __name__ == "__main__":
    main()
