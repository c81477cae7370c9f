"""Reproduces Table 2 of the DeepCF-A paper and its bar chart, with whole-catalogue columns."""

import argparse
from pathlib import Path
from statistics import fmean, stdev
from typing import get_args

import numpy as np

from benchmarks.datasets import load
from deepcf.config import ModelName
from deepcf.runtime import tune_for_training
from training.engine.context import RunContext
from training.evaluation.compare import compare
from training.evaluation.metrics import mean_with_ci
from training.evaluation.report import side_by_side
from training.evaluation.results import Evaluation, MeanWithCI, RankingMetrics
from training.hyperparams.options import Options

# HR@10 and NDCG@10 as published, on MovieLens-1M and on the whole of Pinterest.
PUBLISHED = {
    "itempop": ("0.4557 / 0.2557", "0.2743 / 0.1409"),
    "itemknn": ("0.6300 / 0.3341", "0.7565 / 0.5207"),
    "bpr": ("0.6674 / 0.3907", "0.8628 / 0.5406"),
    "eals": ("0.6685 / 0.3977", "0.8755 / 0.5448"),
    "gmf": ("", ""),
    "mlp": ("0.6841 / 0.4103", "0.8648 / 0.5385"),
    "mlp-a": ("0.6922 / 0.4110", "0.8667 / 0.5432"),
    "neumf": ("0.6899 / 0.4122", "0.8765 / 0.5483"),
    "deepcf-a": ("0.6964 / 0.4206", "0.8803 / 0.5562"),
    "deepcf-a, large": ("", ""),
    "deepcf-a-live": ("", ""),
}
DATASETS = ("ml-1m-ncf", "pinterest-37k")
OPTIONS = {"deepcf-a, large": Options(gmf_size=128, learning_rate=0.005, weight_decay=0.3)}
WITH_AND_WITHOUT_ATTENTION = (("mlp-a", "mlp"), ("deepcf-a", "neumf"))
SEEDS = 3


def runs_of(
    dataset: str, rows: list[str], folder: Path
) -> dict[str, list[dict[str, RankingMetrics]]]:
    """Each run is kept in the folder, and one that is there already is not run again."""
    loaded, runs = None, {}
    for row in rows:
        name = next(name for name in get_args(ModelName) if name == row.partition(",")[0])
        claimed = dataset == DATASETS[0] and any(row in pair for pair in WITH_AND_WITHOUT_ATTENTION)
        for seed in range(SEEDS if claimed else 1):
            file = folder / f"{dataset} {row} {seed}.json"
            if not file.exists():
                loaded = loaded or load(dataset, sampled=True)
                models = {name: OPTIONS.get(row, Options())}
                evaluation = compare(
                    loaded.split, loaded.n_items, models, RunContext(seed), loaded.negatives
                )
                file.write_text(evaluation.model_dump_json())
            views = Evaluation.model_validate_json(file.read_text()).models[name].views
            runs.setdefault(row, []).append(views)
    return runs


def averaged(runs: list[dict[str, RankingMetrics]], view: str, metric: str) -> MeanWithCI:
    estimates = [getattr(run[view], metric) for run in runs]
    return MeanWithCI(
        **{end: fmean(getattr(one, end) for one in estimates) for end in MeanWithCI.model_fields}
    )


def show(dataset: str, runs: dict[str, list[dict[str, RankingMetrics]]]) -> None:
    print(
        f"\n{dataset}\n\n| Model | Paper | Sampled | Spread over seeds | Whole catalogue |"
        "\n|---|---|---|---|---|"
    )
    for row, some in runs.items():
        sampled, whole = (
            " / ".join(
                f"{averaged(some, view, metric).value:.4f}" for metric in ("hit_rate", "ndcg")
            )
            for view in ("sampled", "new")
        )
        spread = " / ".join(
            f"{stdev(getattr(run['sampled'], metric).value for run in some):.4f}"
            for metric in ("hit_rate", "ndcg")
            if len(some) > 1
        )
        published = PUBLISHED[row][DATASETS.index(dataset)]
        print(f"| `{row}` | {published} | {sampled} | {spread} | {whole} |")
    for attending, plain in WITH_AND_WITHOUT_ATTENTION:
        if len(runs.get(attending, [])) > 1 and plain in runs:
            pairs = zip(runs[attending], runs[plain], strict=True)
            gains = np.array([a["sampled"].ndcg.value - b["sampled"].ndcg.value for a, b in pairs])
            gain = mean_with_ci(gains, np.arange(len(gains)), least=-1)
            print(f"\nSampled NDCG@10, {attending} less {plain}, over seeds: {gain}")


def main() -> None:
    tune_for_training()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a folder for the runs and the charts")
    parser.add_argument("--datasets", nargs="+", choices=DATASETS, default=DATASETS)
    parser.add_argument("--rows", nargs="+", choices=PUBLISHED, default=list(PUBLISHED))
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for dataset in arguments.datasets:
        rows = [row for row in arguments.rows if dataset == DATASETS[0] or row not in OPTIONS]
        runs = runs_of(dataset, rows, arguments.output)
        show(dataset, runs)
        panels = {
            f"{title}@10 among 100 items, {dataset}": {
                row: averaged(some, "sampled", metric) for row, some in runs.items()
            }
            for title, metric in (("HR", "hit_rate"), ("NDCG", "ndcg"))
        }
        side_by_side(panels).savefig(arguments.output / f"{dataset}.png", dpi=110)


if __name__ == "__main__":
    main()
