"""The public data sets, each split by the protocol that its published figures use."""

import csv
import gzip
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from app.ingest.events import import_events
from app.ingest.items import import_items
from app.ingest.parsing.options import EventOptions, ItemOptions
from app.ingest.summary import ImportContext, ImportReport, Summary
from app.jobs.evaluate import EvalDataset, EvalProtocol, load_eval_dataset
from app.settings import Settings
from app.store.engine.database import Database
from deepcf.data.events import DAY, Events
from training.data.splits import Split

# Published figures count every rating as a positive, so ratings are left out.
ORDERED = EventOptions({"value": ""}, ordered=True)
WITHOUT_RATINGS = ("--ordered", "--value-column", "")
LAST_EVENT = ("ml-1m", "beauty", "yelp")
# The logs that are replayed: the last day of the first, and the last 5% of the others' events.
REPLAYED = {
    "news": "news/events.csv.gz",
    "movietweetings": "movietweetings/events.csv.gz",
    "beauty-timed": "beauty/timed.csv.gz",
    "steam": "steam/events.csv.gz",
}


def path_of(name: str) -> Path:
    if not (folder := os.environ.get("DEEPCF_DATASETS")):
        sys.exit("Set DEEPCF_DATASETS to the folder of data sets; see docs/benchmarks.md.")
    return Path(folder).resolve() / name


def catalogue_of(name: str) -> Path | None:
    path = path_of(REPLAYED.get(name, f"{name}/events")).with_name("items.csv.gz")
    return path if path.exists() else None


def rows_of(name: str) -> list[dict[str, str]]:
    with gzip.open(path_of(name), "rt", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def replay_start(name: str, moments: np.ndarray) -> int:
    return int(
        moments.max() - DAY if name == "news" else np.sort(moments)[int(0.95 * len(moments))]
    )


def load(name: str, *, sampled: bool = False) -> EvalDataset:
    """`sampled` adds each user's 99 negatives: the released ones, where there are any."""
    if name in LAST_EVENT:
        return _load(f"{name}/events.csv.gz", ORDERED, EvalProtocol("last"), catalogue_of(name))
    if name in REPLAYED:
        dataset = _load(REPLAYED[name], EventOptions(), EvalProtocol("time"), catalogue_of(name))
        events = Events.join([dataset.split.train, dataset.split.holdout])
        split = Split.of(events, events.moment >= replay_start(name, events.moment), "replay")
        return replace(dataset, split=split.with_catalogue(dataset.split))
    if name == "ml-1m-ncf":
        return _load(
            f"{name}/train.csv.gz", ORDERED, EvalProtocol(test=path_of(f"{name}/test.csv.gz"))
        )
    if name == "pinterest-37k":
        protocol = EvalProtocol(
            test=path_of(f"{name}/test.csv.gz"), negatives="99" if sampled else None
        )
        return _load(f"{name}/train.csv.gz", EventOptions(), protocol)
    if name == "online-retail":
        # With no order column, the lines that have no customer are left out.
        file, options = f"{name}/online_retail.csv.gz", EventOptions({"order": ""})
        dataset = _load(file, options, EvalProtocol("time"), path_of(file))
        events = Events.join([dataset.split.train, dataset.split.holdout])
        events = events[events.value > 0]
        split = Split.of(events, events.moment >= events.moment.max() - 28 * DAY, "time")
        return replace(dataset, split=split.with_catalogue(dataset.split))
    file = {"retailrocket": "events.csv.gz", "ml-100k": "u.data", "ml-latest-small": "ratings.csv"}[
        name
    ]
    return _load(f"{name}/{file}", EventOptions({"value": ""}), EvalProtocol("last"))


def _load(
    file: str, options: EventOptions, protocol: EvalProtocol, catalogue: Path | None = None
) -> EvalDataset:
    with tempfile.TemporaryDirectory() as home:
        settings = Settings(home=Path(home), database_url=None, roles={})
        if catalogue is None:
            return load_eval_dataset(settings, path_of(file), options, protocol, lambda *_: None)
        with (
            Database.open(settings) as database,
            ImportReport(Summary(), Path(home) / "rejects.csv") as report,
        ):
            target = ImportContext(database, {}, report, lambda *_: None)
            import_events([path_of(file)], options, target)
            import_items([catalogue], ItemOptions(), target)
        return load_eval_dataset(settings, None, options, protocol, lambda *_: None)
