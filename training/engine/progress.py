"""What a training reports as it goes, and the progress bar that shows it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pydantic import BaseModel
from rich import progress
from rich.console import Console

SECONDS_BETWEEN_LINES = 10.0


class Epoch(BaseModel):
    stage: str
    loss: float
    score: float | None  # on validation data
    seconds: float


@dataclass(frozen=True)
class Progress:
    stage: str
    share: float = 0.0  # of the stage's greatest length: validation may end it sooner
    loss: float | None = None  # given at the end of an epoch
    score: float | None = None


type Reporter = Callable[[Progress], None]


def silent(_: Progress) -> None:
    """The reporter that shows nothing."""


@contextmanager
def progress_bar() -> Iterator[Reporter]:
    """Shows progress on standard error: a bar on a terminal, and now and then a line in a log."""
    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[metrics]}"),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
    task = bar.add_task("starting", total=1.0, metrics="")
    stage, printed = "", time.monotonic()

    def report(state: Progress) -> None:
        nonlocal stage, printed
        if state.stage != stage:
            stage = state.stage
            bar.reset(task, description=stage, metrics="")
        bar.update(task, completed=state.share)
        if state.loss is None:
            return
        metrics = f"loss {state.loss:.3f}"
        if state.score is not None:
            metrics += f", score {state.score:.4f}"
        bar.update(task, metrics=metrics)
        if bar.disable and time.monotonic() - printed > SECONDS_BETWEEN_LINES:
            left = bar.tasks[0].time_remaining or 0
            console.print(f"{stage}: {metrics}, at most {left:.0f} s left", highlight=False)
            printed = time.monotonic()

    with bar:
        yield report
