"""Models that look a user up by key, and so know only the users they were trained on."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from deepcf.config import NcfConfig
from deepcf.models.id_based.base import ById
from deepcf.models.id_based.low_rank import CHECKED_USERS, FITTED_USERS, Sketch
from deepcf.models.layers.tower import Term, Tower

# Pairs scored at a time over the whole catalogue: few enough to stay in the CPU's cache.
PAIRS_AT_ONCE = 4096
# A sketch gains nothing on fewer items, and takes too long to make for more.
SKETCHED_ITEMS = range(1_000, 100_000)


class Ncf(ById):
    """DeepCF-A, and with parts switched off NeuMF, MLP-A, MLP and GMF. Scores are logits."""

    config: NcfConfig

    def __init__(self, config: NcfConfig, n_items: int, n_users: int) -> None:
        super().__init__(config, n_items, n_users)
        # Each row holds the GMF embedding, then the MLP's: one look-up serves both branches.
        self.sizes = [config.gmf_size, config.mlp_size]
        self.user_embeddings = nn.Parameter(torch.randn(n_users, sum(self.sizes)) * 0.01)
        self.item_embeddings = nn.Parameter(torch.randn(n_items, sum(self.sizes)) * 0.01)
        self.sketch: Sketch | None = None
        self.tower = None
        if config.mlp_size:
            self.tower = Tower(
                config.mlp_size, config.layers, attention=config.attention, dropout=config.dropout
            )
        hidden = config.layers[-1] if config.mlp_size else 0
        self.gmf_output = nn.Parameter(torch.ones(config.gmf_size))
        self.mlp_output = nn.Parameter(
            torch.randn(hidden) / max(hidden, 1) ** 0.5, requires_grad=hidden > 0
        )
        self.output_bias = nn.Parameter(torch.zeros(()))

    @torch.no_grad()
    def prepare_for_pairs(self) -> None:
        self.eval()
        self.catalogue = self._item_side(self.item_embeddings)

    @torch.no_grad()
    def prepare(self) -> None:
        self.prepare_for_pairs()
        self.sketch, sample = None, FITTED_USERS + CHECKED_USERS
        if self.tower and self.n_items in SKETCHED_ITEMS and self.n_users >= sample:
            users = torch.randperm(self.n_users, generator=torch.Generator().manual_seed(0))
            self.sketch = Sketch.of(self.survey(users[:sample]))
        self.survey_is_exact = self.sketch is None

    def predict(self, query: Tensor, candidates: Tensor) -> Tensor:
        if self.training and candidates.numel() < self.n_items:
            own = functional.embedding(candidates.ravel(), self.item_embeddings)
            index = torch.arange(len(own), device=own.device).view_as(candidates)
            return self._score(query, *self._item_side(own), index)
        q, term = self._item_side(self.item_embeddings) if self.training else self.catalogue
        return self._score(query, q, term, candidates)

    def survey(self, query: Tensor) -> Tensor:
        if self.sketch:
            anchors = self.sketch.anchors.expand(len(query), -1)
            return self.sketch.estimate(self.predict(query, anchors))
        if self.tower is None:
            users = self.user_embeddings[query] * self.gmf_output
            return torch.addmm(self.output_bias, users, self.catalogue[0].T)
        items = torch.arange(self.n_items)
        parts = query.split(max(PAIRS_AT_ONCE // self.n_items, 1))
        return torch.cat([self.predict(users, items.expand(len(users), -1)) for users in parts])

    def _item_side(self, embeddings: Tensor) -> tuple[Tensor, Term | None]:
        gmf, mlp = embeddings.split(self.sizes, -1)
        return gmf.contiguous(), self.tower.item_term(mlp) if self.tower else None

    def _score(self, users: Tensor, q: Tensor, term: Term | None, index: Tensor) -> Tensor:
        gmf, mlp = functional.embedding(users[:, None], self.user_embeddings).split(self.sizes, -1)
        # For rows as short as these, the gradient of `gather` is the quickest on a CPU.
        chosen = q.gather(0, index.reshape(-1, 1).expand(-1, q.shape[1]))
        chosen = chosen.view(*index.shape, q.shape[1])
        scores: Tensor = (gmf * self.gmf_output * chosen).sum(-1) + self.output_bias
        if self.tower is None or term is None:
            return scores
        return scores + self.tower.at(self.tower.user_term(mlp), term, index) @ self.mlp_output
