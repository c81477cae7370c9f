"""Which of a user's items put each item in their list, found by taking them away in turn."""

import numpy as np
from scipy.special import log_softmax

from deepcf.arrays import Floats, Ints
from deepcf.data.histories import Histories
from deepcf.ranking.ranker import Ranker

RECENT_ITEMS = 32


def leave_one_out_attribution(
    ranker: Ranker, history: Histories, candidates: Ints
) -> tuple[Ints, Floats]:
    """The user's recent items, and [those, candidates]: the log-likelihood lost without each.

    Likelihoods are taken among the candidates, which must all have a score.
    """
    items = history.events.item[history.events.weight > 0][::-1]
    recent = items[np.sort(np.unique(items, return_index=True)[1])][:RECENT_ITEMS]
    copies = history.take(np.zeros(len(recent) + 1, dtype=np.int64))
    copies = copies.where(copies.events.item != np.append(-1, recent)[copies.row])
    scores = np.empty((len(copies), len(candidates)))
    for row, ranked in enumerate(ranker.rerank(copies, [candidates] * len(copies))):
        scores[row, ranked.items] = ranked.scores
    likelihood = log_softmax(scores, axis=1)
    return recent, likelihood[0] - likelihood[1:]
