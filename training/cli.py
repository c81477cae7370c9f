"""Command-line options of a training, shared by `deepcf` and `python -m training`."""

import math
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from deepcf.config import Device, ModelName
from deepcf.errors import DeepCFError
from training.hyperparams.options import Options


def _tuning(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Hyper-parameters (none is needed)")


ModelOption = Annotated[ModelName | None, typer.Option(help="The model to train.", metavar="NAME")]
DeviceOption = Annotated[
    Device | None, typer.Option(help="Where to train; auto takes a GPU if there is one.")
]
Seed = Annotated[
    int, typer.Option(min=0, max=2**31 - 1, help="The same seed and events give the same model.")
]
MaxMinutes = Annotated[
    float | None, typer.Option(min=0, help="Give the best model that fits this time.")
]
Config = Annotated[Path | None, _tuning("A TOML file of these options; flags override it.")]
Factors = Annotated[int | None, _tuning("Predictive factors, from which the other sizes follow.")]
GmfSize = Annotated[int | None, _tuning("Size of the GMF embeddings.")]
MlpSize = Annotated[int | None, _tuning("Size of the MLP embeddings.")]
Layers = Annotated[str | None, _tuning("Hidden layers, as in 64,32,16.")]
Dropout = Annotated[float | None, _tuning("Dropout rate.")]
TrainNegatives = Annotated[int | None, _tuning("Negatives for each positive in training.")]
BatchSize = Annotated[int | None, _tuning("Samples in a batch.")]
LearningRate = Annotated[float | None, _tuning("Learning rate.")]
WeightDecay = Annotated[float | None, _tuning("Weight decay, or L2 regularisation.")]
Epochs = Annotated[int | None, _tuning("The most epochs; validation may stop sooner.")]
Pretrain = Annotated[
    bool | None, _tuning("Train the two branches apart first.", "--pretrain/--no-pretrain")
]


def options_from(arguments: dict[str, Any]) -> Options:
    """Picks the hyper-parameters out of a command's arguments."""
    flags = {name: arguments.get(name) for name in Options.model_fields}
    if flags["layers"] is not None:
        flags["layers"] = flags["layers"].replace("-", ",").split(",")
    return Options.read(arguments["config"] and Path(arguments["config"]), flags)


def deadline_in(minutes: float | None) -> float:
    """On the monotonic clock."""
    return math.inf if minutes is None else time.monotonic() + 60 * minutes


def escape_control(text: str) -> str:
    """An id or a title may hold control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def run_command(command: Callable[[], object]) -> None:
    """A failure becomes one sentence."""
    try:
        command()
    except DeepCFError as error:
        sys.exit(escape_control(str(error)))
    except OSError as error:
        where = escape_control(f" {error.filename}") if error.filename else " a file"
        sys.exit(
            f"Cannot use{where}: {error.strerror or error}; "
            "check the path, its permissions and free space."
        )
