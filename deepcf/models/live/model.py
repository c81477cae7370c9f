"""`deepcf-a-live`: DeepCF-A with the user's side computed from their history, and live signals."""

import mmap
import sys
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from deepcf.activity.view import LiveView
from deepcf.arrays import Bools, Floats, Ints, distinct
from deepcf.config import LiveConfig
from deepcf.data.histories import Histories
from deepcf.models.base import Model, check_like
from deepcf.models.layers.tower import Projection
from deepcf.models.live.batch_features import BatchFeatures, candidate_features, linear_scores
from deepcf.models.live.encoder import HistoryEncoder, best_by_gmf, gmf_scores
from deepcf.models.live.feature_names import FEATURE_NAMES
from deepcf.models.live.features import FeatureExtractor
from deepcf.models.live.head import Head, UserSide
from deepcf.models.live.live_features import item_features

if TYPE_CHECKING:
    from deepcf.models.live.ann_index import AnnIndex

# From this many items, a checkpoint has an index, and a list does not score every item.
MIN_INDEXED_ITEMS = 60_000
# Nor does it where the untrained items outnumber the trained ones by this many.
MAX_EXCESS_UNTRAINED = 20_000
# On macOS, Faiss's and PyTorch's wheels each load an OpenMP of their own, which aborts the process.
HAS_FAISS = sys.platform != "darwin"
# How many items GMF, the neighbours, the pairs and the trend each put forward then.
CANDIDATES_PER_SOURCE = 400


class LiveQuery(NamedTuple):
    live: LiveView
    p: Tensor  # [rows, width + 1]
    gmf: Floats  # [rows, n_items] or, where it retrieves, of the items `found`
    best: Floats  # [rows, 1]
    found: Ints | None
    batch_features: BatchFeatures
    side: UserSide


class DeepCFLive(Model[LiveQuery]):
    """An untrained item has a vector of zeros, and competes by its live features."""

    config: LiveConfig
    score_all_is_exact, scores_untrained, feature_names = False, True, FEATURE_NAMES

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
        self.normed, self.index = normed.contiguous(), None
        self.item_projections = self.head.project_item(self.q_and_untrained())
        self.item_signals = np.ascontiguousarray(self.signals.item.numpy().T)

    def q_and_untrained(self) -> Tensor:
        """The items' vectors, and then the one that all untrained items share."""
        return functional.pad(self.q, (0, 0, 0, 1))

    def export_serving_state(self) -> dict[str, Tensor]:
        if self.n_items < MIN_INDEXED_ITEMS or not HAS_FAISS:
            return {}
        from deepcf.models.live.ann_index import AnnIndex

        return {
            "normed": self.normed,
            "q": self.q,
            "value": self.item_projections.value,
            "log_mass": self.item_projections.log_mass,
            "index": torch.from_numpy((self.index or AnnIndex.build(self.q.numpy())).stored),
        }

    def load_serving_state(self, derived: dict[str, Tensor]) -> None:
        if not HAS_FAISS:
            self.prepare()
            return
        from deepcf.models.live.ann_index import AnnIndex

        n_items, width = self.n_items, self.config.gmf_size
        shapes = {
            "normed": (n_items, width),
            "q": (n_items, width + 1),
            "value": (n_items + 1, self.config.layers[0]),
            "log_mass": (n_items + 1, 1),
        }
        for name, shape in shapes.items():
            check_like(name, derived[name], torch.empty(shape, device="meta"))
        self.eval()
        self.normed, self.q = derived["normed"], derived["q"]
        self.item_projections = Projection(derived["value"], derived["log_mass"])
        # Touching each mapped page now spares the first requests thousands of page faults each.
        for tensor in (*derived.values(), *self.signals.buffers()):
            tensor.view(-1)[:: mmap.PAGESIZE // tensor.element_size()].max()
        self.index = AnnIndex(derived["index"].numpy(), self.q.numpy())

    def retrieves(self, live: LiveView) -> bool:
        return self.index is not None or len(live) > 2 * self.n_items + MAX_EXCESS_UNTRAINED

    def encode(self, histories: Histories, live: LiveView, *, for_all: bool = False) -> LiveQuery:
        """`for_all` makes a query for `score_all`, however large the catalogue is."""
        p = self.encoder.encode(histories, self.normed).detach()
        retrieves = self.retrieves(live) and not for_all
        batch_features = self.signals.transform(histories, live, hashed=retrieves)
        if retrieves:
            found = np.stack([self._search(one, CANDIDATES_PER_SOURCE) for one in p.numpy()])
            gmf = gmf_scores(p.numpy(), self.q.numpy(), found)
        else:
            found, gmf = None, (p @ self.q.T).numpy()
        side = self.head.user_side(p, torch.from_numpy(batch_features.user))
        return LiveQuery(live, p, gmf, gmf.max(1, keepdims=True), found, batch_features, side)

    def features(self, query: LiveQuery, candidates: Ints, untrained: Bools) -> Tensor:
        """[rows, candidates, N_FEATURES]"""
        trained = np.where(untrained, 0, candidates)
        if query.found is None:
            gmf = query.gmf.take(trained + np.arange(0, query.gmf.size, self.n_items)[:, None])
        else:
            gmf = gmf_scores(query.p.numpy(), self.q.numpy(), trained)
        gmf[untrained] = 0
        gmf -= query.best
        item, live = self.signals.item.numpy(), item_features(query.live, candidates.ravel())
        return torch.from_numpy(
            candidate_features(
                query.batch_features, candidates, untrained, gmf, item, live, query.live.scratch
            )
        )

    def predict(self, query: LiveQuery, candidates: Tensor) -> Tensor:
        chosen = candidates.contiguous().numpy()
        features = self.features(query, chosen, chosen >= self.n_items)
        index = torch.from_numpy(np.minimum(chosen, self.n_items))
        linear, deep = self.head.forward(query.side, self.item_projections, index, features)
        return linear + deep

    def score_all(self, query: LiveQuery) -> Tensor:
        weights, live = query.side.weights.detach().numpy(), query.live.tracked(item_features)
        return torch.from_numpy(
            linear_scores(query.batch_features, query.gmf, self.item_signals, live, weights)
        )

    def retrieve(self, query: LiveQuery, row: int, allowed: Bools, count: int) -> Ints:
        assert query.found is not None
        if np.count_nonzero(allowed) <= 4 * CANDIDATES_PER_SOURCE:
            return np.flatnonzero(allowed)
        found, live = query.found[row], query.live
        if np.count_nonzero(allowed[found]) < max(count, CANDIDATES_PER_SOURCE // 2):
            wanted = max(count, CANDIDATES_PER_SOURCE)
            found = self._search(query.p.numpy()[row], wanted, allowed[: self.n_items])
        related = query.batch_features.top_related(row, CANDIDATES_PER_SOURCE)
        candidates = np.concatenate([found, related, live.leaders(CANDIDATES_PER_SOURCE)])
        return distinct(candidates[allowed[candidates]])

    def _search(self, p: Floats, count: int, allowed: Bools | None = None) -> Ints:
        if self.index is None:
            return best_by_gmf(p[None], self.q.numpy(), count, allowed)
        return self.index.search(p[None], count, allowed)
