"""One worker's copy of the catalogue, arranged for filtering."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from app.records import Item, Scalar
from app.serving.questions import CATEGORY
from deepcf.arrays import Bools, Floats, Ints

MOST_FACETS = 64


@dataclass(frozen=True)
class Facet:
    """Every item and value of the categories, or of one attribute."""

    keys: Ints
    codes: Ints
    numbers: Floats  # NaN for a value that is not a number
    code_of: dict[str | float, int]

    def having(self, values: Iterable[str]) -> Ints:
        """A query's text stands for the text itself, and for the number that it spells."""
        terms = (term for value in values for term in (value, _number(value)))
        return self.keys[np.isin(self.codes, [self.code_of.get(term, -1) for term in terms])]

    def of(self, keys: Ints) -> list[list[int]]:
        starts, ends = np.searchsorted(self.keys, [keys, keys + 1]).tolist()
        return [self.codes[start:end].tolist() for start, end in zip(starts, ends, strict=True)]


class Catalogue:
    """Indexed by item key."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.key_of: dict[str, int] = {}
        self.available: Bools = np.zeros(0, dtype=bool)
        self.described: dict[int, Item] = {}  # only the items that have more than an id
        self._facets: dict[str, Facet] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def update(self, changed: Iterable[Item], size: int) -> bool:
        """Says whether any categories changed."""
        added, recategorised = size - len(self), False
        self.ids += [""] * added
        if added:
            self.available = np.pad(self.available, (0, added))
        for item in changed:
            self.ids[item.key], self.key_of[item.id] = item.id, item.key
            self.available[item.key] = item.available and not item.deleted
            old = self.described.pop(item.key, None)
            if item.title or item.categories or item.attributes:
                self.described[item.key] = item
            if item.categories != (old and old.categories):
                recategorised = True
                self._facets.pop(CATEGORY, None)
            before, after = (old and old.attributes) or {}, item.attributes or {}
            for name in before.keys() | after.keys():
                if before.get(name) != after.get(name):
                    self._facets.pop(name, None)
        return recategorised

    def keys(self, ids: Sequence[str]) -> Ints:
        """-1 for an unknown id."""
        return np.array([self.key_of.get(item_id, -1) for item_id in ids], dtype=np.int64)

    def facet(self, name: str) -> Facet:
        if name not in self._facets:
            if len(self._facets) >= MOST_FACETS:
                self._facets.popitem()
            pairs = [
                (key, term)
                for key in sorted(self.described)
                for term in dict.fromkeys(map(_term, _values(self.described[key], name)))
            ]
            code_of: dict[str | float, int] = {}
            self._facets[name] = Facet(
                np.array([key for key, _ in pairs], dtype=np.int64),
                np.array(
                    [code_of.setdefault(term, len(code_of)) for _, term in pairs], dtype=np.int64
                ),
                np.array([_number(term) for _, term in pairs], dtype=np.float64),
                code_of,
            )
        return self._facets[name]


def _values(item: Item, name: str) -> Sequence[Scalar]:
    value = item.categories or [] if name == CATEGORY else (item.attributes or {}).get(name, [])
    return value if isinstance(value, list) else [value]


def _term(value: Scalar) -> str | float:
    return str(value).lower() if isinstance(value, bool) else value


def _number(value: str | float) -> float:
    try:
        return float(value)
    except ValueError:
        return np.nan
