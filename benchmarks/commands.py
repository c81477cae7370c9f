"""Plain `deepcf import`, `train` and `recommend --all`, timed, and the NDCG@10 of those lists.

Each user's last event is kept out of the import, and is the test.
"""

import argparse
import csv
import gzip
import json
import math
import tempfile
from pathlib import Path

from benchmarks.datasets import WITHOUT_RATINGS, path_of
from benchmarks.installation import Installation

FILES = {"ml-1m": "ml-1m/events.csv.gz", "ml-latest-small": "ml-latest-small/ratings.csv"}


def hold_out(source: Path, train: Path) -> dict[str, str]:
    with (gzip.open if source.suffix == ".gz" else open)(source, "rt") as file:
        header, *rows = csv.reader(file)
    if "timestamp" in header:
        rows.sort(key=lambda row: int(row[header.index("timestamp")]))
    last = {row[0]: row for row in rows}
    with train.open("w", newline="") as file:
        csv.writer(file).writerows([header, *(row for row in rows if last[row[0]] is not row)])
    print(f"{len(rows) - len(last):,} events of {len(last):,} users")
    return {user: row[1] for user, row in last.items()}


def timed(folder: str, *arguments: str) -> None:
    print(f"deepcf {arguments[0]}: {Installation(Path(folder)).run(*arguments):.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(FILES))
    for name in parser.parse_args().datasets:
        with tempfile.TemporaryDirectory() as folder:
            wanted = hold_out(path_of(FILES[name]), Path(folder) / "train.csv")
            timed(folder, "import", "train.csv", *WITHOUT_RATINGS)
            timed(folder, "train")
            timed(folder, "recommend", "--all", "--output", "lists.jsonl")
            lists = map(json.loads, (Path(folder) / "lists.jsonl").read_text().splitlines())
            gain = sum(
                1 / math.log2(rank + 1)
                for one in lists
                for rank, entry in enumerate(one["items"], 1)
                if entry["item_id"] == wanted[one["user_id"]]
            )
        print(f"{name}: NDCG@10 {gain / len(wanted):.4f}\n", flush=True)


if __name__ == "__main__":
    main()
