"""How much of the top 10 from scoring every item is in the top 10 that is served."""

import argparse
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from app.registry.checkpoints import Checkpoints
from app.schemas.roles import Roles
from app.serving.state.cache import ServingCache
from app.serving.state.served_model import ServedModel
from app.store.event_arrays import events_of
from benchmarks.datasets import load
from benchmarks.installation import Installation
from deepcf.checkpoint import Checkpoint
from deepcf.data.histories import Histories, SeenWindow
from deepcf.data.provenance import Provenance
from deepcf.models.live import model as live
from deepcf.ranking.constraints import Eligibility, RankRequest
from deepcf.ranking.ranker import Ranker
from deepcf.runtime import tune_for_training
from training.data.timeline import Timeline
from training.engine.context import RunContext
from training.hyperparams.options import Options
from training.pipeline import train_model

K, PAIRS_PER_BATCH = 10, 20_000


@torch.inference_mode()
def kept(model: live.DeepCFLive, exact: Ranker, histories: Histories, share: float) -> float:
    """With a filter that keeps this share of the items."""
    keys, view = exact.live.keys, exact.live
    ranker, found = Ranker(model, keys[: model.n_items], exact.trend, view.content), []
    allowed = (np.random.default_rng(0).random(len(keys)) < share) & exact.confirmed()
    request = RankRequest(K, allowed, variants=True, diversity=0)
    for row in np.flatnonzero(model.can_score(histories)):
        history, scores = histories.take(np.array([row])), np.empty(len(allowed), np.float32)
        query = exact.model.encode(exact.indexed(history, exact.model), view)
        parts = torch.arange(len(allowed))[None].split(PAIRS_PER_BATCH, 1)
        scores[keys] = torch.cat([exact.model.predict(query, part) for part in parts], 1)[0]
        scores[~Eligibility(history, SeenWindow(0), view)(0, request)] = -np.inf
        (served,) = ranker.top(history, [request], SeenWindow(0))
        found.append(np.isin(np.argpartition(scores, -K)[-K:], served.items).mean())
    return float(np.mean(found))


def from_data_set(name: str, users: int) -> tuple[Ranker, Histories]:
    dataset = load(name)
    split, histories = dataset.split, Histories.of(dataset.split.train)
    trained = train_model(split.train, "deepcf-a-live", Options(), RunContext())
    ranker = Ranker(trained.model, trained.keys, Timeline(split, dataset.n_items).trend)
    return ranker, histories.take(np.random.default_rng(0).permutation(len(histories))[:users])


def from_installation(home: Path, users: int) -> tuple[Ranker, Histories]:
    installation, cache = Installation(home), ServingCache({}, None)
    with installation.database() as database, database.read() as transaction:
        checkpoint = Checkpoints(installation.settings).load(transaction.state.active_model)
        owners = np.random.default_rng(0).permutation(transaction.state.next_user)[:users]
        histories = Histories.of(events_of(transaction, Roles({}), owners.tolist()))
        cache.refresh(transaction)
    return ServedModel(checkpoint, cache).ranker, histories


def main() -> None:
    tune_for_training()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", help="data sets to train on, or trained DEEPCF_HOMEs")
    parser.add_argument("--users", type=int, default=1000)
    arguments = parser.parse_args()
    print("| | Items | Without an index | With one | And a filter to 10% |\n|---|---|---|---|---|")
    for source in arguments.sources:
        read = from_installation if Path(source).is_dir() else from_data_set
        exact, histories = read(Path(source) if Path(source).is_dir() else source, arguments.users)
        model = exact.model
        with tempfile.TemporaryDirectory() as folder, patch.object(live, "MIN_INDEXED_ITEMS", 0):
            ids = [""] * model.n_items
            Checkpoint("deepcf-a-live", model, ids, Provenance(), {}).save(Path(folder) / "model")
            indexed = Checkpoint.load(Path(folder) / "model").model
        model.prepare()
        shares = [
            kept(one, exact, histories, share)
            for one, share in ((model, 1), (indexed, 1), (indexed, 0.1))
        ]
        print(f"| {source} | {model.n_items:,} |", *(f"{one:.1%} |" for one in shares), flush=True)


if __name__ == "__main__":
    main()
