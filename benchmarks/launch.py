"""A tenth of Amazon Beauty's products are added after training, with nothing but their text.

Each user's last event is the test. The lists come from a running server.
"""

import argparse
import json
import subprocess
import zlib
from pathlib import Path

import numpy as np

from benchmarks.datasets import rows_of
from benchmarks.installation import Installation
from benchmarks.lists import gains, ids_of, show


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--python", help="One that has LightFM, to run that too.")
    arguments = parser.parse_args()
    shop, items = Installation(arguments.folder.resolve()), rows_of("beauty/items.csv.gz")
    new = {row["item_id"]: row for row in items if zlib.crc32(row["item_id"].encode()) % 10 == 0}
    events = rows_of("beauty/events.csv.gz")
    last = {row["user_id"]: row for row in events}
    past = [row for row in events if last[row["user_id"]] is not row and row["item_id"] not in new]
    wanted = {row["user_id"]: [last[row["user_id"]]["item_id"]] for row in past}
    buyers = [user for user in wanted if wanted[user][0] in new]
    others = [user for user in wanted if wanted[user][0] not in new]

    shop.run("import", shop.write("events.csv", past), "--ordered")
    shop.run("import-items", shop.write("old.csv", [r for r in items if r["item_id"] not in new]))
    shop.run("train")

    def scored(users: list[str], lists: list[list[str]]) -> np.ndarray:
        return gains(lists, [wanted[user] for user in users])

    with shop.client() as client:
        before = scored(others, list(map(ids_of, client.recommend_many(others))))
        shop.run("import-items", shop.write("new.csv", list(new.values())))
        reranked = [ids_of(client.rerank(user, list(new))) for user in buyers]
        show("Among the launched items", scored(buyers, reranked))
        show("Whole catalogue", scored(buyers, list(map(ids_of, client.recommend_many(buyers)))))
        after = scored(others, list(map(ids_of, client.recommend_many(others))))
        show("Other users, before the launch", before)
        show("Their change", after - before)
    if arguments.python:
        (shop.home / "users.json").write_text(json.dumps(buyers))
        peer = Path(__file__).parent / "peers" / "lightfm_launch.py"
        lists = json.loads(subprocess.check_output([arguments.python, peer], cwd=shop.home))
        best = max(lists, key=lambda name: scored(buyers, lists[name]).mean())
        show(f"LightFM among the launched items, at its best ({best})", scored(buyers, lists[best]))


if __name__ == "__main__":
    main()
