"""A new model goes live unless it is worse, beyond noise, than best-sellers or the active one."""

import math
from dataclasses import dataclass

import numpy as np

from app.registry.checkpoints import Checkpoints
from app.settings import Settings
from app.store.engine.database import Database
from app.store.event_arrays import events_after
from app.store.event_types import read_roles
from app.store.models import ModelVersion, active_version
from deepcf.errors import CheckpointError
from training.data.snapshot import Snapshot
from training.evaluation.challenger import ActiveModel
from training.evaluation.results import ActiveComparison, Evaluation, MeanWithCI, RankingMetrics

DAMAGED = "It was not compared with the active model, whose checkpoint does not load."
# Once the events differ by more than this share, so do two trainings' validation events.
SIMILAR_DATA = 0.1


@dataclass(frozen=True)
class GateBaseline:
    active: ActiveModel | None = None
    damaged: str | None = None  # the active version, if its checkpoint does not load


def load_baseline(database: Database, settings: Settings, snapshot: Snapshot) -> GateBaseline:
    with database.read() as transaction:
        active = active_version(transaction)
        if active is None:
            return GateBaseline()
        roles = read_roles(transaction, settings.roles)
        later = events_after(transaction, roles, active.last_interaction)
    try:
        checkpoint = Checkpoints(settings).load(active.version)
    except CheckpointError:
        return GateBaseline(damaged=active.version)
    numbers = {item_id: number for number, item_id in enumerate(snapshot.item_ids)}
    keys = np.array([numbers.get(item_id, -1) for item_id in checkpoint.item_ids])
    return GateBaseline(ActiveModel(active.version, checkpoint, keys, later))


def against_active(scores: Evaluation, model: str, active: ModelVersion) -> ActiveComparison:
    """The comparison made in training, if that was with this model, or one of stored scores."""
    paired, stored = scores.against_active, Evaluation.model_validate(active.scores)
    lead = paired.lead if paired and paired.version == active.version else None
    growth = abs(scores.train_events - stored.train_events) / stored.train_events
    similar = growth <= SIMILAR_DATA and scores.split == stored.split
    unpaired = _by_validation(
        scores.primary_metrics(model), stored.primary_metrics(active.name), active
    )
    if paired and lead:
        # A few new users can hide a wide gap between two kinds of model.
        surer = unpaired.lead is not None and unpaired.lead.margin < lead.margin
        return unpaired if surer and similar and model != active.name else paired
    # A score moves with the data, and that must not keep a model from being retrained.
    alike = (scores.split == "replay") == (stored.split == "replay")
    return (
        unpaired
        if similar or (alike and model != active.name)
        else ActiveComparison(version=active.version)
    )


def _by_validation(
    ours: RankingMetrics | None, theirs: RankingMetrics | None, active: ModelVersion
) -> ActiveComparison:
    if ours is None or theirs is None:
        return ActiveComparison(version=active.version)
    ndcg, other = ours.ndcg, theirs.ndcg
    value, margin = ndcg.value - other.value, math.hypot(ndcg.margin, other.margin)
    lead = MeanWithCI(value=value, low=value - margin, high=value + margin)
    return ActiveComparison(
        version=active.version, users=ours.users, ndcg=ndcg.value, lead=lead, by_validation=True
    )


def verdict(scores: Evaluation, model: str) -> str:
    comparison = scores.against_active
    return scores.verdict(model) + (f" {comparison.verdict(scores.k)}" if comparison else "")
