"""The categories, or one attribute, of every item: as arrays, for filtering."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from app.schemas.records import Scalar
from deepcf.arrays import Ints, ranges

FEW_VALUES = 8
CODES_PER_STEP = 50_000  # of a search that ends once it has found every value


class AttributeIndex(NamedTuple):
    """One row for each item and value, sorted by item."""

    keys: Ints
    codes: Ints  # equal for equal values
    numbers: np.ndarray  # NaN for a value that is not a number

    @classmethod
    def of(cls, keys: Sequence[int], values: Sequence[Scalar]) -> Self:
        terms = [str(value).lower() if type(value) is bool else value for value in values]
        # Text is known by its hash, so that long or unique values take no room.
        is_text = np.array([type(term) is str for term in terms], dtype=bool)
        number_of = {term: _number(term) for term in set(terms)}
        numbers = np.fromiter(map(number_of.__getitem__, terms), np.float64, len(terms)) + 0.0
        hashes = np.fromiter(map(hash, terms), np.int64, len(terms))
        codes = np.where(is_text, hashes, numbers.view(np.int64))
        return cls(np.array(keys, dtype=np.int32), codes, numbers)

    @classmethod
    def join(cls, parts: Sequence[AttributeIndex]) -> Self:
        columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
        if (columns[0][1:] < columns[0][:-1]).any():
            order = np.argsort(columns[0], kind="stable")
            columns = [column[order] for column in columns]
        return cls(*columns)

    def having(self, values: Iterable[str]) -> Ints:
        return self.coded(_coded(list(values)).codes.tolist())

    def held(self, values: Iterable[str]) -> set[str]:
        """Those of the values that some item has."""
        asked = _coded(listed := list(values))
        found = np.zeros(len(asked.codes), dtype=bool)
        for start in range(0, len(self.codes), CODES_PER_STEP):
            some = self.codes[start : start + CODES_PER_STEP]
            found[~found] = np.isin(asked.codes[~found], some[np.isin(some, asked.codes[~found])])
            if len(set(asked.keys[found].tolist())) == len(listed):
                break
        return {listed[at] for at in asked.keys[found]}

    def coded(self, codes: Sequence[int]) -> Ints:
        if len(codes) > FEW_VALUES:
            ordered = np.sort(codes)
            nearest = ordered.take(ordered.searchsorted(self.codes), mode="clip")
            return self.keys.compress(nearest == self.codes)
        return np.concatenate([self.keys[:0], *(self.keys[self.codes == code] for code in codes)])

    def codes_of(self, keys: Ints) -> list[set[int]]:
        starts, ends = (bounds.tolist() for bounds in self._spans(keys))
        return [
            set(self.codes[start:end].tolist()) for start, end in zip(starts, ends, strict=True)
        ]

    def has_any(self, keys: Ints) -> bool:
        """Of these sorted 32-bit keys."""
        fewer, more = sorted((keys, self.keys), key=len)
        return bool(len(fewer)) and bool(
            (more.take(more.searchsorted(fewer), mode="clip") == fewer).any()
        )

    def replaced(self, keys: Ints, new: AttributeIndex) -> AttributeIndex:
        """With `new` in place of the rows of these sorted keys. It may change this one."""
        old = self._places(keys)
        if np.array_equal(self.keys[old], new.keys):
            self.codes[old], self.numbers[old] = new.codes, new.numbers
            return self
        kept = [np.delete(column, old) for column in self] if len(old) else self
        at = np.searchsorted(kept[0], new.keys)
        return AttributeIndex(
            *(np.insert(column, at, more) for column, more in zip(kept, new, strict=True))
        )

    def _places(self, keys: Ints) -> Ints:
        starts, ends = self._spans(keys)
        return ranges(starts, ends - starts)

    def _spans(self, keys: Ints) -> tuple[Ints, Ints]:
        keys = keys.astype(np.int32)  # or searching would convert every one of our own
        return self.keys.searchsorted(keys), self.keys.searchsorted(keys, "right")


EMPTY_INDEX = AttributeIndex.of([], [])


def _coded(values: Sequence[str]) -> AttributeIndex:
    """By their places. A query's text stands for itself, and for the number that it spells."""
    numbers = {at: one for at, text in enumerate(values) if not np.isnan(one := _number(text))}
    return AttributeIndex.of([*range(len(values)), *numbers], [*values, *numbers.values()])


def _number(value: Scalar) -> float:
    try:
        return float(value)
    except ValueError:
        return np.nan
