"""A cursor holds the items shown so far, and the next page is the best of the rest.

So pages never overlap or skip, whatever arrives between them, and any worker can serve any page.
"""

import base64
import zlib

import numpy as np

from app import limits
from deepcf.arrays import Ints


def write_cursor(shown: Ints) -> str:
    gaps = np.diff(np.sort(shown), prepend=0).astype("<u4")
    planes = gaps.view(np.uint8).reshape(-1, 4).T  # the high bytes, mostly zero, side by side
    return base64.urlsafe_b64encode(zlib.compress(planes.tobytes())).decode().rstrip("=")


def read_cursor(cursor: str) -> Ints:
    try:
        reader = zlib.decompressobj()
        planes = reader.decompress(
            base64.urlsafe_b64decode(cursor + "=="), 4 * limits.PAGED_ITEMS + 1
        )
        if not reader.eof:
            raise ValueError
        gaps = np.frombuffer(planes, np.uint8).reshape(4, -1).T.copy().view("<u4")
    except (ValueError, zlib.error):
        raise ValueError("is not a next_cursor that this service gave") from None
    return gaps.cumsum(dtype=np.int64)
