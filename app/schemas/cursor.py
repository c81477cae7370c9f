"""A cursor holds the items shown so far, and the next page is the best of the rest.

So pages never overlap or skip, whatever arrives between them, and any worker can serve any page.
"""

import base64
import operator
import struct
import zlib

import numpy as np

from app import limits
from deepcf.arrays import Ints


def write_cursor(shown: list[int]) -> str:
    keys = sorted(shown)
    gaps = struct.pack(f"<{len(keys)}I", *map(operator.sub, keys, [0, *keys], strict=False))
    planes = b"".join([gaps[at::4] for at in range(4)])  # the high bytes, mostly zero, side by side
    # Every list has a cursor, and most are too short to gain from compressing.
    writer = zlib.compressobj(6 if len(keys) > 50 else 0, wbits=9, memLevel=1)
    return base64.urlsafe_b64encode(writer.compress(planes) + writer.flush()).decode().rstrip("=")


def read_cursor(cursor: str) -> Ints:
    try:
        reader = zlib.decompressobj()
        planes = reader.decompress(
            base64.urlsafe_b64decode(cursor + "=="), 4 * limits.PAGED_ITEMS + 1
        )
        if not reader.eof:
            raise ValueError
        gaps = np.frombuffer(planes, np.uint8).reshape(4, -1).T.copy().view("<u4")
    except ValueError, zlib.error:
        raise ValueError("is not a next_cursor that this service gave") from None
    return gaps.cumsum(dtype=np.int64)
