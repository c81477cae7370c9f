"""Why each item is in a list."""

import numpy as np

from app.schemas.recommendations import Reason
from app.serving.state.catalogue import Catalogue
from deepcf.arrays import Ints
from deepcf.data.histories import Histories
from deepcf.ranking.attribution import leave_one_out_attribution
from deepcf.ranking.constraints import Ranked
from deepcf.ranking.ranker import Ranker
from deepcf.topk import IDENTITY_KEYS, top_k_indices

# An item of the user's is named if the listed item is this much less likely without it.
NOTABLE_LOSS = float(np.log(1.05))
NAMED_ITEMS = 3
TRENDING_FRACTION, MAX_TRENDING = 0.05, 100
CONTRASTS = 100


def reasons_for(
    ranked: Ranked, history: Histories, ranker: Ranker, catalogue: Catalogue
) -> list[Reason]:
    if ranked.source == "newest":
        return [{"kind": "new"} for _ in ranked.items]
    trend, new = ranker.trend.scores(), ranker.live.indices(ranked.items) >= ranker.live.n_trained
    had = np.isin(ranked.items, history.events.item[history.events.consumed])
    if ranked.source == "trending":
        return [_unscored(key, ranker) for key in ranked.items]

    by_trend = top_k_indices(trend, IDENTITY_KEYS, np.ones(len(trend), dtype=bool), CONTRASTS)
    trending = by_trend[: min(int(len(trend) * TRENDING_FRACTION) + 1, MAX_TRENDING)]
    causes = _causes(ranked, history, ranker, by_trend)
    reasons: list[Reason] = []
    for place, key in enumerate(ranked.items.tolist()):
        if key not in causes:
            reasons.append(_unscored(key, ranker))
        elif had[place]:
            reasons.append({"kind": "repeat"})
        elif causes[key]:
            reasons.append({"kind": "history", "item_ids": [catalogue.ids[k] for k in causes[key]]})
        else:
            reasons.append(
                {"kind": "new" if new[place] else "trend" if key in trending else "taste"}
            )
    return reasons


def _unscored(key: int, ranker: Ranker) -> Reason:
    return {"kind": "trend" if ranker.trend.scores()[key] > 0 else "filler"}


def _causes(
    ranked: Ranked, history: Histories, ranker: Ranker, contrasts: Ints
) -> dict[int, list[int]]:
    """For each scored item. Best-sellers join the comparison, or a uniform list would hide all."""
    scored = ranked.items[~np.isnan(ranked.scores)]
    if not len(scored):
        return {}
    contrasts = np.setdiff1d(
        contrasts[ranker.index(contrasts) >= 0], np.append(scored, history.events.item)
    )
    recent, losses = leave_one_out_attribution(ranker, history, np.append(scored, contrasts))
    causes = {}
    for key, loss in zip(scored.tolist(), losses.T, strict=False):
        strongest = np.argsort(-loss, kind="stable")[:NAMED_ITEMS]
        causes[key] = recent[strongest[loss[strongest] > NOTABLE_LOSS]].tolist()
    return causes
