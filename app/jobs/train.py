"""From the database to an active model."""

import math
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from app.registry import gate
from app.registry.checkpoints import Checkpoints
from app.registry.register import Registration, register
from app.settings import Settings
from app.store import jobs
from app.store.engine.database import Database, State
from app.store.snapshot import read_snapshot, rewrites_of
from deepcf.config import Device, ModelName
from deepcf.errors import DeepCFError
from deepcf.files import locked
from training.data.snapshot import Snapshot
from training.engine.context import RunContext, choose_device
from training.engine.progress import Progress, Reporter
from training.engine.resume import ResumeKey, resumable, saved_settings
from training.hyperparams.options import Options
from training.pipeline import train

# An interrupted training goes on with its own snapshot, unless more than this share came since.
STALE_FRACTION = 0.02


@dataclass(frozen=True)
class TrainRequest:
    model: ModelName
    device: Device
    options: Options
    seed: int = 0
    deadline: float = math.inf  # on the monotonic clock
    force: bool = False
    from_scratch: bool = False
    lease: jobs.Lease | None = None  # where a worker trains for a job


def train_and_register(
    database: Database, settings: Settings, request: TrainRequest, report: Reporter
) -> Registration:
    device, work = choose_device(request.device), settings.home / "unfinished-training"
    Checkpoints(settings).check_writable()  # better found before the training than after
    settings.home.mkdir(parents=True, exist_ok=True)
    report(Progress("waiting for another training"))
    with locked(settings.home / "training.lock"):
        run = RunContext(request.seed, device, request.deadline, work, report)
        report(Progress("reading events"))
        snapshot, resumed = _snapshot(database, settings, request, work)
        baseline = gate.GateBaseline()
        if not request.force:
            baseline = gate.load_baseline(database, settings, snapshot)
        settings_before = saved_settings(work)
        try:
            checkpoint = train(
                snapshot,
                request.model,
                request.options,
                run,
                baseline.active,
                from_scratch=request.from_scratch,
            )
        except DeepCFError, RuntimeError:
            shutil.rmtree(work)  # going on from there would fail the same way
            raise
        report(Progress("saving"))
        outcome = register(
            database,
            settings,
            checkpoint,
            force=request.force,
            damaged=baseline.damaged,
            lease=request.lease,
        )
        resumed &= settings_before in (None, saved_settings(work))
        shutil.rmtree(work)
    return replace(outcome, resumed=resumed)


def _snapshot(
    database: Database, settings: Settings, request: TrainRequest, work: Path
) -> tuple[Snapshot, bool]:
    def resumes(snapshot: Snapshot, state: State) -> bool:
        events = f"{snapshot.digest} {rewrites_of(state, settings.roles)}"
        return resumable(
            work,
            ResumeKey(
                model=request.model, options=request.options, seed=request.seed, events=events
            ),
        )

    saved = work / "snapshot.safetensors"
    with database.read() as transaction:
        state = transaction.state
        with suppress(DeepCFError):
            snapshot = Snapshot.load(saved)
            since = state.last_interaction - snapshot.origin.last_interaction
            recent = (
                snapshot.origin.database == state.database_id
                and since <= STALE_FRACTION * len(snapshot.events)
            )
            if recent and resumes(snapshot, state):
                return snapshot, True
        snapshot = read_snapshot(transaction, settings.roles)
    resumed = resumes(snapshot, state)
    snapshot.save(saved)
    return Snapshot.load(saved), resumed
