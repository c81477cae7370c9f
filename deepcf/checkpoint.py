"""A trained model on disk: a folder with its weights and one JSON file. No pickle."""

import hashlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import BaseModel, Field, JsonValue, PositiveInt
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from deepcf.config import ModelConfig, ModelName
from deepcf.conversion import convert
from deepcf.data.provenance import Lineage, Provenance
from deepcf.errors import CheckpointError
from deepcf.files import atomically
from deepcf.models import MODELS, ModelSpec
from deepcf.models.base import Model, check_indices, check_like
from deepcf.models.layers.item_neighbours import ItemNeighbours

FORMAT = 3
WEIGHTS, MANIFEST = "model.safetensors", "checkpoint.json"
DERIVED = "derived."


class _Manifest(BaseModel):
    format: int
    name: ModelName
    settings: dict[str, JsonValue]
    origin: Provenance
    scores: dict[str, JsonValue]
    n_users: PositiveInt
    item_ids: list[str] = Field(min_length=1)
    features: tuple[str, ...] | None = None  # 0.1.0 did not record them
    lineage: Lineage | None = None


@dataclass(frozen=True)
class Checkpoint:
    name: ModelName
    model: Model[Any]
    item_ids: list[str]  # by the model's item index
    origin: Provenance
    scores: dict[str, JsonValue]
    lineage: Lineage | None = None  # None if a retraining may not start from it

    def save(self, folder: Path) -> None:
        weights = self.model.state_dict()
        if not all(value.isfinite().all() for value in weights.values()):
            raise CheckpointError("The model's weights are not finite, so it was not saved.")
        weights |= {
            DERIVED + name: value for name, value in self.model.export_serving_state().items()
        }
        manifest = _Manifest(
            format=FORMAT,
            name=self.name,
            settings=self.model.config.model_dump(mode="json"),
            origin=self.origin,
            scores=self.scores,
            n_users=self.model.n_users,
            item_ids=self.item_ids,
            features=self.model.feature_names,
            lineage=self.lineage,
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
            spec = MODELS[manifest.name]
            config = spec.config.model_validate(manifest.settings)
            weights = load_file(folder / WEIGHTS)
            names = [name for name in weights if name.startswith(DERIVED)]
            derived = {name.removeprefix(DERIVED): weights.pop(name) for name in names}
            n_items = len(manifest.item_ids)
            if converted := manifest.format < FORMAT:
                convert(manifest.format, config, n_items, weights, derived)
            model = _with_weights(spec, config, n_items, manifest.n_users, weights)
            if not converted and manifest.features != model.feature_names:
                raise ValueError("it was trained on other features than this release has")
            if derived:
                model.load_serving_state(derived)
            else:
                model.prepare()
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise CheckpointError(
                f"The checkpoint {folder.name} is missing or damaged ({error}); "
                "restore it, or run `deepcf train`."
            ) from error
        return cls(
            manifest.name,
            model,
            manifest.item_ids,
            manifest.origin,
            manifest.scores,
            None if converted else manifest.lineage,
        )


def _with_weights(
    spec: ModelSpec, config: ModelConfig, n_items: int, n_users: int, weights: dict[str, Tensor]
) -> Model[Any]:
    """Built for one item and one user, and then given the stored tensors as they are."""
    model = spec.build(config, 1, 1).requires_grad_(False)
    # In a model of two items and three users, a size that differs is the number of those.
    other, sizes = spec.build(config, 2, 3).state_dict(), {(1, 2): n_items, (1, 3): n_users}
    model.n_items, model.n_users = n_items, n_users
    for name, tensor in model.state_dict(keep_vars=True).items():
        shape = [
            sizes.get(both, both[0]) for both in zip(tensor.shape, other[name].shape, strict=True)
        ]
        check_like(name, weights[name], torch.empty(shape, dtype=tensor.dtype, device="meta"))
        tensor.data = weights[name]
    for name, table in model.named_modules():
        if isinstance(table, ItemNeighbours):
            check_indices(name, table.items, n_items)
    return model


def _checksum(folder: Path, manifest: dict[str, Any]) -> str:
    with (folder / WEIGHTS).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(json.dumps(manifest, sort_keys=True).encode())
    return f"sha256:{digest.hexdigest()}"
