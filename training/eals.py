"""eALS, after He et al., "Fast Matrix Factorization for Online Recommendation with Implicit
Feedback" (SIGIR 2016).

It minimises the squared error over every pair. An observed pair has target 1 and weight 1. Any
other has target 0 and a weight that grows with its item's popularity. One factor is solved at a
time, so no matrix is inverted. Users do not depend on each other, so all are solved at once.
"""

import numpy as np

from deepcf.arrays import Floats, Ints
from deepcf.config import EalsConfig
from training.pairs import Pairs


def missing_weights(pairs: Pairs, config: EalsConfig) -> Floats:
    popularity = np.bincount(pairs.item, minlength=pairs.shape[1]) ** config.popularity_power
    return np.asarray(config.missing_weight * popularity / popularity.mean(), dtype=np.float32)


def sweep(users: Floats, items: Floats, pairs: Pairs, config: EalsConfig) -> float:
    """Updates every factor once, in place, and returns the loss for each observed pair."""
    of_item = missing_weights(pairs, config)
    of_user = np.ones(len(users), dtype=np.float32)
    missing = of_item[pairs.item]
    predicted = np.zeros(len(missing), dtype=np.float32)
    for factor in range(users.shape[1]):
        predicted += users[:, factor][pairs.user] * items[:, factor][pairs.item]

    def solve(
        own: Floats, rows: Ints, own_weight: Floats, other: Floats, columns: Ints, gram: Floats
    ) -> None:
        for factor in range(own.shape[1]):
            partner = other[:, factor][columns]
            slope = np.bincount(rows, (1 - (1 - missing) * predicted) * partner, len(own))
            slope -= own_weight * (own @ gram[factor]) + config.weight_decay * own[:, factor]
            curvature = np.bincount(rows, (1 - missing) * partner**2, len(own))
            curvature += own_weight * gram[factor, factor] + config.weight_decay
            change = (slope / np.maximum(curvature, 1e-9)).astype(np.float32)
            own[:, factor] += change
            predicted[:] += change[rows] * partner

    solve(users, pairs.user, of_user, items, pairs.item, items.T * of_item @ items)
    solve(items, pairs.item, of_item, users, pairs.user, users.T @ users)
    everywhere = ((items.T * of_item @ items) * (users.T @ users)).sum()
    observed = ((1 - predicted) ** 2 - missing * predicted**2).sum()
    penalty = config.weight_decay * ((users**2).sum() + (items**2).sum())
    return float(everywhere + observed + penalty) / len(missing)
