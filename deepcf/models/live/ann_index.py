"""Finds the items with the best GMF scores without scoring them all."""

from typing import Self

import faiss
import numpy as np

from deepcf.arrays import Bools, Floats, Ints
from deepcf.models.live.encoder import best_by_gmf

# Of the clusters, whose number is the root of the number of items.
PROBED_FRACTION = 0.04
# Up to this many allowed items are scored one by one.
MAX_SCANNED_ITEMS = 25_000


class AnnIndex:
    """Faiss's inverted lists, with a byte for each number."""

    def __init__(self, stored: np.ndarray, q: Floats) -> None:
        """It reads from `stored` in place, so processes that map the same file share it."""
        self.stored, self._q = stored, q
        reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(stored), stored.size)
        self._index = faiss.read_index(reader)
        if (self._index.ntotal, self._index.d) != (len(q), _padded(q[:0]).shape[1]):
            raise ValueError("its index is of other items")

    @classmethod
    def build(cls, q: Floats) -> Self:
        padded, clusters = _padded(q), round(len(q) ** 0.5)
        centres = faiss.IndexFlatL2(padded.shape[1])
        index = faiss.IndexIVFScalarQuantizer(
            centres, centres.d, clusters, faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT
        )
        index.by_residual, index.cp.spherical, index.cp.min_points_per_centroid = False, False, 1
        index.train(padded)
        index.add(padded)
        # Items belong to the nearest centre, but a user wants the centres that score best.
        by_score = faiss.IndexFlatIP(centres.d)
        by_score.add(centres.reconstruct_n())
        index.quantizer = by_score
        return cls(faiss.serialize_index(index), q)

    def search(self, p: Floats, count: int, allowed: Bools | None = None) -> Ints:
        """About the best `count` items for one user's vector [1, width], and never too few."""
        share = 1.0 if allowed is None else np.count_nonzero(allowed) / len(allowed)
        if allowed is None or share * len(allowed) > MAX_SCANNED_ITEMS:
            faiss.omp_set_num_threads(1)  # for this thread
            options = faiss.SearchParametersIVF(
                nprobe=int(self._index.nlist * PROBED_FRACTION / share**0.5) + 1
            )
            if allowed is not None:
                bitmap = np.packbits(allowed, bitorder="little")
                options.sel = selector = faiss.IDSelectorBitmap(bitmap)  # noqa: F841 - kept alive
            found: Ints = self._index.search(_padded(p), count, params=options)[1][0]
            if found[-1] >= 0:
                return found
        return best_by_gmf(p, self._q, count, allowed)


def _padded(vectors: Floats) -> Floats:
    """Faiss uses vector instructions only on a multiple of eight numbers."""
    padded = np.zeros((len(vectors), -(-vectors.shape[1] // 8) * 8), dtype=np.float32)
    padded[:, : vectors.shape[1]] = vectors
    return padded
