"""Saves a trained model as a version, and activates it unless it fails the gate."""

from dataclasses import dataclass

from app.errors import ConflictError
from app.registry import gate
from app.registry.checkpoints import Checkpoints, new_version
from app.registry.versions import ROLLED_BACK, paused_by_rollback, prune
from app.schemas.fields import now
from app.settings import Settings
from app.store import jobs, models
from app.store.engine.database import Database
from deepcf.checkpoint import Checkpoint
from deepcf.errors import CheckpointError
from training.evaluation.results import Evaluation


@dataclass(frozen=True)
class Registration:
    version: str
    model: str
    activated: bool
    message: str
    scores: Evaluation
    resumed: bool = False


def register(
    database: Database,
    settings: Settings,
    checkpoint: Checkpoint,
    *,
    force: bool,
    damaged: str | None = None,
    lease: jobs.Lease | None = None,
) -> Registration:
    """Saves a checkpoint, and activates it unless it fails the gate.

    It is held against the model that is active at that instant, unless that version is `damaged`.
    The job of a `lease` ends in the same transaction, so a job that was cancelled or taken over
    meanwhile registers nothing.
    """
    with database.read() as transaction:
        if checkpoint.origin.database != transaction.state.database_id:
            raise CheckpointError(
                "That checkpoint is from another database; train on a snapshot of this one."
            )
    scores = Evaluation.model_validate(checkpoint.scores)
    events = checkpoint.origin.last_interaction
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
            refusal = None if force else scores.failure(checkpoint.name)
            verdict = gate.verdict(scores, checkpoint.name)
            if active and not compared:
                verdict = f"{verdict} {gate.DAMAGED}"
            if lease and lease.spec.scheduled and paused_by_rollback(transaction, settings, events):
                refusal = refusal or ROLLED_BACK
            activated = refusal is None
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
            if refusal is None:
                models.activate(transaction, version)
                message = f"{verdict} Activated {version}."
            else:
                message = (
                    f"Not activated. {refusal} `deepcf models activate {version}` overrides that."
                )
            status: jobs.Status = "activated" if activated else "refused"
            if lease and not jobs.finish(transaction, lease, status, message, version):
                raise ConflictError(
                    "The job was cancelled or taken over, so its model was dropped."
                )
    except ConflictError:
        checkpoints.remove(version)
        raise
    prune(database, settings)
    return Registration(version, checkpoint.name, activated, message, scores)
