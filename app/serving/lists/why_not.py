"""Why an item is, or is not, in someone's list."""

from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from app import limits
from app.schemas.recommendations import RecommendQuery
from app.serving.lists.builder import ListBuilder
from app.serving.state.history_cache import PackedHistory, unpack
from deepcf.arrays import Ints
from deepcf.config import Source
from deepcf.data.events import Role
from deepcf.data.histories import Histories
from deepcf.ranking.constraints import NO_ITEMS, Eligibility

Status = Literal[
    "ranked",
    "seen",
    "disliked",
    "returned",
    "unavailable",
    "dormant",
    "filtered",
    "unknown",
    "unconfirmed",
    "unscored",
    "not-recommendable",
    "subject",
    "variant",
    "near-copy",
]


class WhyNot(TypedDict):
    item_id: str
    status: Status
    rank: int | None
    score: float | None
    source: Source


def why_not(
    builder: ListBuilder, query: RecommendQuery, history: PackedHistory, item_id: str
) -> WhyNot:
    keys, full = builder.catalogue.keys([item_id]), builder.with_request_history(query, history)
    subject = unpack([builder.subject(query, full)])
    (scored,) = builder.ranker.rerank(subject, [keys], builder.scorer(query.kind))
    score = None if np.isnan(scored.scores[0]) else float(scored.scores[0])
    histories, rank = unpack([full]), None

    def listed(**changes: object) -> list[str]:
        filters = query.filters.model_copy(update={"explain": False, **changes})
        (item_list,) = builder.recommend([query._replace(filters=filters)], [history])
        return [entry["item_id"] for entry in item_list["items"]]

    if (status := _barred(builder, query, histories, keys)) is None:
        status = "unscored" if score is None else "ranked"
        if not builder.ranker.confirmed()[keys[0]] and keys[0] not in histories.events.item:
            status = "unconfirmed"
        # The list that was asked for comes first: caps may order a longer one differently.
        if item_id not in (ids := listed()):
            if item_id in listed(diversity=0.0):
                status = "near-copy"
            ids = listed(k=limits.K)
        rank = ids.index(item_id) + 1 if item_id in ids and status != "near-copy" else None
        variants = builder.catalogue.content.variants_of(keys)
        if item_id not in ids and np.isin(variants, builder.catalogue.keys(ids)).any():
            status = status if query.filters.variants else "variant"
    return WhyNot(item_id=item_id, status=status, rank=rank, score=score, source=scored.source)


def _barred(
    builder: ListBuilder, query: RecommendQuery, history: Histories, keys: Ints
) -> Status | None:
    """What makes the item ineligible, if anything does."""
    (key,), events, live = keys, history.events, builder.ranker.live
    request = builder.request(query, NO_ITEMS)
    eligible = Eligibility(history, builder.window, live)
    if key < 0:
        return "unknown"
    if key in live.content.fees:
        return "not-recommendable"
    if not builder.catalogue.available[key]:
        return "unavailable"
    if key in request.apart:
        return "subject"
    if key in events.item[events.role == Role.DISLIKED]:
        return "disliked"
    if key in events.item[events.role == Role.UNDONE]:
        return "returned"
    if request.seen == "only" and key in events.item and live.trend.dormant(keys)[0]:
        return "dormant"
    if eligible(0, request)[key]:
        return None
    if request.seen == "exclude" and key in events.item[history.seen(builder.window)]:
        return "seen"
    return "variant" if eligible(0, request._replace(variants=True))[key] else "filtered"
