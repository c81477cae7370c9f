"""Why each item is in a list."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.schemas.recommendations import Reason
from deepcf.arrays import Bools, Floats, Ints
from deepcf.data.histories import Histories
from deepcf.models.related.base import RelatedItems, Subject
from deepcf.models.related.basket import Basket
from deepcf.models.related.similar import TextFallback
from deepcf.ranking.attribution import leave_one_out_attribution
from deepcf.ranking.constraints import Ranked
from deepcf.ranking.ranker import Ranker
from deepcf.topk import IDENTITY_KEYS, top_k_indices

# An item of the user's is named if the listed item is this much less likely without it.
NOTABLE_LOSS = float(np.log(1.05))
NAMED_ITEMS, NOTABLE_COSINE = 3, 0.05
TRENDING_FRACTION, MAX_TRENDING = 0.05, 100
CONTRASTS = 100


def reasons_for(
    ranked: Ranked,
    history: Histories,
    ranker: Ranker,
    chosen: RelatedItems[Any] | None,
    ids: Sequence[str],
) -> list[Reason]:
    """`history` is the one that was scored, by `chosen` or else by the ranker's own scorers."""
    if ranked.source == "newest":
        return [{"kind": "new"} for _ in ranked.items]
    if ranked.source == "history":
        return [{"kind": "viewed"} for _ in ranked.items]
    trend, new = ranker.trend.scores(), ranker.live.indices(ranked.items) >= ranker.live.n_trained
    had = np.isin(ranked.items, history.events.item[history.events.consumed])
    if ranked.source == "trending":
        return [_unscored(trend[key]) for key in ranked.items]
    if chosen or ranked.source == "similarity":
        scorer = chosen or TextFallback(ranker.live)
        subject = scorer.subject(ranker.indexed(history, scorer), ranker.live)
        return _of_related(ranked, subject, had, ids)

    by_trend = top_k_indices(trend, IDENTITY_KEYS, np.ones(len(trend), dtype=bool), CONTRASTS)
    trending = by_trend[: min(int(len(trend) * TRENDING_FRACTION) + 1, MAX_TRENDING)]
    causes = _causes(ranked, history, ranker, by_trend)
    reasons: list[Reason] = []
    for place, key in enumerate(ranked.items.tolist()):
        if key not in causes:
            reasons.append(_unscored(trend[key]))
        elif had[place]:
            reasons.append({"kind": "repeat"})
        elif causes[key]:
            reasons.append({"kind": "history", "item_ids": [ids[k] for k in causes[key]]})
        else:
            reasons.append(
                {"kind": "new" if new[place] else "trend" if key in trending else "taste"}
            )
    return reasons


def _of_related(ranked: Ranked, subject: Subject, had: Bools, ids: Sequence[str]) -> list[Reason]:
    """It names the items that each shares orders with, or else those that it is like."""
    live, candidates = subject.live, subject.live.indices(ranked.items)
    shared = subject.shared_by_item(candidates) if isinstance(subject, Basket) else None
    alike = np.maximum(subject.most_alike(candidates), subject.vector_cosines(candidates) / 2)
    alike[subject.values_at(subject.paired, subject.pair_shares, candidates) > 0] += NOTABLE_COSINE
    names, reasons = [ids[key] for key in live.keys[subject.latest]], list[Reason]()

    def named(strengths: Floats, least: float) -> list[str]:
        order = np.argsort(-strengths, kind="stable")
        return list(dict.fromkeys(names[at] for at in order if strengths[at] >= least))[
            :NAMED_ITEMS
        ]

    for place, key in enumerate(ranked.items):
        if np.isnan(ranked.scores[place]):
            reasons.append(_unscored(live.trend.scores()[key]))
        elif shared is not None and (causes := named(shared[place], 1e-6)):
            reasons.append({"kind": "together", "item_ids": causes})
        elif had[place]:
            reasons.append({"kind": "repeat"})
        elif causes := named(alike[place], NOTABLE_COSINE):
            reasons.append({"kind": "similar", "item_ids": causes})
        else:
            reasons.append(_unscored(live.trend.scores()[key]))
    return reasons


def _unscored(trend: float) -> Reason:
    return {"kind": "trend" if trend > 0 else "filler"}


def _causes(
    ranked: Ranked, history: Histories, ranker: Ranker, contrasts: Ints
) -> dict[int, list[int]]:
    """For each scored item. Best-sellers join the comparison, or a uniform list would hide all."""
    scored = ranked.items[~np.isnan(ranked.scores)]
    if not len(scored):
        return {}
    if ranker.model and not ranker.model.scores_untrained:
        contrasts = contrasts[ranker.live.indices(contrasts) < ranker.live.n_trained]
    contrasts = np.setdiff1d(contrasts, np.append(scored, history.events.item))
    recent, losses = leave_one_out_attribution(ranker, history, np.append(scored, contrasts))
    causes = {}
    for key, loss in zip(scored.tolist(), losses.T, strict=False):
        strongest = np.argsort(-loss, kind="stable")[:NAMED_ITEMS]
        causes[key] = recent[strongest[loss[strongest] > NOTABLE_LOSS]].tolist()
    return causes
