"""The loop's state after each epoch, so that an interrupted training can go on from there."""

import shutil
from collections import defaultdict
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel, TypeAdapter
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from deepcf.checkpoint import FORMAT
from deepcf.config import ModelConfig, ModelName
from deepcf.files import atomically
from training.engine import distributed
from training.engine.context import RunContext
from training.engine.progress import Epoch
from training.hyperparams.options import Options

CURVE = TypeAdapter(list[Epoch])
SETTINGS = "settings.json"


class ResumeKey(BaseModel):
    """Everything that must be the same for a saved state to be of use."""

    model: ModelName
    options: Options
    seed: int
    events: str  # the snapshot's digest
    format: int = FORMAT
    release: str = version("deepcf")  # which may lay its state out differently


def resumable(folder: Path, key: ResumeKey) -> bool:
    """Whether the folder holds an unfinished run of this plan. If not, it is readied for one."""
    stored, wanted = folder / "plan.json", key.model_dump_json()
    if stored.exists() and stored.read_text() == wanted:
        return True
    shutil.rmtree(folder, ignore_errors=True)
    with atomically(stored) as scratch:
        scratch.write_text(wanted)
    return False


def saved_settings(folder: Path) -> str | None:
    return path.read_text() if (path := folder / SETTINGS).exists() else None


def start_or_continue(run: RunContext, config: ModelConfig) -> None:
    """Drops states saved under other settings, which also follow from the time that is allowed."""
    folder, wanted = run.resume_folder, config.model_dump_json()
    if folder is not None and distributed.rank() == 0 and saved_settings(folder) != wanted:
        for path in _states(folder):
            path.unlink()
        with atomically(folder / SETTINGS) as scratch:
            scratch.write_text(wanted)


def _states(folder: Path, stage: str = "*") -> list[Path]:
    """In the order of their stages."""
    return sorted(folder.glob(f"[0-9]-{stage}.safetensors"))


@dataclass(frozen=True)
class LoopState:
    curve: list[Epoch]
    weights: dict[str, Tensor]
    average: dict[str, Tensor]
    best: dict[str, Tensor]
    moments: dict[int, dict[str, Tensor]]  # the optimiser's, by parameter


def save_state(run: RunContext, stage: str, state: LoopState) -> None:
    if run.resume_folder is None or distributed.rank() > 0:
        return
    groups = {"weights": state.weights, "average": state.average, "best": state.best}
    groups |= {str(index): moments for index, moments in state.moments.items()}
    tensors = {
        f"{group}/{name}": tensor
        for group, members in groups.items()
        for name, tensor in members.items()
    }
    saved = _states(run.resume_folder)
    own = _states(run.resume_folder, stage) or [
        run.resume_folder / f"{len(saved)}-{stage}.safetensors"
    ]
    # A stage that a time limit cut short has gone on, so what was built on it is out of date.
    for later in reversed(saved):
        if later > own[0]:
            later.unlink()
    with atomically(own[0]) as path:
        save_file(tensors, path, {"curve": CURVE.dump_json(state.curve).decode()})


def load_state(run: RunContext, stage: str) -> LoopState | None:
    folder = run.resume_folder
    if folder is None or not distributed.broadcast(bool(_states(folder, stage))):
        return None
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    with safe_open(_states(folder, stage)[0], "pt") as file:
        curve = CURVE.validate_json(file.metadata()["curve"])
        for key in file.keys():  # noqa: SIM118 - not a dict
            group, name = key.split("/")
            groups[group][name] = file.get_tensor(key).clone()
    weights, average, best = (groups.pop(group, {}) for group in ("weights", "average", "best"))
    return LoopState(curve, weights, average, best, {int(key): groups[key] for key in groups})
