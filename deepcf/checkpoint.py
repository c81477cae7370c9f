"""A trained model on disk: a folder with its weights and one JSON file. No pickle."""

import hashlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, JsonValue
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from deepcf.config import ModelName
from deepcf.errors import CheckpointError
from deepcf.files import atomically
from deepcf.models import KINDS
from deepcf.models.base import Model
from deepcf.origin import Origin

FORMAT = 1
WEIGHTS, MANIFEST = "model.safetensors", "checkpoint.json"
DERIVED = "derived."


class _Manifest(BaseModel):
    format: int
    name: ModelName
    settings: dict[str, JsonValue]
    origin: Origin
    scores: dict[str, JsonValue]
    n_users: int
    item_ids: list[str]


@dataclass(frozen=True)
class Checkpoint:
    name: ModelName
    model: Model[Any]
    item_ids: list[str]  # by the model's item index
    origin: Origin
    scores: dict[str, JsonValue]

    def save(self, folder: Path) -> None:
        weights = self.model.state_dict()
        if not all(value.isfinite().all() for value in weights.values()):
            raise CheckpointError("The model's weights are not finite, so it was not saved.")
        weights |= {DERIVED + name: value for name, value in self.model.derive().items()}
        manifest = _Manifest(
            format=FORMAT,
            name=self.name,
            settings=self.model.config.model_dump(mode="json"),
            origin=self.origin,
            scores=self.scores,
            n_users=self.model.n_users,
            item_ids=self.item_ids,
        ).model_dump(mode="json")
        with atomically(folder) as scratch:
            scratch.mkdir()
            save_file(
                {name: value.contiguous() for name, value in weights.items()}, scratch / WEIGHTS
            )
            checksum = _checksum(scratch, manifest)
            (scratch / MANIFEST).write_text(json.dumps({"checksum": checksum} | manifest))
            shutil.copymode(scratch / MANIFEST, scratch / WEIGHTS)  # safetensors ignores the umask

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The weights stay mapped from their file, so processes share them."""
        try:
            stored = json.loads((folder / MANIFEST).read_bytes())
            if stored["format"] > FORMAT:
                raise CheckpointError(
                    f"The checkpoint {folder.name} has format {stored['format']}, and this "
                    f"release reads up to {FORMAT}; upgrade DeepCF."
                )
            if stored.pop("checksum") != _checksum(folder, stored):
                raise ValueError("its checksum does not match")
            manifest = _Manifest.model_validate(stored)
            kind = KINDS[manifest.name]
            config = kind.config.model_validate(manifest.settings)
            # Built for one item and one user, and then given the stored tensors as they are.
            model = kind.build(config, 1, 1).requires_grad_(False)
            model.n_items, model.n_users = len(manifest.item_ids), manifest.n_users
            weights = load_file(folder / WEIGHTS)
            names = [name for name in weights if name.startswith(DERIVED)]
            derived = {name.removeprefix(DERIVED): weights.pop(name) for name in names}
            for name, tensor in model.state_dict(keep_vars=True).items():
                tensor.data = weights[name]
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise CheckpointError(
                f"The checkpoint {folder.name} is missing or damaged ({error}); "
                "restore it, or run `deepcf train`."
            ) from error
        if derived:
            model.adopt(derived)
        else:
            model.prepare()
        return cls(manifest.name, model, manifest.item_ids, manifest.origin, manifest.scores)


def _checksum(folder: Path, manifest: dict[str, Any]) -> str:
    with (folder / WEIGHTS).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(json.dumps(manifest, sort_keys=True).encode())
    return f"sha256:{digest.hexdigest()}"
