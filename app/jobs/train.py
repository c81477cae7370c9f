"""From the database to an active model."""

import math
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from app.errors import NotFoundError
from app.fields import now
from app.roles import Roles
from app.settings import Settings
from app.store import models
from app.store.columns import read_snapshot
from app.store.database import Database
from deepcf.checkpoint import Checkpoint
from deepcf.config import Device, ModelName
from deepcf.errors import CheckpointError, DeepCFError
from deepcf.files import locked
from training.options import Options
from training.pipeline import train
from training.progress import Progress, Reporter
from training.resume import Plan, resumable
from training.run import Run, choose_device
from training.scores import Evaluation
from training.snapshot import Snapshot

# An interrupted training goes on with its own snapshot, unless more than this share came since.
STALE_SHARE = 0.02


@dataclass(frozen=True)
class Request:
    model: ModelName
    device: Device
    options: Options
    seed: int = 0
    deadline: float = math.inf  # on the monotonic clock
    force: bool = False


@dataclass(frozen=True)
class Outcome:
    version: str
    model: str
    activated: bool
    message: str
    scores: Evaluation
    resumed: bool = False


def train_and_register(
    database: Database, settings: Settings, request: Request, report: Reporter
) -> Outcome:
    device, work = choose_device(request.device), settings.home / "unfinished-training"
    settings.home.mkdir(parents=True, exist_ok=True)
    report(Progress("waiting for another training"))
    with locked(settings.home / "training.lock"):
        run = Run(request.seed, device, request.deadline, work, report)
        report(Progress("reading events"))
        snapshot, resumed = _snapshot(database, settings, request, work)
        try:
            checkpoint = train(snapshot, request.model, request.options, run)
        except DeepCFError:
            shutil.rmtree(work)  # going on from there would fail the same way
            raise
        outcome = register(database, settings, checkpoint, force=request.force, resumed=resumed)
        shutil.rmtree(work)
    return outcome


def register(
    database: Database,
    settings: Settings,
    checkpoint: Checkpoint,
    *,
    force: bool,
    resumed: bool = False,
) -> Outcome:
    """Saves a checkpoint, and activates it unless it is worse than best-sellers beyond noise."""
    with database.read() as transaction:
        if checkpoint.origin.database != transaction.state.database_id:
            raise CheckpointError(
                "That checkpoint is from another database; train on a snapshot of this one."
            )
    scores = Evaluation.model_validate(checkpoint.scores)
    lead, verdict = scores.lead(checkpoint.name), scores.verdict(checkpoint.name)
    activated = force or lead is None or lead.high >= 0
    version = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    checkpoint.save(settings.checkpoints / version)
    record = models.ModelVersion(
        version,
        checkpoint.name,
        now(),
        checkpoint.origin.last_interaction,
        checkpoint.scores,
        refusal=None if activated else verdict,
    )
    with database.write() as transaction:
        models.add_version(transaction, record)
        if activated:
            models.activate(transaction, version)
        forgotten = models.prune_versions(transaction, settings.keep_checkpoints)
    for old in forgotten:
        shutil.rmtree(settings.checkpoints / old, ignore_errors=True)
    ending = (
        f"Activated {version}."
        if activated
        else f"Not activated; `deepcf models activate {version}` overrides that."
    )
    return Outcome(version, checkpoint.name, activated, f"{verdict} {ending}", scores, resumed)


def activate(database: Database, settings: Settings, version: str | None) -> str:
    """Activates a version that loads or, given none, rolls back to the one before."""
    rolling_back = version is None
    with database.read() as transaction:
        active = transaction.state.active_model
        version = version or (active and models.get_version(transaction, active).previous)
        if not version:
            raise NotFoundError("No model was active before this one; see `deepcf models list`.")
        models.get_version(transaction, version)
    Checkpoint.load(settings.checkpoints / version)
    with database.write() as transaction:
        models.activate(transaction, version, rolling_back=rolling_back)
    return version


def _snapshot(
    database: Database, settings: Settings, request: Request, work: Path
) -> tuple[Snapshot, bool]:
    def resumes(snapshot: Snapshot, removals: int) -> bool:
        events = f"{snapshot.digest} {removals} {sorted(settings.roles.items())}"
        return resumable(
            work,
            Plan(model=request.model, options=request.options, seed=request.seed, events=events),
        )

    saved = work / "snapshot.safetensors"
    with database.read() as transaction:
        state = transaction.state
        with suppress(DeepCFError):
            snapshot = Snapshot.load(saved)
            since = state.last_interaction - snapshot.origin.last_interaction
            recent = snapshot.origin.database == state.database_id and since <= STALE_SHARE * len(
                snapshot.events
            )
            if recent and resumes(snapshot, state.removals):
                return snapshot, True
        snapshot = read_snapshot(transaction, Roles(settings.roles))
    resumed = resumes(snapshot, state.removals)
    snapshot.save(saved)
    return snapshot, resumed
