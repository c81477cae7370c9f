"""Why an item is, or is not, in someone's list."""

from typing import Literal, TypedDict

import numpy as np

from app import limits
from app.schemas.recommendations import Filters, RecommendQuery
from app.serving.lists.builder import ListBuilder
from app.serving.lists.filters import tests_of
from app.serving.state.catalogue import Catalogue
from app.serving.state.history_cache import NO_HISTORY, PackedHistory, unpack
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
    "capped",
    "outboosted",
]


class WhyNot(TypedDict):
    item_id: str
    status: Status
    listed: bool
    rules: list[str]  # those that keep it out, as they are written in a query string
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
    histories, key = unpack([full]), int(keys[0])
    answer = WhyNot(
        item_id=item_id,
        status="unscored" if score is None else "ranked",
        listed=False,
        rules=[],
        rank=None,
        score=score,
        source=scored.source,
    )
    if barred := _barred(builder, query, histories, keys):
        answer["status"] = barred
        if barred == "filtered":
            answer["rules"] = _failed_filters(builder.catalogue, query.filters, key)
        return answer
    if not builder.ranker.confirmed()[key] and key not in histories.events.item:
        answer["status"] = "unconfirmed"
    _place(answer, builder, query, history, key)
    return answer


def _place(
    answer: WhyNot, builder: ListBuilder, query: RecommendQuery, history: PackedHistory, key: int
) -> None:
    """Fills in where an eligible item ranks, or what takes its place."""
    catalogue, filters = builder.catalogue, query.filters

    def listed(**changes: object) -> list[int]:
        changed = filters.model_copy(update={"explain": False, "fields": [], **changes})
        (item_list,) = builder.recommend([query._replace(filters=changed)], [history])
        return [catalogue.key_of[entry["item_id"]] for entry in item_list["items"]]

    if key in (shown := listed()):
        answer["listed"], answer["rank"] = True, shown.index(key) + 1
        return
    order = listed(k=limits.K, cap=[], diversity=0.0)
    ahead = order[: order.index(key)] if key in order else order
    passed_over = key in order and not set(shown) <= set(ahead)
    if passed_over and (full := _full_caps(catalogue, filters, key, shown)):
        answer["status"], answer["rules"] = "capped", full
    elif passed_over and key in listed(diversity=0.0):
        answer["status"] = "near-copy"
    elif key in order:
        answer["rank"] = max(len(ahead), len(shown)) + 1
    elif not filters.variants and set(order) & {*catalogue.content.variants_of(np.array([key]))}:
        answer["status"] = "variant"
    if not passed_over and filters.boost and key in listed(boost=[]):
        answer["status"], answer["rules"] = "outboosted", _boosts(catalogue, filters, key, shown)


def _failed_filters(catalogue: Catalogue, filters: Filters, key: int) -> list[str]:
    tests = tests_of(catalogue, filters)
    failed = [rule for test in tests if (key in test.keys) != test.passing for rule in test.rules]
    if (item_id := catalogue.ids[key]) in filters.exclude:
        failed.append(f"exclude={item_id}")
    return failed or [f"seen={filters.seen}"]


def _full_caps(catalogue: Catalogue, filters: Filters, key: int, shown: list[int]) -> list[str]:
    full = []
    for cap in filters.cap:
        own, *others = catalogue.attribute(cap.name).codes_of(np.array([key, *shown]))
        if any(sum(code in codes for codes in others) >= cap.count for code in own):
            full.append(f"cap={cap}")
    return full


def _boosts(catalogue: Catalogue, filters: Filters, key: int, shown: list[int]) -> list[str]:
    """Those that lower the item against one that is listed."""
    against = []
    for boost in filters.boost:
        own, *others = np.isin([key, *shown], catalogue.having(boost.name, [boost.value]))
        if boost.factor != 1 and own == (boost.factor < 1) and (not own) in others:
            against.append(f"boost={boost}")
    return against


def _barred(
    builder: ListBuilder, query: RecommendQuery, history: Histories, keys: Ints
) -> Status | None:
    """What makes the item ineligible, if anything does."""
    (key,), events, live = keys, history.events, builder.ranker.live
    request, _ = builder.request(query, NO_ITEMS, NO_HISTORY)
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
