"""Runs the GPU tests, and then trains each model on the GPU and on the CPU, with its defaults.

The data is ml-1m if DEEPCF_DATASETS is set, and otherwise synthetic events of the same size. It
fails if a test does, or if a model from the GPU is significantly worse than the CPU's.
"""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import torch

from benchmarks.datasets import load
from benchmarks.scale import synthetic_events
from benchmarks.small_data import demo_events
from deepcf.data.events import Events
from deepcf.runtime import tune_for_training
from training.data.splits import Split, split_last
from training.engine.context import RunContext, choose_device
from training.engine.progress import Progress
from training.evaluation.evaluator import Entrant
from training.evaluation.protocols import evaluator_for
from training.hyperparams.options import Options
from training.pipeline import train_model

MODELS = ["deepcf-a", "deepcf-a-live"]
ROOT = Path(__file__).parent.parent


class StageTimes:
    """A reporter. The time since the last report goes to the stage that made that report."""

    def __init__(self) -> None:
        self.seconds, self._stage, self._since = Counter(), "preparing", time.perf_counter()

    def __call__(self, progress: Progress) -> None:
        now = time.perf_counter()
        self.seconds[self._stage] += now - self._since
        # An epoch's last report has its loss, and validation follows.
        self._stage, self._since = progress.stage if progress.loss is None else "validation", now


def timed(events: Events, name: str, device: torch.device, seed: int) -> tuple[Entrant, float]:
    """All that `deepcf train` does between reading the events and saving the checkpoint."""
    run = RunContext(seed, device, report=(stages := StageTimes()))
    trained = train_model(events, name, Options(), run, evaluate=True)
    stages(Progress("done"))
    parts = ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stages.seconds.items())
    print(f"{name} on {device}: {trained.seconds:.1f} s ({parts})", flush=True)
    return Entrant(trained.model, trained.keys), trained.seconds


def compare(split: Split, name: str, gpu: torch.device, seed: int) -> bool:
    """Whether the GPU's model is as good as the CPU's."""
    train_model(demo_events(0), name, Options(epochs=1), RunContext(device=gpu), evaluate=True)
    on_gpu, gpu_seconds = timed(split.train, name, gpu, seed)
    on_cpu, cpu_seconds = timed(split.train, name, torch.device("cpu"), seed)
    evaluator = evaluator_for(split, split.n_items, None)
    scores = evaluator.summarize(evaluator.evaluate({"gpu": on_gpu, "cpu": on_cpu})).models
    ours, theirs = (scores[one].views["new"] for one in ("gpu", "cpu"))
    print(
        f"{name}: {cpu_seconds / gpu_seconds:.1f} times as fast; NDCG@10 {ours.ndcg} on the GPU "
        f"and {theirs.ndcg} on the CPU, a difference of {ours.ndcg_over['cpu']}\n",
        flush=True,
    )
    return ours.ndcg_over["cpu"].high >= 0


def main() -> None:
    tune_for_training()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    gpu = choose_device("cuda")
    print(
        f"{torch.cuda.get_device_name()} beside {torch.get_num_threads()} CPU threads, "
        f"with PyTorch {torch.__version__}",
        flush=True,
    )
    tests = [sys.executable, "-m", "pytest", "-q", "tests/training/test_gpu.py"]
    passed = subprocess.run(tests, cwd=ROOT).returncode == 0
    if os.environ.get("DEEPCF_DATASETS"):
        split = load("ml-1m").split
    else:
        split = split_last(synthetic_events(1_000_000, 4_000), 0)
    level = [compare(split, name, gpu, arguments.seed) for name in arguments.models]
    sys.exit(not (passed and all(level)))


if __name__ == "__main__":
    main()
