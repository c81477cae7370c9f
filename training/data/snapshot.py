"""All that one training sees of the events and the catalogue, in a file that needs no database."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.numpy import save_file
lazy from safetensors.torch import load_file

from deepcf.arrays import Ints
from deepcf.content.descriptions import Descriptions
from deepcf.content.terms import Terms
from deepcf.data.events import COLUMNS, Events
from deepcf.data.provenance import Provenance
from deepcf.errors import DeepCFError
from deepcf.files import atomically


class _Header(BaseModel):
    origin: Provenance
    item_ids: list[str]


@dataclass(frozen=True)
class Snapshot:
    events: Events  # users by internal key, never by id
    item_ids: list[str]  # by the events' item numbers
    origin: Provenance
    catalogued: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # the shop's items
    descriptions: Descriptions = field(default_factory=Descriptions)

    @property
    def digest(self) -> str:
        digest = hashlib.sha256("\0".join(self.item_ids).encode())
        for column in self._columns().values():
            digest.update(column.data)
        return digest.hexdigest()

    def save(self, path: Path) -> None:
        header = _Header(origin=self.origin, item_ids=self.item_ids).model_dump_json()
        columns = self._columns()
        columns["header"] = np.frombuffer(header.encode(), dtype=np.uint8)
        with atomically(path) as scratch:
            save_file(columns, scratch)

    @classmethod
    def load(cls, path: Path) -> Self:
        """It stays mapped from its file, so it gives way when a training needs the memory."""
        try:
            columns = {name: one.numpy() for name, one in load_file(path).items()}
            header = _Header.model_validate_json(columns["header"].tobytes())
            events, catalogued = Events(*map(columns.__getitem__, COLUMNS)), columns["catalogued"]
            terms = Terms(columns["term_offsets"], columns["terms"])
            descriptions = Descriptions(terms, columns["groups"])
        except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
            raise DeepCFError(
                f"{path} is not a readable snapshot ({error}); write one with `deepcf snapshot`."
            ) from error
        return cls(events, header.item_ids, header.origin, catalogued, descriptions)

    def _columns(self) -> dict[str, np.ndarray]:
        columns = {name: getattr(self.events, name) for name in COLUMNS}
        (offsets, terms), groups = self.descriptions.terms, self.descriptions.groups
        described = {"term_offsets": offsets, "terms": terms, "groups": groups}
        return columns | {"catalogued": self.catalogued} | described
