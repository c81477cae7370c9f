"""How soon does DeepCF reach the best NDCG@10 of RecTools' SASRec? Both get one thread.

SASRec runs once with each of its losses, in the peers' environment. Its curves are kept in
`--curves`, and a curve that is there already is not run again.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

import torch

from benchmarks.datasets import load, path_of
from deepcf.runtime import tune_for_training
from training.engine.context import RunContext
from training.evaluation.compare import compare
from training.hyperparams.options import Options

SASREC = {
    "ml-1m": ["--length", "200", "--batch", "32", "--dropout", "0.1"],
    "beauty": ["--length", "20", "--batch", "128", "--dropout", "0.3"],
}
MINUTES = {
    "ml-1m": {"softmax": 24, "sampled_softmax": 8, "gBCE": 6, "BCE": 6},
    "beauty": {"softmax": 10, "sampled_softmax": 5, "gBCE": 3, "BCE": 3},
}
# The peer gets the allocator settings that DeepCF gives itself, which it gains a lot from.
PEER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": "2000000000",
    "MALLOC_TRIM_THRESHOLD_": "8000000000",
}
# SASRec has arrived once it is this close to its best.
NEAR_ENOUGH = 0.98


def curve(name: str, loss: str, python: Path, folder: Path) -> list[tuple[float, float]]:
    """Seconds and NDCG. Every epoch is charged at the quickest rate seen, to discount any noise."""
    file = folder / f"{name}.{loss}.jsonl"
    if not file.exists():
        script, events = Path(__file__).parent / "peers/sasrec.py", path_of(f"{name}/events.csv.gz")
        command = [
            python,
            script,
            events,
            "--loss",
            loss,
            "--minutes",
            str(MINUTES[name][loss]),
            *SASREC[name],
        ]
        file.write_bytes(subprocess.check_output(command, env=os.environ | PEER_ENVIRONMENT))
    points = [json.loads(line) for line in file.read_text().splitlines()]
    earlier = [{"seconds": 0, "epochs": 0}, *points]
    rate = min(
        (b["seconds"] - a["seconds"]) / (b["epochs"] - a["epochs"])
        for a, b in zip(earlier, points, strict=False)
    )
    return [(point["epochs"] * rate, point["ndcg"]) for point in points]


def main() -> None:
    tune_for_training()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(SASREC))
    parser.add_argument("--python", type=Path, default=Path(".venv-rectools/bin/python"))
    parser.add_argument("--curves", type=Path, required=True)
    arguments = parser.parse_args()
    arguments.curves.mkdir(exist_ok=True)
    torch.set_num_threads(1)
    for name in arguments.datasets:
        curves = {
            loss: curve(name, loss, arguments.python, arguments.curves) for loss in MINUTES[name]
        }
        for loss, points in curves.items():
            print(
                f"{name}: SASRec, {loss}: at best {max(ndcg for _, ndcg in points):.4f} "
                f"within {points[-1][0]:.0f} s"
            )
        points = [point for points in curves.values() for point in points]
        best = max(ndcg for _, ndcg in points)
        theirs = min(seconds for seconds, ndcg in points if ndcg >= NEAR_ENOUGH * best)
        print(f"{name}: SASRec comes within 2% of its best, {best:.4f}, after {theirs:.0f} s")
        dataset = load(name)
        for share in (10, 30):
            run = RunContext(deadline=time.monotonic() + 0.97 * theirs / share)
            ours = compare(
                dataset.split, dataset.n_items, {"deepcf-a-live": Options()}, run
            ).models["deepcf-a-live"]
            print(
                f"{name}: DeepCF {ours.views['new'].ndcg} in {ours.seconds:.1f} s, "
                f"{theirs / ours.seconds:.1f} times sooner",
                flush=True,
            )


if __name__ == "__main__":
    main()
