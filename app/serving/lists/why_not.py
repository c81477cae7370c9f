"""Why an item is, or is not, in someone's list."""

from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from app import limits
from app.schemas.recommendations import RecommendQuery
from app.serving.lists.builder import ListBuilder
from app.serving.lists.filters import build_rank_request
from app.serving.state.history_cache import PackedHistory, unpack
from deepcf.config import Source
from deepcf.data.events import Role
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
    catalogue, ranker, rank = builder.catalogue, builder.ranker, None
    histories = unpack([builder.with_request_history(query, history)])
    keys = catalogue.keys([item_id])
    (scored,) = ranker.rerank(histories, [keys])
    score = None if np.isnan(scored.scores[0]) else float(scored.scores[0])
    request, (key,) = build_rank_request(catalogue, query.filters, NO_ITEMS), keys
    eligible, events = Eligibility(histories, builder.window, ranker.trend), histories.events
    status: Status
    if key < 0:
        status = "unknown"
    elif not catalogue.available[key]:
        status = "unavailable"
    elif key in events.item[events.role == Role.DISLIKED]:
        status = "disliked"
    elif key in events.item[events.role == Role.UNDONE]:
        status = "returned"
    elif request.seen == "only" and key in events.item and ranker.trend.dormant(keys)[0]:
        status = "dormant"
    elif not eligible(0, request)[key]:
        is_seen = request.seen == "exclude" and key in events.item[histories.seen(builder.window)]
        status = "seen" if is_seen else "filtered"
    else:
        status = "unscored" if score is None else "ranked"
        if not ranker.confirmed()[key] and key not in events.item:
            status = "unconfirmed"
        # The list that was asked for comes first: caps may order a longer one differently.
        for k in (query.filters.k, limits.K):
            filters = query.filters.model_copy(update={"k": k, "explain": False})
            (item_list,) = builder.recommend([query._replace(filters=filters)], [history])
            if item_id in (ids := [entry["item_id"] for entry in item_list["items"]]):
                rank = ids.index(item_id) + 1
                break
    return WhyNot(item_id=item_id, status=status, rank=rank, score=score, source=scored.source)
