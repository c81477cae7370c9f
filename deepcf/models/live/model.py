"""`deepcf-a-live`: DeepCF-A with the user's side computed from their history."""

import mmap
import sys
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from deepcf.arrays import Bools, Floats, Ints, distinct
from deepcf.config import LiveConfig
from deepcf.data.histories import Histories
from deepcf.models.base import Model, check_indices, check_like
from deepcf.models.layers.tower import Projection
from deepcf.models.live.batch_features import BatchFeatures
from deepcf.models.live.encoder import HistoryEncoder, gmf_scores
from deepcf.models.live.feature_names import FEATURE_NAMES
from deepcf.models.live.features import FeatureExtractor
from deepcf.models.live.head import Head, UserSide

if TYPE_CHECKING:
    from deepcf.models.live.ann_index import AnnIndex

# From this many items, a checkpoint has an index, and a list does not score every item.
MIN_INDEXED_ITEMS = 60_000
# On macOS, Faiss's and PyTorch's wheels each load an OpenMP of their own, which aborts the process.
HAS_FAISS = sys.platform != "darwin"
# How many items GMF, the neighbours and the trend each put forward then.
CANDIDATES_PER_SOURCE = 400


class LiveQuery(NamedTuple):
    p: Tensor  # [rows, width + 1]
    gmf: Floats  # [rows, n_items] or, with an index, of the items `found`
    best: Floats  # [rows, 1]
    found: Ints | None
    batch_features: BatchFeatures
    side: UserSide


class DeepCFLive(Model[LiveQuery]):
    config: LiveConfig
    score_all_is_exact, feature_names = False, FEATURE_NAMES

    def __init__(self, config: LiveConfig, n_items: int, n_users: int) -> None:
        super().__init__(config, n_items, n_users)
        self.encoder = HistoryEncoder(config, n_items)
        self.signals = FeatureExtractor(config, n_items)
        self.head = Head(config)
        self.index: AnnIndex | None = None

    @torch.no_grad()
    def prepare(self) -> None:
        super().prepare()
        normed, self.q = self.encoder.sides(self.encoder.items)
        self.normed, self.item_projections = normed.contiguous(), self.head.project_item(self.q)
        self.item_signals = np.ascontiguousarray(self.signals.item.numpy().T)
        self.index, self.has_ann_index = None, False

    def export_serving_state(self) -> dict[str, Tensor]:
        if self.n_items < MIN_INDEXED_ITEMS or not HAS_FAISS:
            return {}
        from deepcf.models.live.ann_index import AnnIndex

        return {
            "normed": self.normed,
            "q": self.q,
            "value": self.item_projections.value,
            "log_mass": self.item_projections.log_mass,
            "trending": self.signals.trending(CANDIDATES_PER_SOURCE),
            "index": torch.from_numpy((self.index or AnnIndex.build(self.q.numpy())).stored),
        }

    def load_serving_state(self, derived: dict[str, Tensor]) -> None:
        if not HAS_FAISS:
            self.prepare()
            return
        from deepcf.models.live.ann_index import AnnIndex

        n_items, width = self.n_items, self.config.gmf_size
        shapes = {"normed": width, "q": width + 1, "value": self.config.layers[0], "log_mass": 1}
        for name, size in shapes.items():
            check_like(name, derived[name], torch.empty(n_items, size, device="meta"))
        check_indices("trending", derived["trending"], n_items)
        self.eval()
        self.normed, self.q = derived["normed"], derived["q"]
        self.item_projections = Projection(derived["value"], derived["log_mass"])
        # Touching each mapped page now spares the first requests thousands of page faults each.
        for tensor in (*derived.values(), *self.signals.buffers()):
            tensor.view(-1)[:: mmap.PAGESIZE // tensor.element_size()].max()
        self.trending = derived["trending"].numpy()
        self.index, self.has_ann_index = AnnIndex(derived["index"].numpy(), self.q.numpy()), True

    def encode(self, histories: Histories) -> LiveQuery:
        p = self.encoder.encode(histories, self.normed).detach()
        batch_features = self.signals.transform(histories, hashed=self.has_ann_index)
        if self.index is None:
            found, gmf = None, (p @ self.q.T).numpy()
        else:
            found = np.stack(
                [self.index.search(row, CANDIDATES_PER_SOURCE) for row in p.numpy()[:, None]]
            )
            gmf = gmf_scores(p.numpy(), self.q.numpy(), found)
        side = self.head.user_side(p, torch.from_numpy(batch_features.user))
        return LiveQuery(p, gmf, gmf.max(1, keepdims=True), found, batch_features, side)

    def features(self, query: LiveQuery, candidates: Tensor) -> Tensor:
        """[rows, candidates, N_FEATURES]"""
        chosen = candidates.contiguous().numpy()
        if query.found is None:
            gmf = query.gmf.take(chosen + np.arange(0, query.gmf.size, self.n_items)[:, None])
        else:
            gmf = gmf_scores(query.p.numpy(), self.q.numpy(), chosen)
        gmf -= query.best
        item = self.signals.item.numpy()
        return torch.from_numpy(query.batch_features.of_candidates(item, gmf, chosen))

    def predict(self, query: LiveQuery, candidates: Tensor) -> Tensor:
        features = self.features(query, candidates)
        linear, deep = self.head.forward(query.side, self.item_projections, candidates, features)
        return linear + deep

    def score_all(self, query: LiveQuery) -> Tensor:
        weights = query.side.weights.detach().numpy()
        return torch.from_numpy(
            query.batch_features.linear_scores(self.item_signals, query.gmf, weights)
        )

    def retrieve(self, query: LiveQuery, row: int, allowed: Bools, count: int) -> Ints:
        assert self.index is not None
        assert query.found is not None
        if np.count_nonzero(allowed) <= 4 * CANDIDATES_PER_SOURCE:
            return np.flatnonzero(allowed)
        found = query.found[row]
        if np.count_nonzero(allowed[found]) < max(count, CANDIDATES_PER_SOURCE // 2):
            found = self.index.search(
                query.p.numpy()[row, None], max(count, CANDIDATES_PER_SOURCE), allowed
            )
        candidates = np.concatenate(
            [found, query.batch_features.top_related(row, CANDIDATES_PER_SOURCE), self.trending]
        )
        return distinct(candidates[allowed[candidates]])
