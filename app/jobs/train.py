"""From the database to an active model."""

import math
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from app.checkpoints import Checkpoints, new_version
from app.errors import ConflictError
from app.fields import now
from app.jobs import gate
from app.jobs.schedule import held_back
from app.jobs.versions import prune
from app.settings import Settings
from app.store import jobs, models
from app.store.columns import read_snapshot
from app.store.database import Database, State
from deepcf.checkpoint import Checkpoint
from deepcf.config import Device, ModelName
from deepcf.errors import CheckpointError, DeepCFError
from deepcf.files import locked
from training.options import Options
from training.pipeline import train
from training.progress import Progress, Reporter
from training.resume import Plan, resumable, saved_settings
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
    claim: jobs.Claim | None = None  # where a worker trains for a job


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
    Checkpoints(settings).check_writable()  # better found before the training than after
    settings.home.mkdir(parents=True, exist_ok=True)
    report(Progress("waiting for another training"))
    with locked(settings.home / "training.lock"):
        run = Run(request.seed, device, request.deadline, work, report)
        report(Progress("reading events"))
        snapshot, resumed = _snapshot(database, settings, request, work)
        match = gate.Match()
        if not request.force:
            match = gate.match(database, settings, snapshot)
        settings_before = saved_settings(work)
        try:
            checkpoint = train(snapshot, request.model, request.options, run, match.rival)
        except (DeepCFError, RuntimeError):
            shutil.rmtree(work)  # going on from there would fail the same way
            raise
        report(Progress("saving"))
        outcome = register(
            database,
            settings,
            checkpoint,
            force=request.force,
            damaged=match.damaged,
            claim=request.claim,
        )
        shutil.rmtree(work)
    resumed &= settings_before in (None, checkpoint.model.config.model_dump_json())
    return replace(outcome, resumed=resumed)


def register(
    database: Database,
    settings: Settings,
    checkpoint: Checkpoint,
    *,
    force: bool,
    damaged: str | None = None,
    claim: jobs.Claim | None = None,
) -> Outcome:
    """Saves a checkpoint, and activates it unless it fails the gate.

    It is held against the model that is active at that instant, unless that version is `damaged`.
    The job of a `claim` ends in the same transaction, so a job that was cancelled or taken over
    meanwhile registers nothing.
    """
    with database.read() as transaction:
        if checkpoint.origin.database != transaction.state.database_id:
            raise CheckpointError(
                "That checkpoint is from another database; train on a snapshot of this one."
            )
    scores, events = (
        Evaluation.model_validate(checkpoint.scores),
        checkpoint.origin.last_interaction,
    )
    checkpoints, version = Checkpoints(settings), new_version()
    checkpoints.save(version, checkpoint)
    try:
        with database.write() as transaction:
            active = None if force else models.active_version(transaction)
            compared = active and active.version != damaged
            scores.against_active = (
                gate.against_active(scores, checkpoint.name, active)
                if active and compared
                else None
            )
            activated = force or gate.passes(scores, checkpoint.name)
            verdict = gate.verdict(scores, checkpoint.name)
            if active and not compared:
                verdict = f"{verdict} {gate.DAMAGED}"
            if claim and claim.order.scheduled and held_back(transaction, settings, events):
                activated, verdict = False, f"{verdict} {gate.ROLLED_BACK}"
            refusal = None if activated else verdict
            models.add_version(
                transaction,
                models.ModelVersion(
                    version,
                    checkpoint.name,
                    now(),
                    events,
                    scores.model_dump(mode="json"),
                    refusal,
                    forced=force,
                ),
            )
            if activated:
                models.activate(transaction, version)
                message = f"{verdict} Activated {version}."
            else:
                message = (
                    f"{verdict} Not activated; `deepcf models activate {version}` overrides that."
                )
            status: jobs.Status = "activated" if activated else "refused"
            if claim and not jobs.finish(transaction, claim, status, message, version):
                raise ConflictError(
                    "The job was cancelled or taken over, so its model was dropped."
                )
    except ConflictError:
        checkpoints.remove(version)
        raise
    prune(database, settings)
    return Outcome(version, checkpoint.name, activated, message, scores)


def _snapshot(
    database: Database, settings: Settings, request: Request, work: Path
) -> tuple[Snapshot, bool]:
    def resumes(snapshot: Snapshot, state: State) -> bool:
        roles = state.roles_changed, sorted(settings.roles.items())
        events = f"{snapshot.digest} {state.removals} {roles}"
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
            if recent and resumes(snapshot, state):
                return snapshot, True
        snapshot = read_snapshot(transaction, settings.roles)
    resumed = resumes(snapshot, state)
    snapshot.save(saved)
    return snapshot, resumed
