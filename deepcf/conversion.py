"""Converts the tensors of an older checkpoint as it loads.

Format 1 had no live features, and format 2 no text and no weights for baskets.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from deepcf.config import LiveConfig, ModelConfig
from deepcf.models.layers.basket_network import BasketNetwork
from deepcf.models.live.encoder import HistoryEncoder
from deepcf.models.live.feature_names import (
    CANDIDATE_FEATURES,
    FEATURE_NAMES,
    FIRST_LIVE,
    FIRST_TEXT,
    N_FEATURES,
    N_NEIGHBOUR,
    N_USER,
    User,
)
from deepcf.models.live.head import Head, initial_weight

# By format: how many of today's features of a candidate it had, and which of those of a user.
CANDIDATE = {1: FIRST_LIVE, 2: FIRST_TEXT}
USER = {1: [*range(User.BROWSING + 1), *range(N_USER - N_NEIGHBOUR, N_USER)], 2: range(N_USER)}


def convert(
    old: int,
    config: ModelConfig,
    n_items: int,
    weights: dict[str, Tensor],
    derived: dict[str, Tensor],
) -> None:
    """A trained item keeps its score. An untrained one is scored with the starting weights."""
    weights |= BasketNetwork().state_dict(prefix="basket.")
    if old == 1:
        weights["confirmed"] = torch.ones(n_items, dtype=torch.bool)
    if not isinstance(config, LiveConfig):
        return
    empty = HistoryEncoder(config, 0).state_dict()
    weights |= {f"encoder.{name}": empty[name] for name in empty if name.startswith("terms.")}
    weights["encoder.described"] = empty["described"]
    weights["encoder.fingerprints"] = torch.zeros(n_items, dtype=torch.int64)
    head = _widened_head(config, weights, CANDIDATE[old], USER[old])
    if old == 1 and derived:
        shared = head.requires_grad_(False).project_item(torch.zeros(1, config.gmf_size + 1))
        derived["value"] = torch.cat([derived["value"], shared.value])
        derived["log_mass"] = torch.cat([derived["log_mass"], shared.log_mass])


def _widened_head(
    config: LiveConfig, weights: dict[str, Tensor], n_old: int, of_user: Sequence[int]
) -> Head:
    head, candidate, user = Head(config), torch.arange(n_old), torch.tensor(of_user)
    both = torch.cat([candidate, N_FEATURES + user])
    places = {
        "weights": (candidate,),
        "used": (candidate,),
        "centre": (both,),
        "scale": (both,),
        "user_weights": (user[:, None], candidate),
        "candidate_layer.weight": (slice(None), candidate),
        "user_layer.weight": (slice(None), user),
    }
    for part, place in places.items():
        widened = torch.zeros_like(head.state_dict()[part])
        widened[place] = weights[f"head.{part}"]
        weights[f"head.{part}"] = widened
    for at in range(n_old, len(CANDIDATE_FEATURES)):
        if FEATURE_NAMES[at].startswith(("untrained.", "cold.")):
            weights["head.weights"][at] = initial_weight(FEATURE_NAMES[at])
            weights["head.used"][at] = 1
    head.load_state_dict({part: weights[f"head.{part}"] for part in head.state_dict()})
    return head
