"""Why an item is, or is not, in someone's list."""

from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from app import limits
from app.schemas.recommendations import Recommend
from app.serving.lists.builder import Lister
from app.serving.lists.filters import ask_for
from app.serving.state.history_cache import History, unpack
from deepcf.data.events import Role
from deepcf.ranking.constraints import NO_ITEMS, Eligibility

Status = Literal[
    "ranked", "seen", "disliked", "returned", "unavailable", "filtered", "unknown", "unscored"
]


class Standing(TypedDict):
    item_id: str
    status: Status
    rank: int | None
    score: float | None
    source: Literal["model", "trending"]


def standing_of(lister: Lister, question: Recommend, history: History, item_id: str) -> Standing:
    catalogue, rank = lister.catalogue, None
    visited, keys = unpack([lister.with_visit(question, history)]), catalogue.keys([item_id])
    (scored,) = lister.ranker.rerank(visited, [keys])
    score = None if np.isnan(scored.scores[0]) else float(scored.scores[0])
    ask, (key,) = ask_for(catalogue, question.filters, NO_ITEMS), keys
    eligible, events = Eligibility(visited, lister.clock), visited.events
    status: Status
    if key < 0:
        status = "unknown"
    elif not catalogue.available[key]:
        status = "unavailable"
    elif key in events.item[events.role == Role.DISLIKED]:
        status = "disliked"
    elif key in events.item[events.role == Role.UNDONE]:
        status = "returned"
    elif not eligible(0, ask)[key]:
        is_seen = ask.seen == "exclude" and key in events.item[visited.seen(lister.clock)]
        status = "seen" if is_seen else "filtered"
    else:
        status = "unscored" if score is None else "ranked"
        # The list that was asked for comes first: caps may order a longer one differently.
        for k in (question.filters.k, limits.K):
            filters = question.filters.model_copy(update={"k": k, "explain": False})
            (answer,) = lister.recommend([question._replace(filters=filters)], [history])
            if item_id in (ids := [entry["item_id"] for entry in answer["items"]]):
                rank = ids.index(item_id) + 1
                break
    return Standing(item_id=item_id, status=status, rank=rank, score=score, source=scored.source)
