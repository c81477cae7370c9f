"""Mixes the model's scores with those of the caller's own search engine."""

import numpy as np

from deepcf.arrays import Floats
from deepcf.ranking.constraints import Ranked
from deepcf.ranking.ranker import in_order


def blended(ranked: Ranked, theirs: Floats, weight: float) -> Ranked:
    """Both are standardised first, so neither one's scale matters. `weight` is the model's share.

    `theirs` is by position among the candidates. One with no score takes the model's lowest.
    """
    ours = np.empty(len(theirs))
    ours[ranked.items] = ranked.scores
    scored = ours[~np.isnan(ours)]
    ours[np.isnan(ours)] = scored.min() if len(scored) else 0.0
    return in_order(weight * _standard(ours) + (1 - weight) * _standard(theirs), ranked.source)


def _standard(scores: Floats) -> Floats:
    if not len(scores) or scores.min() == scores.max():
        return np.zeros(len(scores))
    return np.asarray((scores - scores.mean()) / scores.std())
