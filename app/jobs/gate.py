"""A new model goes live unless it is worse, beyond noise, than best-sellers or the active one."""

from dataclasses import dataclass

import numpy as np

from app.checkpoints import Checkpoints
from app.roles import Roles
from app.settings import Settings
from app.store.columns import events_after
from app.store.database import Database
from app.store.models import active_version
from deepcf.errors import CheckpointError
from training.duel import Rival
from training.scores import Evaluation
from training.snapshot import Snapshot

ROLLED_BACK = "The active model was chosen by a rollback, and too few events have come since."


@dataclass(frozen=True)
class Match:
    rival: Rival | None = None
    alone: str | None = None  # why the active model is not the rival


def match(database: Database, settings: Settings, model: str, snapshot: Snapshot) -> Match:
    with database.read() as transaction:
        active = active_version(transaction)
        if active is None:
            return Match()
        if active.name != model:
            return Match(alone=f"the active model is of another kind, {active.name}")
        later = events_after(transaction, Roles(settings.roles), active.last_interaction)
    try:
        checkpoint = Checkpoints(settings).load(active.version)
    except CheckpointError:
        return Match(alone="the active model's checkpoint does not load")
    numbers = {item_id: number for number, item_id in enumerate(snapshot.item_ids)}
    keys = np.array([numbers.get(item_id, -1) for item_id in checkpoint.item_ids])
    return Match(Rival(active.version, checkpoint.model, keys, later))


def passes(scores: Evaluation, model: str) -> bool:
    lead, duel = scores.lead(model), scores.against_active
    return (lead is None or lead.high >= 0) and not (duel and duel.lost)


def verdict(scores: Evaluation, model: str, alone: str | None) -> str:
    sentences = [scores.verdict(model)]
    if scores.against_active:
        sentences.append(scores.against_active.verdict(scores.k))
    elif alone:
        sentences.append(f"It was compared with best-sellers alone, because {alone}.")
    return " ".join(sentences)
