"""The default model beside the baselines on little data: the demo shop, and samples of users.

Each is evaluated as `deepcf evaluate` would. A row shows the lead over the strongest baseline.
"""

import argparse
from dataclasses import replace

import numpy as np

from app.demo.shop import synthetic_shop
from benchmarks.datasets import LAST_EVENT, REPLAYED, load
from deepcf.data.events import Events
from deepcf.runtime import tune_for_training
from training.data.splits import mostly_timed, split_by_time, split_last
from training.engine.context import RunContext
from training.evaluation.compare import compare
from training.evaluation.results import BASELINES
from training.hyperparams.options import Options

LIVE = "deepcf-a-live"
OTHERS = ("online-retail", "pinterest-37k", "retailrocket", "ml-100k", "ml-latest-small")
DATASETS, SIZES = ("demo", *REPLAYED, *LAST_EVENT, *OTHERS), (2_000, 6_000, 20_000)


def demo_events(seed: int) -> Events:
    rows = synthetic_shop(seed)[1]
    items = np.unique([row.item_id for row in rows], return_inverse=True)[1]
    return Events.of([int(row.user_id) for row in rows], items, [row.time for row in rows])


def sample(events: Events, size: int, seed: int) -> Events:
    """Whole users, with their items numbered afresh."""
    lengths = np.bincount(events.user)
    users = np.random.default_rng(seed).permutation(len(lengths))
    users = users[lengths[users] <= size // 25]  # enough of them to train on
    some = events[np.isin(events.user, users[np.cumsum(lengths[users]) <= size])]
    return replace(some, item=np.unique(some.item, return_inverse=True)[1].astype(np.int32))


def show(name: str, events: Events, seed: int) -> bool:
    """Whether the model is beyond noise below a baseline."""
    n_items = int(events.item.max()) + 1
    split = (
        split_by_time(events, method="replay") if mostly_timed(events) else split_last(events, seed)
    )
    models = dict.fromkeys([LIVE, *BASELINES], Options())
    split = replace(split, catalogued=np.arange(n_items))
    ours = compare(split, n_items, models, RunContext(seed)).primary_metrics(LIVE)
    strongest, lead = min(ours.ndcg_over.items(), key=lambda one: one[1].value)
    lost = [other for other, one in ours.ndcg_over.items() if one.high < 0]
    cells = name, f"{len(events):,}", ours.users, ours.ndcg, strongest, lead, ", ".join(lost)
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return bool(lost)


def main() -> None:
    tune_for_training()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Data | Events | Users asked | NDCG@10 | Strongest | Lead | Beyond noise below |")
    lost = []
    for name in arguments.datasets:
        if name == "demo":
            lost.append(show(name, demo_events(arguments.seed), arguments.seed))
            continue
        split = load(name).split
        events = Events.join([split.train, split.holdout])
        lost += [show(name, sample(events, size, arguments.seed), arguments.seed) for size in SIZES]
    print(f"Beyond noise below a baseline in {sum(lost)} of {len(lost)}.")


if __name__ == "__main__":
    main()
