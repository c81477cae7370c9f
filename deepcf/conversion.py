"""Converts the tensors of a checkpoint in format 1, which had no live features, as it loads."""

import torch
from torch import Tensor

from deepcf.config import LiveConfig, ModelConfig
from deepcf.models.live.feature_names import (
    CANDIDATE_FEATURES,
    FIRST_LIVE,
    FIRST_UNTRAINED,
    N_FEATURES,
    N_NEIGHBOUR,
    N_USER,
    User,
)
from deepcf.models.live.head import Head, initial_weight

# Where its features lie among today's.
CANDIDATE = torch.arange(FIRST_LIVE)
USER = torch.tensor([*range(User.BROWSING + 1), *range(N_USER - N_NEIGHBOUR, N_USER)])
BOTH = torch.cat([CANDIDATE, N_FEATURES + USER])


def from_format_1(
    config: ModelConfig,
    n_items: int,
    weights: dict[str, Tensor],
    derived: dict[str, Tensor],
) -> None:
    """A trained item keeps its score. An untrained one is scored with the starting weights."""
    weights["confirmed"] = torch.ones(n_items, dtype=torch.bool)
    if not isinstance(config, LiveConfig):
        return
    head = Head(config)
    places = {
        "weights": (CANDIDATE,),
        "used": (CANDIDATE,),
        "centre": (BOTH,),
        "scale": (BOTH,),
        "user_weights": (USER[:, None], CANDIDATE),
        "candidate_layer.weight": (slice(None), CANDIDATE),
        "user_layer.weight": (slice(None), USER),
    }
    for part, place in places.items():
        widened = torch.zeros_like(head.state_dict()[part])
        widened[place] = weights[f"head.{part}"]
        weights[f"head.{part}"] = widened
    untrained = list(CANDIDATE_FEATURES)[FIRST_UNTRAINED:]
    weights["head.weights"][FIRST_UNTRAINED:] = torch.tensor(list(map(initial_weight, untrained)))
    weights["head.used"][FIRST_UNTRAINED:] = 1
    if derived:
        head.load_state_dict({part: weights[f"head.{part}"] for part in head.state_dict()})
        shared = head.requires_grad_(False).project_item(torch.zeros(1, config.gmf_size + 1))
        derived["value"] = torch.cat([derived["value"], shared.value])
        derived["log_mass"] = torch.cat([derived["log_mass"], shared.log_mass])
