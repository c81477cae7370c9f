"""`deepcf-a-live`: DeepCF-A with the user's side computed from their history, and live signals."""

import mmap
import sys
from typing import NamedTuple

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
from deepcf.models.live.encoder import (
    GMF_SIDE,
    HISTORY_SIDE,
    HistoryEncoder,
    best_by_gmf,
    gmf_scores,
)
from deepcf.models.live.feature_names import FEATURE_NAMES
from deepcf.models.live.features import FeatureExtractor
from deepcf.models.live.head import Head, UserSide
from deepcf.models.live.live_features import item_features
from deepcf.models.live.text_features import (
    TextQuery,
    add_text_features,
    add_text_scores,
)
from deepcf.topk import best_allowed
lazy from deepcf.models.live.ann_index import AnnIndex

# From this many items, a checkpoint has an index, and a list does not score every item.
MIN_INDEXED_ITEMS = 60_000
# Nor does it where the untrained items outnumber the trained ones by this many.
MAX_EXCESS_UNTRAINED = 20_000
# On macOS, Faiss's and PyTorch's wheels each load an OpenMP of their own, which aborts the process.
HAS_FAISS = sys.platform != "darwin"
# How many items GMF, the neighbours and the pairs each put forward then, and how much of the text's
# index is searched. The trend, the text and the youngest items put forward fewer.
CANDIDATES_PER_SOURCE, INDEXED_POSTINGS_READ = 200, 2_000


class LiveQuery(NamedTuple):
    live: LiveView
    p: Tensor  # [rows, width + 1]
    gmf: Floats  # [rows, n_items] or, where it retrieves, of the items `found`
    best: Floats  # [rows, 1]
    found: Ints | None
    batch_features: BatchFeatures
    side: UserSide
    text: TextQuery | None


class DeepCFLive(Model[LiveQuery]):
    """An item's vector is its own embedding plus its text's. An untrained item has the second."""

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
        self.unprepare()
        self.normed = self.encoder.all_of_side(HISTORY_SIDE)
        self.q, self.index = self.encoder.all_of_side(GMF_SIDE), None
        self.item_projections = self.head.project_item(self.q_and_untrained())
        self.item_signals = np.ascontiguousarray(self.signals.item.numpy().T)

    def unprepare(self) -> None:
        """Frees what `prepare` has made."""
        for name in ("normed", "q", "item_projections", "item_signals"):
            vars(self).pop(name, None)

    def q_and_untrained(self) -> Tensor:
        """The items' vectors, and then the one that MLP-A takes for any untrained item."""
        return functional.pad(self.q, (0, 0, 0, 1))

    def export_serving_state(self) -> dict[str, Tensor]:
        if self.n_items < MIN_INDEXED_ITEMS or not HAS_FAISS:
            return {}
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
        p = self._user_vectors(histories, live)
        retrieves = self.retrieves(live) and not for_all
        batch_features = self.signals.transform(histories, live, hashed=retrieves)
        if retrieves:
            found = np.stack([self._search(one, CANDIDATES_PER_SOURCE) for one in p.numpy()])
            gmf = gmf_scores(p.numpy(), self.q.numpy(), found)
        else:
            found, gmf = None, (p @ self.q.T).numpy()
        side = self.head.user_side(p, torch.from_numpy(batch_features.user))
        text = TextQuery.of(live, histories) if live.content.has_text else None
        return LiveQuery(live, p, gmf, gmf.max(1, keepdims=True), found, batch_features, side, text)

    def features(self, query: LiveQuery, candidates: Ints, untrained: Bools) -> Tensor:
        """[rows, candidates, N_FEATURES]"""
        trained = np.where(untrained, 0, candidates)
        if query.found is None:
            gmf = query.gmf.take(trained + np.arange(0, query.gmf.size, self.n_items)[:, None])
        else:
            gmf = gmf_scores(query.p.numpy(), self.q.numpy(), trained)
        gmf[untrained] = 0
        if (outdated := self._outdated(query.live, candidates, untrained)) is not None:
            codes = np.where(untrained, ~candidates, candidates)[outdated]
            codes, places = np.unique(codes, return_inverse=True)
            q = self._sides(query.live, np.maximum(codes, ~codes), codes < 0)[1]
            gmf[outdated] = (query.p @ q.T).numpy()[outdated.nonzero()[0], places]
        gmf -= query.best
        item, live = self.signals.item.numpy(), item_features(query.live, candidates.ravel())
        batch = query.batch_features
        features = candidate_features(
            batch, candidates, untrained, gmf, item, live, query.live.scratch
        )
        if query.text is not None:
            keys = query.live.keys.take(candidates)
            add_text_features(query.text, batch.user, keys, untrained, features)
        return torch.from_numpy(features)

    def predict(self, query: LiveQuery, candidates: Tensor) -> Tensor:
        chosen = candidates.contiguous().numpy()
        features = self.features(query, chosen, chosen >= self.n_items)
        index = torch.from_numpy(np.minimum(chosen, self.n_items))
        linear, deep = self.head.forward(query.side, self.item_projections, index, features)
        return linear + deep

    def score_all(self, query: LiveQuery) -> Tensor:
        weights, live = query.side.weights.detach().numpy(), query.live.tracked(item_features)
        scores = linear_scores(query.batch_features, query.gmf, self.item_signals, live, weights)
        if query.text is not None:
            gmf = (query.p @ torch.from_numpy(query.live.described(self._untrained_q)).T).numpy()
            add_text_scores(query.text, query.batch_features.user, gmf, query.best, weights, scores)
        return torch.from_numpy(scores)

    def retrieve(self, query: LiveQuery, row: int, allowed: Bools, count: int) -> Ints:
        assert query.found is not None
        if np.count_nonzero(allowed) <= 4 * CANDIDATES_PER_SOURCE:
            return np.flatnonzero(allowed)
        found, live = query.found[row], query.live
        if np.count_nonzero(allowed[found]) < max(count, CANDIDATES_PER_SOURCE // 2):
            wanted = max(count, CANDIDATES_PER_SOURCE)
            found = self._search(query.p.numpy()[row], wanted, allowed[: self.n_items])
        sources = [
            found,
            query.batch_features.top_related(row, allowed, CANDIDATES_PER_SOURCE),
            live.first_allowed(live.trend.leaders(), allowed, CANDIDATES_PER_SOURCE // 2),
            live.first_allowed(live.trend.youngest(), allowed, CANDIDATES_PER_SOURCE // 4),
        ]
        if (text := query.text) is not None:
            keys, cosines = text.profiles.closest(text.texts, row, INDEXED_POSTINGS_READ)
            alike = best_allowed(live.indices(keys), cosines, allowed, CANDIDATES_PER_SOURCE // 2)
            sources.append(alike)
        candidates = np.concatenate(sources)
        return distinct(candidates[allowed[candidates]])

    @property
    def trained_vectors(self) -> Floats:
        return self.normed.numpy()

    def vectors(self, live: LiveView, items: Ints) -> Floats:
        untrained = items >= self.n_items
        vectors: Floats = self.trained_vectors.take(items, 0, mode="clip")
        vectors[untrained] = 0
        if (outdated := self._outdated(live, items, untrained)) is not None:
            vectors[outdated] = self._sides(live, items[outdated], untrained[outdated])[0].numpy()
        return vectors

    def nearest(self, vector: Floats, count: int, allowed: Bools) -> Ints:
        allowed = allowed[: self.n_items]
        if self.index is None:
            return best_by_gmf(vector[None], self.trained_vectors, count, allowed)
        return self.index.search(np.pad(vector, (0, 1))[None], count, allowed)

    def _user_vectors(self, histories: Histories, live: LiveView) -> Tensor:
        items, more = histories.events.item, None
        if (outdated := self._outdated(live, items, items >= self.n_items)) is not None:
            some, places = np.unique(items[outdated], return_inverse=True)
            more = self._sides(live, some, some >= self.n_items)[0]
            items = np.where(items < self.n_items, items, -1)
            items[outdated] = np.where(more.any(1).numpy()[places], self.n_items + places, -1)
            histories = histories.with_items(items)
        return self.encoder.encode(histories, self.normed, more).detach()

    def _outdated(self, live: LiveView, items: Ints, untrained: Bools) -> Bools | None:
        """The items whose text is not the one that they were trained with. None if none is."""
        if not self.config.terms:
            return None
        trained = self.encoder.fingerprints.numpy().take(items, mode="clip") * ~untrained
        outdated: Bools = live.content.fingerprints.take(live.keys.take(items)) != trained
        return outdated if outdated.any() else None

    @torch.no_grad()
    def _sides(self, live: LiveView, items: Ints, untrained: Bools) -> tuple[Tensor, Tensor]:
        """From the items' text as it now stands."""
        encoder, terms = self.encoder, live.content.text.terms_of(live.keys.take(items))
        own = encoder.items.detach().numpy().take(items, 0, mode="clip")
        own[untrained] = 0
        return encoder.sides(torch.from_numpy(own), encoder.terms(encoder.terms.bags(terms)))

    def _untrained_q(self, live: LiveView) -> Floats:
        items = np.arange(self.n_items, len(live))
        if not self.config.terms:
            return np.zeros((len(items), self.q.shape[1]), dtype=np.float32)
        terms = self.encoder.terms
        return (
            terms.forward(terms.bags(live.content.text.terms_of(live.keys[items]))).detach().numpy()
        )

    def _search(self, p: Floats, count: int, allowed: Bools | None = None) -> Ints:
        if self.index is None:
            return best_by_gmf(p[None], self.q.numpy(), count, allowed)
        return self.index.search(p[None], count, allowed)
