"""Neural collaborative filtering: the paper's five networks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from deepcf.config import NcfConfig
from deepcf.models.id_based.base import IdBasedModel
from deepcf.models.id_based.low_rank import CHECKED_USERS, FITTED_USERS, LowRankApproximation
from deepcf.models.layers.tower import Projection, Tower

# Pairs scored at a time over the whole catalogue: few enough to stay in the CPU's cache.
PAIRS_PER_BATCH = 4096
# The low-rank approximation gains nothing on fewer items, and takes too long to fit on more.
LOW_RANK_ITEMS = range(1_000, 100_000)


class Ncf(IdBasedModel):
    """DeepCF-A, and with parts switched off NeuMF, MLP-A, MLP and GMF. Scores are logits."""

    config: NcfConfig

    def __init__(self, config: NcfConfig, n_items: int, n_users: int) -> None:
        super().__init__(config, n_items, n_users)
        # Each row holds the GMF embedding, then the MLP's: one look-up serves both branches.
        self.sizes = [config.gmf_size, config.mlp_size]
        self.user_embeddings = nn.Parameter(torch.randn(n_users, sum(self.sizes)) * 0.01)
        self.item_embeddings = nn.Parameter(torch.randn(n_items, sum(self.sizes)) * 0.01)
        self.low_rank: LowRankApproximation | None = None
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
        self.low_rank, sample = None, FITTED_USERS + CHECKED_USERS
        if self.tower and self.n_items in LOW_RANK_ITEMS and self.n_users >= sample:
            users = torch.randperm(self.n_users, generator=torch.Generator().manual_seed(0))
            self.low_rank = LowRankApproximation.of(self.score_all(users[:sample]))
        self.score_all_is_exact = self.low_rank is None

    def predict(self, query: Tensor, candidates: Tensor) -> Tensor:
        if self.training and candidates.numel() < self.n_items:
            own = functional.embedding(candidates.ravel(), self.item_embeddings)
            index = torch.arange(len(own), device=own.device).view_as(candidates)
            return self._score(query, *self._item_side(own), index)
        q, projection = self._item_side(self.item_embeddings) if self.training else self.catalogue
        return self._score(query, q, projection, candidates)

    def score_all(self, query: Tensor) -> Tensor:
        if self.low_rank:
            anchors = self.low_rank.anchors.expand(len(query), -1)
            return self.low_rank.estimate(self.predict(query, anchors))
        if self.tower is None:
            users = self.user_embeddings[query] * self.gmf_output
            return torch.addmm(self.output_bias, users, self.catalogue[0].T)
        items = torch.arange(self.n_items)
        parts = query.split(max(PAIRS_PER_BATCH // self.n_items, 1))
        return torch.cat([self.predict(users, items.expand(len(users), -1)) for users in parts])

    def _item_side(self, embeddings: Tensor) -> tuple[Tensor, Projection | None]:
        gmf, mlp = embeddings.split(self.sizes, -1)
        return gmf.contiguous(), self.tower.project_item(mlp) if self.tower else None

    def _score(
        self, users: Tensor, q: Tensor, projection: Projection | None, index: Tensor
    ) -> Tensor:
        gmf, mlp = functional.embedding(users[:, None], self.user_embeddings).split(self.sizes, -1)
        # For rows as short as these, the gradient of `gather` is the quickest on a CPU.
        chosen = q.gather(0, index.reshape(-1, 1).expand(-1, q.shape[1]))
        chosen = chosen.view(*index.shape, q.shape[1])
        scores: Tensor = (gmf * self.gmf_output * chosen).sum(-1) + self.output_bias
        if self.tower is None or projection is None:
            return scores
        return (
            scores
            + self.tower.at(self.tower.project_user(mlp), projection, index) @ self.mlp_output
        )
