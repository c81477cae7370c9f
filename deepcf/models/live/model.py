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
from deepcf.models.layers.tower import Term
from deepcf.models.live.batch_features import Evidence, read_features, weigh_features
from deepcf.models.live.encoder import HistoryEncoder, products
from deepcf.models.live.features import Signals
from deepcf.models.live.head import Head, UserSide

if TYPE_CHECKING:
    from deepcf.models.live.ann_index import ItemIndex

# From this many items, a checkpoint has an index, and a list does not survey the catalogue.
INDEXED_FROM = 60_000
# On macOS, Faiss's and PyTorch's wheels each load an OpenMP of their own, which aborts the process.
HAS_FAISS = sys.platform != "darwin"
# How many items GMF, the neighbours and the trend each put forward then.
NOMINEES = 400


class LiveQuery(NamedTuple):
    p: Tensor  # [rows, width + 1]
    gmf: Floats  # [rows, n_items] or, with an index, of the items `found`
    best: Floats  # [rows, 1]
    found: Ints | None
    evidence: Evidence
    side: UserSide


class Live(Model[LiveQuery]):
    config: LiveConfig
    survey_is_exact = False

    def __init__(self, config: LiveConfig, n_items: int, n_users: int) -> None:
        super().__init__(config, n_items, n_users)
        self.encoder = HistoryEncoder(config, n_items)
        self.signals = Signals(config, n_items)
        self.head = Head(config)
        self.index: ItemIndex | None = None

    @torch.no_grad()
    def prepare(self) -> None:
        super().prepare()
        normed, self.q = self.encoder.sides(self.encoder.items)
        self.normed, self.item_terms = normed.contiguous(), self.head.item_term(self.q)
        self.item_signals = np.ascontiguousarray(self.signals.item.numpy().T)
        self.index, self.nominates = None, False

    def derive(self) -> dict[str, Tensor]:
        if self.n_items < INDEXED_FROM or not HAS_FAISS:
            return {}
        from deepcf.models.live.ann_index import ItemIndex

        return {
            "normed": self.normed,
            "q": self.q,
            "value": self.item_terms.value,
            "log_mass": self.item_terms.log_mass,
            "trending": self.signals.trending(NOMINEES),
            "index": torch.from_numpy((self.index or ItemIndex.build(self.q.numpy())).stored),
        }

    def adopt(self, derived: dict[str, Tensor]) -> None:
        if not HAS_FAISS:
            self.prepare()
            return
        from deepcf.models.live.ann_index import ItemIndex

        n_items, width = self.n_items, self.config.gmf_size
        shapes = {"normed": width, "q": width + 1, "value": self.config.layers[0], "log_mass": 1}
        for name, size in shapes.items():
            check_like(name, derived[name], torch.empty(n_items, size, device="meta"))
        check_indices("trending", derived["trending"], n_items)
        self.eval()
        self.normed, self.q = derived["normed"], derived["q"]
        self.item_terms = Term(derived["value"], derived["log_mass"])
        # Touching each mapped page now spares the first requests thousands of page faults each.
        for tensor in (*derived.values(), *self.signals.buffers()):
            tensor.view(-1)[:: mmap.PAGESIZE // tensor.element_size()].max()
        self.trending = derived["trending"].numpy()
        self.index, self.nominates = ItemIndex(derived["index"].numpy(), self.q.numpy()), True

    def encode(self, histories: Histories) -> LiveQuery:
        p = self.encoder.encode(histories, self.normed).detach()
        evidence = self.signals.gather(histories, hashed=self.nominates)
        if self.index is None:
            found, gmf = None, (p @ self.q.T).numpy()
        else:
            found = np.stack([self.index.search(row, NOMINEES) for row in p.numpy()[:, None]])
            gmf = products(p.numpy(), self.q.numpy(), found)
        side = self.head.user_side(p, torch.from_numpy(evidence.user))
        return LiveQuery(p, gmf, gmf.max(1, keepdims=True), found, evidence, side)

    def features(self, query: LiveQuery, candidates: Tensor) -> Tensor:
        """[rows, candidates, FEATURES]"""
        chosen = candidates.contiguous().numpy()
        if query.found is None:
            gmf = query.gmf.take(chosen + np.arange(0, query.gmf.size, self.n_items)[:, None])
        else:
            gmf = products(query.p.numpy(), self.q.numpy(), chosen)
        gmf -= query.best
        item = self.signals.item.numpy()
        return torch.from_numpy(read_features(*query.evidence[:5], item, gmf, chosen))

    def predict(self, query: LiveQuery, candidates: Tensor) -> Tensor:
        features = self.features(query, candidates)
        linear, deep = self.head.forward(query.side, self.item_terms, candidates, features)
        return linear + deep

    def survey(self, query: LiveQuery) -> Tensor:
        weights = query.side.weights.detach().numpy()
        return torch.from_numpy(
            weigh_features(*query.evidence[1:5], self.item_signals, query.gmf, weights)
        )

    def nominate(self, query: LiveQuery, row: int, allowed: Bools, count: int) -> Ints:
        assert self.index is not None
        assert query.found is not None
        if np.count_nonzero(allowed) <= 4 * NOMINEES:
            return np.flatnonzero(allowed)
        found = query.found[row]
        if np.count_nonzero(allowed[found]) < max(count, NOMINEES // 2):
            found = self.index.search(query.p.numpy()[row, None], max(count, NOMINEES), allowed)
        nominees = np.concatenate([found, query.evidence.strongest(row, NOMINEES), self.trending])
        return distinct(nominees[allowed[nominees]])
