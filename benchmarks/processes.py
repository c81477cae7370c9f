"""NDCG@10 of the default model from `torchrun` with one process and with several, over seeds."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.datasets import load
from deepcf.checkpoint import Checkpoint
from deepcf.data.provenance import Provenance
from training.data.snapshot import Snapshot
from training.evaluation.evaluator import Entrant
from training.evaluation.protocols import evaluator_for


def trained(snapshot: Path, processes: int, seed: int) -> Entrant:
    output = snapshot.with_name(f"{processes}-{seed}")
    launch = ["--nnodes", "1", "--nproc-per-node", str(processes), "--master-addr", "127.0.0.1"]
    training = ["-m", "training", snapshot, output, "--device", "cpu", "--seed", str(seed)]
    subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch, *training],
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        check=True,
    )
    checkpoint = Checkpoint.load(output)
    return Entrant(checkpoint.model, np.array(checkpoint.item_ids, dtype=int))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--processes", type=int, default=4)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    dataset = load(arguments.dataset)
    evaluator = evaluator_for(dataset.split, dataset.n_items, None)
    print(f"| Seed | One process | {arguments.processes} | Difference |")
    with tempfile.TemporaryDirectory() as folder:
        ids, snapshot = list(map(str, range(dataset.n_items))), Path(folder) / "snapshot"
        Snapshot(dataset.split.train, ids, Provenance()).save(snapshot)
        for seed in range(arguments.seeds):
            counts = {"one": 1, "several": arguments.processes}
            models = {name: trained(snapshot, count, seed) for name, count in counts.items()}
            scores = evaluator.summarize(evaluator.evaluate(models)).models
            one, several = (scores[name].views["new"] for name in counts)
            print(
                f"| {seed} | {one.ndcg} | {several.ndcg} | {several.ndcg_over['one']} |", flush=True
            )


if __name__ == "__main__":
    main()
