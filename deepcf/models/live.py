"""`deepcf-a-live`: DeepCF-A with the user's side computed from their history."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from deepcf.config import LiveConfig
from deepcf.encoder import HistoryEncoder
from deepcf.head import GROUPS, Head
from deepcf.histories import Histories
from deepcf.models.base import Model
from deepcf.signals import Evidence, Signals


@dataclass(frozen=True)
class LiveQuery:
    p: Tensor  # [rows, width + 1]
    gmf: Tensor  # [rows, n_items], less each row's best
    evidence: Evidence


class Live(Model[LiveQuery]):
    config: LiveConfig
    survey_is_exact = False

    def __init__(self, config: LiveConfig, n_items: int, n_users: int) -> None:
        super().__init__(config, n_items, n_users)
        self.encoder = HistoryEncoder(config, n_items)
        self.signals = Signals(config, n_items)
        self.head = Head(config)

    @torch.no_grad()
    def prepare(self) -> None:
        super().prepare()
        self.normed, self.q = self.encoder.sides(self.encoder.items)
        self.item_terms = self.head.item_term(self.q)

    def encode(self, histories: Histories) -> LiveQuery:
        p = self.encoder.encode(histories, self.normed)
        gmf = p @ self.q.T
        return LiveQuery(p, gmf.sub_(gmf.amax(1, keepdim=True)), self.signals(histories))

    def features(self, query: LiveQuery, candidates: Tensor) -> Tensor:
        """[rows, candidates, FEATURES]"""
        related = query.evidence.related
        groups = [
            query.gmf.gather(1, candidates).unsqueeze(-1),
            related.gather(2, candidates.unsqueeze(1).expand(-1, related.shape[1], -1)).mT,
            functional.embedding(candidates, self.signals.item),
            query.evidence.own_at(candidates),
        ]
        return torch.cat(groups, -1)

    def predict(self, query: LiveQuery, candidates: Tensor) -> Tensor:
        features, items = self.features(query, candidates), self.item_terms.at(candidates)
        linear, deep = self.head.forward(query.p, query.evidence.user, items, features)
        return linear + deep

    def survey(self, query: LiveQuery) -> Tensor:
        evidence = query.evidence
        gmf, related, item, own = self.head.linear_weights(evidence.user).split(GROUPS, 1)
        scores = torch.addmm(query.gmf * gmf, item, self.signals.item.T)
        for index in range(related.shape[1]):
            scores.addcmul_(evidence.related[:, index], related[:, index, None])
        repeats = (evidence.own * own[evidence.own_cells // self.n_items]).sum(1)
        return scores.view(-1).index_add_(0, evidence.own_cells, repeats).view_as(scores)
