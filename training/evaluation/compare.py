"""`deepcf evaluate`: trains each model on the past, as `train` would, and scores it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from deepcf.config import ModelName
from deepcf.data.events import Events
from deepcf.errors import TooLittleDataError
from training.data.splits import Split
from training.engine.context import RunContext
from training.engine.progress import Progress
from training.evaluation.evaluator import Entrant
from training.evaluation.holdout import SampledNegatives
from training.evaluation.protocols import evaluator_for
from training.evaluation.results import BASELINE, Evaluation, primary_view
from training.hyperparams.options import Options
from training.pipeline import train_model


def compare(
    split: Split,
    n_items: int,
    models: Mapping[ModelName, Options],
    run: RunContext,
    negatives: SampledNegatives | None = None,
    k: int = 10,
) -> Evaluation:
    evaluator = evaluator_for(split, n_items, None, k, negatives) if len(split.train) else None
    if evaluator is None or not primary_view(evaluator.targets):
        raise TooLittleDataError(
            "No user has events on both sides of the split; give more events, or try --split last."
        )
    entrants, efforts = {}, {}
    for name, options in models.items():

        def report(progress: Progress, name: str = name) -> None:
            run.report(replace(progress, stage=f"{name}: {progress.stage}"))

        own_run = replace(run, report=report)
        trained = train_model(split.train, name, options, own_run, split)
        entrants[str(name)] = Entrant(trained.model, trained.keys)
        efforts[name] = trained.curve, trained.seconds
    run.report(Progress("scoring"))
    results = evaluator.evaluate(entrants, with_popular=BASELINE in models)
    evaluation = evaluator.summarize(results)
    for name, (curve, seconds) in efforts.items():
        evaluation.models[name].curve, evaluation.models[name].seconds = curve, seconds
    return evaluation


def sample_negatives(split: Split, count: int, seed: int) -> SampledNegatives:
    """For each tested user, `count` distinct items that they never had, or all that there are."""
    events = Events.join([split.train, split.holdout])
    catalogue, users = np.unique(events.item), np.unique(split.holdout.user)
    rng, candidate_sets = np.random.default_rng(seed), []
    for start, end in zip(*np.searchsorted(events.user, [users, users + 1]), strict=True):
        drawn = rng.choice(catalogue, min(count + end - start, len(catalogue)), replace=False)
        candidate_sets.append(drawn[~np.isin(drawn, events.item[start:end])][:count])
    return SampledNegatives(users, candidate_sets)
