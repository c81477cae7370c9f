"""The MLP-A branch and the output layer of `deepcf-a-live`."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from deepcf.config import LiveConfig
from deepcf.models.layers.tower import Projection, Tower
from deepcf.models.live.feature_names import CANDIDATE_FEATURES, N_FEATURES, N_USER

# By the start of a feature's name. Training corrects them, and the less so the less data it has.
INITIAL_WEIGHTS = {
    "gmf": 0.25,
    "neighbour.lasting": 0.5,
    "neighbour.recent": 0.1,
    "neighbour.transition": 0.1,
    "live.trend": 0.1,
    "live.burst": 0.3,
    "live.age": -0.1,
    "pair.": 0.05,
    "pair.recent_share": 0.15,
    "untrained.flag": -1.5,
    "untrained.people": 0.5,
    "untrained.pair_share": 0.5,
    "untrained.source_pair_share": 0.5,
    "text.recent": 0.2,
    "text.best": 0.1,
    "cold.text": 0.6,
    "cold.launched": 1.5,
    "cold.crowding": -1.0,
    "cold.source_text": 0.6,
    "cold.source_labels": 1.0,
}


def initial_weight(feature: str) -> float:
    return sum(weight for start, weight in INITIAL_WEIGHTS.items() if feature.startswith(start))


class UserSide(NamedTuple):
    """All that is the same for each of a user's candidates."""

    weights: Tensor  # [rows, N_FEATURES], of the linear part
    projection: Projection
    layer: Tensor  # [N_FEATURES, hidden], and its bias [rows, 1, hidden]
    shift: Tensor


class Head(nn.Module):
    """score = output layer over [GMF; features; MLP-A's last hidden layer].

    MLP-A reads a user's and an item's embedding through attention, and the features beside them.
    The weights of GMF and the features vary with the user, but stay linear in the item. So that
    part can be computed for the whole catalogue, to find the candidates.
    """

    used: Tensor  # [N_FEATURES]
    centre: Tensor  # [N_FEATURES + N_USER]
    scale: Tensor

    def __init__(self, config: LiveConfig) -> None:
        super().__init__()
        self.deep_share = float("mlp-a" not in config.without)
        self.user_embedding = nn.Parameter(
            torch.randn(config.gmf_size + 1, config.mlp_size) * 0.005
        )
        self.item_embedding = nn.Parameter(
            torch.randn(config.gmf_size + 1, config.mlp_size) * 0.005
        )
        self.tower = Tower(config.mlp_size, config.layers, attention=True)
        self.candidate_layer = nn.Linear(N_FEATURES, config.layers[0], bias=False)
        self.user_layer = nn.Linear(N_USER, config.layers[0], bias=False)
        self.hidden_weights = nn.Parameter(torch.zeros(config.layers[-1]))
        self.weights = nn.Parameter(torch.tensor(list(map(initial_weight, CANDIDATE_FEATURES))))
        self.user_weights = nn.Parameter(torch.zeros(N_USER, N_FEATURES))
        self.register_buffer(
            "used",
            torch.tensor(
                [float(part not in config.without) for part in CANDIDATE_FEATURES.values()]
            ),
        )
        self.register_buffer("centre", torch.zeros(N_FEATURES + N_USER))
        self.register_buffer("scale", torch.zeros(N_FEATURES + N_USER))

    def calibrate(self, features: Tensor, user: Tensor) -> None:
        """Standardises each input. One that never varied in training is ignored from now on."""
        spread = torch.cat([features.std(0, correction=0) * self.used, user.std(0, correction=0)])
        self.centre = torch.cat([features.mean(0), user.mean(0)])
        self.scale = torch.where(spread > 1e-5, 1 / spread.clamp(min=0.3), 0.0)

    def project_item(self, q: Tensor) -> Projection:
        return self.tower.project_item(q @ self.item_embedding)

    def user_side(self, p: Tensor, user: Tensor) -> UserSide:
        centre, scale = self.centre, self.scale
        standard = ((user - centre[N_FEATURES:]) * scale[N_FEATURES:]).clamp(-3, 3)
        weights = torch.addmm(self.weights, standard, self.user_weights, alpha=0.3) * self.used
        layer = self.candidate_layer.weight * scale[:N_FEATURES]
        shift = functional.linear(standard, self.user_layer.weight, -layer.mv(centre[:N_FEATURES]))
        projection = self.tower.project_user((p @ self.user_embedding).unsqueeze(1))
        return UserSide(weights, projection, layer.T, shift.unsqueeze(1))

    def forward(
        self, user: UserSide, items: Projection, index: Tensor, features: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The linear part of the scores and MLP-A's part, each [rows, candidates]."""
        linear = torch.linalg.vecdot(features, user.weights.unsqueeze(1))
        hidden = self.tower.at(
            user.projection, items, index, (features @ user.layer).add_(user.shift)
        )
        return linear, hidden @ (self.hidden_weights * self.deep_share)
