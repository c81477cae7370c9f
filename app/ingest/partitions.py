"""Regroups a large file's rows by user, on disk.

Events are indexed by user. With users in no order, each commit would rewrite pages all over that
index, and an import would slow down as the database grew.
"""

import zlib
from array import array
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from app.ingest.parsing.cells import Cells
from app.ingest.spool import Spool

MIN_ROWS, ROWS_PER_PARTITION, MAX_PARTITIONS = 500_000, 20_000, 256


def partition_count(rows: int) -> int:
    """0 where partitions would cost more than they gain."""
    return min(rows // ROWS_PER_PARTITION, MAX_PARTITIONS) if rows >= MIN_ROWS else 0


def partitioned(batches: Iterable[Cells], count: int) -> Iterator[tuple[Cells, float]]:
    """The same rows, each user's in their order, with the share of all that each part completes."""
    with Spool.open() as spool:
        places = [array("q") for _ in range(count)]
        for cells in batches:
            for own, part in zip(places, _parts(cells, count), strict=True):
                if len(part) or part.unreadable:
                    own.append(spool.put(part))
        in_order, step = np.concatenate(places), count // 16 + 1  # a part alone is too small
        for start in range(0, len(in_order), step):
            parts = list(map(spool.get, in_order[start : start + step].tolist()))
            yield Cells.join(parts), (start + len(parts)) / len(in_order)


def _parts(cells: Cells, count: int) -> Iterator[Cells]:
    hashes = map(zlib.crc32, map(str.encode, map(repr, cells["user"])))
    partition = np.fromiter(hashes, np.uint32, len(cells)) % count
    order = np.argsort(partition, kind="stable")
    grouped, bounds = cells.take(order.tolist()), partition[order].searchsorted(range(count + 1))
    for number, (start, end) in enumerate(pairwise(bounds)):
        part = grouped.sliced(slice(start, end))
        part.unreadable = [] if number else cells.unreadable
        yield part
