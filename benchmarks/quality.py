"""NDCG@10 of the default model on each data set, beside the baselines."""

import argparse

import numpy as np

from benchmarks.datasets import LAST_EVENT, REPLAYED, load
from deepcf.runtime import tune_for_training
from training.engine.context import RunContext, choose_device
from training.evaluation.compare import compare
from training.evaluation.results import BASELINES, POPULAR
from training.hyperparams.options import Options

DATASETS = [*REPLAYED, *LAST_EVENT, "pinterest-37k", "online-retail"]


def main() -> None:
    tune_for_training()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=DATASETS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    arguments = parser.parse_args()
    models = dict.fromkeys(["deepcf-a-live", *BASELINES], Options())
    run = RunContext(arguments.seed, choose_device(arguments.device))
    print("| Data | View | Users |", " | ".join([*models, POPULAR]), "| Training |")
    for name in arguments.datasets:
        dataset = load(name)
        scores = compare(dataset.split, dataset.n_items, models, run).models
        ours = scores["deepcf-a-live"]
        for view, metrics in ours.views.items():
            cells = " | ".join(str(one.views[view].ndcg) for one in scores.values())
            print(
                f"| {name} | {view} | {metrics.users:,} | {cells} | {ours.seconds:.0f} s |",
                flush=True,
            )
        if name in LAST_EVENT:
            # The published protocol counts a user whose last event is a repeat as a miss.
            new = ours.views["new"]
            share = new.users / len(np.unique(dataset.split.holdout.user))
            print(f"| {name} | repeats as misses | | {new.ndcg.value * share:.4f} |", flush=True)


if __name__ == "__main__":
    main()
