"""Where an installation keeps its checkpoints, by version."""

import shutil

from app.settings import Settings
from deepcf.checkpoint import Checkpoint


class Checkpoints:
    def __init__(self, settings: Settings) -> None:
        self._folder = settings.checkpoints

    def save(self, version: str, checkpoint: Checkpoint) -> None:
        checkpoint.save(self._folder / version)

    def load(self, version: str) -> Checkpoint:
        return Checkpoint.load(self._folder / version)

    def remove(self, version: str) -> None:
        shutil.rmtree(self._folder / version, ignore_errors=True)
