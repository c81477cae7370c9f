"""Array types, and operations on ragged rows that are stored end to end."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Ints = NDArray[np.signedinteger[Any]]
type Floats = NDArray[np.floating[Any]]
type Bools = NDArray[np.bool_]


def run_starts(*columns: Ints) -> Bools:
    """True where any column differs from the row before."""
    starts = np.zeros(len(columns[0]), dtype=bool)
    starts[:1] = True
    for column in columns:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def distinct(values: Ints) -> Ints:
    """Sorted. For integers, this is several times quicker than `np.unique`."""
    values = np.sort(values)
    return values[run_starts(values)]


def offsets_of(lengths: Ints | Bools) -> Ints:
    """Where each row starts, followed by the total length."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The ranges `start .. start + length`, joined."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def positions_in_runs(sorted_rows: Ints) -> Ints:
    """Each element's position within its run of equal values."""
    return np.arange(len(sorted_rows)) - np.searchsorted(sorted_rows, sorted_rows)
