"""`neumf` and `deepcf-a` beside RecBole's NeuMF on ml-1m: the same sizes, batch and threads."""

import argparse
import json
import subprocess
import time
from pathlib import Path

import torch

from benchmarks.datasets import load, path_of
from deepcf.data.histories import Histories
from deepcf.runtime import tune_for_training
from training.engine.context import RunContext, choose_device
from training.engine.loop import FitConfig, fit
from training.evaluation.evaluator import entrant_of
from training.evaluation.holdout import HoldoutEvaluator
from training.hyperparams.options import Options
from training.trainers import config_for, trainer_for
from training.trainers.pair_objectives import Pointwise

RECBOLE_BATCH = 2048


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", type=Path, help="of RecBole's environment; else ours alone run")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--batch", type=int, help="by default, that of `deepcf train`")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    tune_for_training()
    dataset = load("ml-1m")
    histories, evaluator = (
        Histories.of(dataset.split.train),
        HoldoutEvaluator(dataset.split, dataset.n_items),
    )
    for name in ("neumf", "deepcf-a"):
        config = config_for(name, Options(batch_size=arguments.batch), histories, dataset.n_items)
        model = trainer_for(name, config, histories.users, dataset.n_items, 0).model
        objective = Pointwise(model, histories)
        curve = fit(
            objective,
            FitConfig("timing", 2, 0.001),
            RunContext(device=choose_device(arguments.device)),
        )
        rate = objective.steps * objective.size * (1 + config.negatives) / curve[-1].seconds
        started = time.perf_counter()
        model.confirmed[:] = True
        evaluator.evaluate({name: entrant_of(model)})
        show(name, config.batch_size, rate, time.perf_counter() - started)
    for batch in {RECBOLE_BATCH, config.batch_size} if arguments.python else ():
        script = Path(__file__).parent / "peers/recbole_neumf.py"
        options = ["--batch", str(batch), "--threads", str(arguments.threads)]
        output = subprocess.check_output(
            [arguments.python, script, path_of("ml-1m/events.csv.gz"), *options]
        )
        show("RecBole's NeuMF", batch, *json.loads(output.splitlines()[-1]).values())


def show(name: str, batch: int, rate: float, seconds: float) -> None:
    print(f"{name}, batch {batch:,}: {rate:,.0f} samples/s; evaluation {seconds:.2f} s", flush=True)


if __name__ == "__main__":
    main()
