"""A warm start beside a training from scratch: their seconds, and NDCG@10 on the test events.

The active model lacks the newest tenth of the training events. It is scored too.
"""

import argparse

import numpy as np

from benchmarks.datasets import REPLAYED, load
from deepcf.checkpoint import Checkpoint
from deepcf.data.provenance import Provenance
from deepcf.runtime import tune_for_training
from training.data.snapshot import Snapshot
from training.data.splits import split_by_time, split_last
from training.engine.context import RunContext
from training.evaluation.challenger import ActiveModel
from training.evaluation.evaluator import Entrant
from training.evaluation.protocols import evaluator_for
from training.hyperparams.options import Options
from training.pipeline import train

LIVE = "deepcf-a-live"


def keys_of(checkpoint: Checkpoint) -> np.ndarray:
    return np.array(checkpoint.item_ids, dtype=int)


def measure(name: str) -> None:
    dataset = load(name)
    split, ids = dataset.split, list(map(str, range(dataset.n_items)))
    then = split_by_time(split.train) if split.train.timed.any() else split_last(split.train, 0)
    old, new = (
        Snapshot(one, ids, Provenance(), split.catalogued) for one in (then.train, split.train)
    )
    models = {"active": (first := train(old, LIVE, Options(), RunContext()))}
    active = ActiveModel("active", first, keys_of(first), then.holdout)
    models["warm"] = train(new, LIVE, Options(), RunContext(), active)
    models["scratch"] = train(new, LIVE, Options(), RunContext(), active, from_scratch=True)
    evaluator = evaluator_for(split, dataset.n_items)
    evaluator.targets = {"new": evaluator.targets["new"]}
    results = evaluator.evaluate(
        {how: Entrant(one.model, keys_of(one)) for how, one in models.items()}
    )
    cells = [name, *(f"{results[how]['new'].ndcg.mean():.4f}" for how in models)]
    cells.append(str(results["warm"]["new"].lead_over(results["scratch"]["new"])))
    cells += [
        f"{models[how].scores['models'][LIVE]['seconds']:.1f} s" for how in ("warm", "scratch")
    ]
    fell_back = "" if models["warm"].lineage.warm_starts else "(it fell back to scratch)"
    print("|", " | ".join(cells), "|", fell_back, flush=True)


def main() -> None:
    tune_for_training()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(REPLAYED))
    print("| Data | Active | Warm | Scratch | Warm less scratch | Warm took | Scratch took |")
    for name in parser.parse_args().datasets:
        measure(name)


if __name__ == "__main__":
    main()
