"""The model versions that are kept: showing them, choosing one, and forgetting the old."""

import logging
from dataclasses import dataclass

from app.errors import ConflictError, UnavailableError
from app.schemas.fields import iso_time
from app.settings import Settings
from app.store import models
from app.store.engine.database import Database, Transaction
from deepcf.errors import CheckpointError
from training.evaluation.results import Evaluation
lazy from app.registry.checkpoints import Checkpoints

log = logging.getLogger("deepcf")
ROLLED_BACK = "The active model was chosen by a rollback, and too few events have come since."


@dataclass(frozen=True)
class ModelVersionResponse:
    version: str
    model: str
    created: str
    active: bool
    previous: str | None  # what a rollback from it activates
    refusal: str | None
    verdict: str
    scores: Evaluation


@dataclass(frozen=True)
class Activated:
    version: str
    activated: bool


def describe_versions(transaction: Transaction) -> list[ModelVersionResponse]:
    """Newest first."""
    shown = []
    for one in models.list_versions(transaction):
        scores = Evaluation.model_validate(one.scores)
        active, verdict = one.version == transaction.state.active_model, scores.verdict(one.name)
        created = iso_time(one.created)
        # Earlier releases stored the whole verdict, in which the reason came last.
        refusal = one.refusal and (scores.failure(one.name) or ROLLED_BACK)
        shown.append(
            ModelVersionResponse(
                one.version, one.name, created, active, one.previous, refusal, verdict, scores
            )
        )
    return shown


def activate(database: Database, settings: Settings, version: str | None) -> Activated:
    """Activates a version that loads or, given none, rolls back to the one before."""
    rolling_back = version is None
    with database.read() as transaction:
        active = models.active_version(transaction)
        version = version or (active.previous if active else None)
        if not version:
            raise ConflictError(
                "No version that is still kept was active before this one; see "
                "`deepcf models list`."
            )
        models.get_version(transaction, version)
    check_loads(settings, version)
    with database.write() as transaction:
        if rolling_back and active and transaction.state.active_model != active.version:
            raise ConflictError("The active model changed meanwhile; see `deepcf models list`.")
        models.activate(transaction, version, rolling_back=rolling_back)
    return Activated(version, activated=True)


def check_loads(settings: Settings, version: str) -> None:
    try:
        Checkpoints(settings).check(version)
    except CheckpointError as error:
        raise ConflictError(str(error)) from error
    except OSError as error:
        raise UnavailableError(
            f"The checkpoint could not be copied to be checked ({error}); check the permissions "
            "and the free space of DEEPCF_HOME."
        ) from error


def prune(database: Database, settings: Settings) -> None:
    """Removes old versions, and whatever killed trainings left. What fails is done next time."""
    try:
        with database.write() as transaction:
            forgotten = models.prune_versions(transaction, settings.keep_checkpoints)
            kept = {one.version for one in models.list_versions(transaction)}
        checkpoints = Checkpoints(settings)
        for version in forgotten:
            checkpoints.remove(version)
        checkpoints.remove_orphans(kept, transaction.state.database_id)
    except (UnavailableError, OSError) as error:
        log.warning("Old checkpoints were not pruned: %s", error)


def paused_by_rollback(transaction: Transaction, settings: Settings, last_interaction: int) -> bool:
    """Whether a model of the events up to this one would only undo a rollback."""
    active = models.active_version(transaction)
    if active is None or active.restored is None:
        return False
    return last_interaction - active.restored < settings.retrain_share * active.restored
