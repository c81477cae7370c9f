"""Each model's settings, from the shape of the data. None depends on which data set it is."""

from typing import Any

import numpy as np

from deepcf.config import ModelName
from deepcf.data.histories import Histories
from deepcf.errors import DeepCFError
from training.hyperparams.live_defaults import live_settings
from training.hyperparams.options import Options

PAPER_FACTORS = 16
# In eALS, the unobserved pairs together weigh about this many times the observed ones.
MISSING_PER_OBSERVED = 4.5
# The paper's five networks: whether each has a GMF branch, an MLP branch, and attention.
BRANCHES: dict[ModelName, tuple[bool, bool, bool]] = {
    "gmf": (True, False, False),
    "mlp": (False, True, False),
    "mlp-a": (False, True, True),
    "neumf": (True, True, False),
    "deepcf-a": (True, True, True),
}


def settings_for(
    name: ModelName, options: Options, histories: Histories, n_items: int, seconds: float
) -> dict[str, Any]:
    given = options.given
    if name == "deepcf-a-live":
        recency = "recency" not in (options.without or ())
        return live_settings(histories, n_items, seconds, recency=recency) | given
    if name in BRANCHES:
        return _sampling(len(histories.events)) | _paper_network(name, given)
    if name == "eals":
        density = len(histories.events) / (len(histories) * n_items)
        return {"missing_weight": min(MISSING_PER_OBSERVED * density, 0.5)} | given
    return _sampling(len(histories.events)) | given if name == "bpr" else given


def _sampling(n_events: int) -> dict[str, Any]:
    return {
        "negatives": 4,
        "batch_size": int(np.clip(n_events // 50, 640, 20_480)),
        "learning_rate": 0.01,
        "weight_decay": 0.1,
        "epochs": 15,
    }


def _paper_network(name: ModelName, given: dict[str, Any]) -> dict[str, Any]:
    has_gmf, has_mlp, attention = BRANCHES[name]
    unused = {"gmf_size": not has_gmf, "pretrain": not (has_gmf and has_mlp)}
    unused |= dict.fromkeys(["mlp_size", "layers", "dropout"], not has_mlp)
    for option in given:
        if unused.get(option) or (option.endswith("_size") and given[option] == 0):
            raise DeepCFError(
                f"The option {option.replace('_', '-')} does not suit {name}; leave it out."
            )
    factors = given.pop("factors", PAPER_FACTORS)
    return {
        "gmf_size": (max(factors // 2, 1) if has_mlp else factors) * has_gmf,
        "mlp_size": 2 * factors * has_mlp,
        "layers": (4 * factors, 2 * factors, factors),
        "attention": attention,
        "dropout": 0.0,
    } | given
