"""What each part of the default model adds: NDCG@10 with that part left out.

It uses the narrow network and few epochs, so that the whole table takes minutes. A part of the
head is left out of a model that resumes from the full model's encoder.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.datasets import load
from deepcf.data.events import Events, Role
from deepcf.runtime import tune_for_training
from training.data.splits import Split
from training.engine.context import RunContext
from training.evaluation.evaluator import Entrant
from training.evaluation.metrics import ListResults
from training.evaluation.protocols import evaluator_for
from training.hyperparams.options import Options
from training.pipeline import train_model

NARROW = Options(gmf_size=64, gated_layers=(64,), negatives=512, learning_rate=0.005)
HEAD_PARTS = ("mlp-a", "neighbours", "trend", "repeats", "live")
VIEWS = ("new", "all")
EPOCHS = {"online-retail": 4, "beauty": 8, "retailrocket": 10, "ml-1m": 3, "news": 4}


def one_by_one(events: Events) -> Events:
    """Simultaneous events as separate steps, in random order."""
    jitter = np.random.default_rng(0).integers(0, 10**6, len(events))
    return Events.of(
        events.user, events.item, events.moment + jitter, events.role, events.value, events.action
    )


def all_alike(events: Events) -> Events:
    return Events.of(events.user, events.item, events.moment, Role.CONSUMED)


def per_user(
    split: Split, n_items: int, options: Options, run: RunContext
) -> dict[str, ListResults]:
    evaluator = evaluator_for(split, n_items)
    evaluator.targets = {view: cells for view, cells in evaluator.targets.items() if view in VIEWS}
    trained = train_model(split.train, "deepcf-a-live", options, run, split)
    return dict(evaluator.evaluate({"model": Entrant(trained.model, trained.keys)})["model"])


def ablate(name: str) -> None:
    dataset, options = load(name), NARROW.model_copy(update={"epochs": EPOCHS[name]})
    split, train = dataset.split, dataset.split.train
    full: dict[str, ListResults] = {}

    def show(
        part: str, split: Split, without: tuple[str, ...] = (), run: RunContext | None = None
    ) -> None:
        chosen = options.model_copy(update={"without": without})
        for view, found in per_user(split, dataset.n_items, chosen, run or RunContext()).items():
            base = full.setdefault(view, found)
            if len(found.ndcg) == len(base.ndcg):  # without types, "new" asks other users
                change = found.lead_over(base)
                print(
                    f"| {name} | {view} | {part} | {found.ndcg.mean():.4f} | {change} |", flush=True
                )

    with tempfile.TemporaryDirectory() as folder:
        for part in ((), *((part,) for part in HEAD_PARTS)):
            show("".join(part) or "nothing", split, part, RunContext(resume_folder=Path(folder)))
            for state in Path(folder).glob("[1-9]-*.safetensors"):  # all but the encoder's
                state.unlink()
    steps = len(np.unique(np.stack([train.user, train.moment]), axis=1)[0])
    if steps > len(np.unique(train.user)):
        show("recency", split, ("recency",))
    if steps < len(train):
        show("sets", replace(split, train=one_by_one(train)))
    if train.role.any() or not np.isnan(train.value).all():
        show("types and values", replace(split, train=all_alike(train)))


def main() -> None:
    tune_for_training()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(EPOCHS))
    print("| Data | View | Left out | NDCG@10 | Change |")
    for name in parser.parse_args().datasets:
        ablate(name)


if __name__ == "__main__":
    main()
