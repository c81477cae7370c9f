"""Makes the lists for a batch of queries, from their histories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from app import limits
from app.schemas.cursor import read_cursor, write_cursor
from app.schemas.recommendations import ItemList, Kind, ListEntry, RecommendQuery, RerankQuery
from app.serving.lists.explain import reasons_for
from app.serving.lists.filters import build_rank_request
from app.serving.state.catalogue import Catalogue
from app.serving.state.field_cache import ReadFields
from app.serving.state.history_cache import NO_HISTORY, PackedHistory, pack, unpack
from app.serving.state.newest import NewestFirst
from deepcf.activity.orders import Orders
from deepcf.arrays import Ints, distinct
from deepcf.data.events import Events, Role
from deepcf.data.histories import SeenWindow
from deepcf.models.related.base import RelatedItems
from deepcf.models.related.basket import BasketCompletion
from deepcf.models.related.similar import SimilarItems
from deepcf.ranking.blend import blended
from deepcf.ranking.constraints import NO_ITEMS, Ranked, RankRequest
from deepcf.ranking.diversity import BASKET_DIVERSITY
from deepcf.ranking.ranker import Ranker

UNSCORED = ("trending", "newest", "recently-viewed")


def add_cursor(item_list: ItemList, shown: Ints, keys: list[int], k: int) -> None:
    if len(keys) == k and len(shown) + k <= limits.PAGED_ITEMS:
        item_list["next_cursor"] = write_cursor(shown.tolist() + keys)


@dataclass(frozen=True)
class ListBuilder:
    catalogue: Catalogue
    ranker: Ranker
    orders: Orders
    version: str | None
    newest: NewestFirst
    window: SeenWindow
    read_fields: ReadFields

    def recommend(
        self, queries: Sequence[RecommendQuery], histories: Sequence[PackedHistory]
    ) -> list[ItemList]:
        """The queries are all of one kind."""
        shown = [read_cursor(one.cursor) if one.cursor else NO_ITEMS for one in queries]
        lists = []
        for row, (item_list, keys) in enumerate(self.listed(queries, histories, shown)):
            add_cursor(item_list, shown[row], keys, queries[row].filters.k)
            lists.append(item_list)
        self.add_fields(lists, [query.filters.fields for query in queries])
        return lists

    def listed(
        self,
        queries: Sequence[RecommendQuery],
        histories: Sequence[PackedHistory],
        shown: Sequence[Ints],
    ) -> list[tuple[ItemList, list[int]]]:
        """Each list with its items' keys, and as yet with no cursor or fields."""
        kind, scorer = queries[0].kind, self.scorer(queries[0].kind)
        histories = list(map(self.with_request_history, queries, histories, strict=True))
        subjects = list(map(self.subject, queries, histories, strict=True))
        requests, warnings = zip(
            *map(self.request, queries, shown, histories, strict=True), strict=True
        )
        about = None if kind == "for-you" else (scorer, unpack(subjects))
        lists, ids = [], self.catalogue.ids
        for row, ranked in enumerate(
            self.ranker.top(unpack(histories), requests, self.window, about)
        ):
            keys = ranked.items.tolist()
            if kind == "newest":
                ranked = Ranked(ranked.items, np.full(len(keys), np.nan), "newest")
            item_list = self.item_list(ranked, [ids[key] for key in keys], keys)
            if queries[row].filters.explain:
                reasons = reasons_for(ranked, unpack([subjects[row]]), self.ranker, scorer, ids)
                for entry, reason in zip(item_list["items"], reasons, strict=True):
                    entry["reason"] = reason
            if warnings[row]:
                item_list["warnings"] = warnings[row]
            lists.append((item_list, keys))
        return lists

    def add_fields(self, lists: Sequence[ItemList], names: Sequence[Sequence[str]]) -> None:
        """Gives the entries of each list those of its named attributes that they have."""
        key_of = self.catalogue.key_of
        wanted = [
            (entry, key_of[entry["item_id"]], own)
            for item_list, own in zip(lists, names, strict=True)
            if own
            for entry in item_list["items"]
        ]
        if wanted:
            known = self.catalogue.fields.load((key for _, key, _ in wanted), self.read_fields)
            for entry, key, own in wanted:
                held = known.get(key, {})
                entry["attributes"] = {name: held[name] for name in own if name in held}

    def rerank(
        self, queries: Sequence[RerankQuery], histories: Sequence[PackedHistory]
    ) -> list[ItemList]:
        kept, candidates, dropped = [], [], []
        for query in queries:
            ids, gone = list(dict.fromkeys(query.items)), []
            keys = self.catalogue.keys(ids)
            keep = self.catalogue.listed(keys)
            if not keep.all():
                gone = [item_id for item_id, stays in zip(ids, keep, strict=True) if not stays]
                ids = [item_id for item_id, stays in zip(ids, keep, strict=True) if stays]
            kept.append(ids)
            candidates.append(keys[keep])
            dropped.append(gone)
        lists = []
        for row, ranked in enumerate(self.ranker.rerank(unpack(histories), candidates)):
            if (scores := queries[row].scores) is not None:
                # Of an item that is named twice, the first score counts.
                theirs = dict(zip(queries[row].items[::-1], scores[::-1], strict=True))
                given = np.array([theirs[item_id] for item_id in kept[row]], dtype=float)
                ranked = blended(ranked, given, queries[row].weight)
            ids = list(map(kept[row].__getitem__, ranked.items.tolist()))
            lists.append(self.item_list(ranked, ids, candidates[row][ranked.items].tolist()))
            lists[-1]["dropped"] = dropped[row]
        return lists

    def with_request_history(self, query: RecommendQuery, history: PackedHistory) -> PackedHistory:
        """The user's own events, and then the items that the query names."""
        if not query.history:
            return history
        keys = self.catalogue.keys(query.history)
        keys = keys[keys >= 0]
        return self._followed_by(history, keys, np.arange(len(keys)))

    def scorer(self, kind: Kind) -> RelatedItems[Any] | None:
        """None where it is the ranker's own."""
        if kind == "similar":
            return SimilarItems(self.ranker.model, self.ranker.live, self.orders)
        of_orders = kind in ("together", "basket")
        return BasketCompletion(self.ranker.model, self.orders) if of_orders else None

    def subject(self, query: RecommendQuery, history: PackedHistory) -> PackedHistory:
        """The history that is scored. It ends in the item or the basket that the list is about."""
        if query.kind == "for-you":
            return history
        if query.kind in UNSCORED:
            return NO_HISTORY
        keys = distinct(self.catalogue.keys(query.subject))
        keys = keys[(keys >= 0) & ~np.isin(keys, self.catalogue.content.fees)]
        personal = query.kind == "basket" and len(keys)
        return self._followed_by(history if personal else NO_HISTORY, keys, 0 * keys)

    def _followed_by(self, history: PackedHistory, keys: Ints, steps: Ints) -> PackedHistory:
        start = max(self.window.now, int(unpack([history]).events.moment.max(initial=0)) + 1)
        sent = Events.of(history.owner, keys, start + steps)
        return PackedHistory(history.owner, history.events + pack(sent))

    def request(
        self, query: RecommendQuery, shown: Ints, history: PackedHistory
    ) -> tuple[RankRequest, list[str]]:
        """Also gives the list's warnings."""
        apart = np.append(shown, self.catalogue.keys(query.subject)) if query.subject else shown
        apart = np.append(apart, query.apart) if query.apart else apart
        request, warnings = build_rank_request(self.catalogue, query, apart)
        if query.kind in ("together", "basket"):
            request = request._replace(usual_diversity=BASKET_DIVERSITY)
        elif query.kind == "recently-viewed":
            events = unpack([history]).events
            viewed = dict.fromkeys(events.item[events.role == Role.BROWSED][::-1].tolist())
            request = request._replace(order=np.fromiter(viewed, np.int32))
        elif query.kind == "newest":
            merit = self.newest.merit(self.catalogue, self.ranker.trend.activity)
            request = request._replace(merit=merit)
        elif query.window:
            request = request._replace(merit=self.ranker.trend.within(query.window))
        return request, warnings

    def item_list(self, ranked: Ranked, ids: list[str], keys: list[int]) -> ItemList:
        scores, titles = ranked.scores.tolist(), self.catalogue.titles
        if math.isnan(sum(scores)):
            scores = [None if math.isnan(score) else score for score in scores]
        entries: list[ListEntry] = [
            {"item_id": item_id, "score": score, "title": title}
            if key >= 0 and (title := titles[key])
            else {"item_id": item_id, "score": score}
            for item_id, key, score in zip(ids, keys, scores, strict=True)
        ]
        return {"model_version": self.version, "source": ranked.source, "items": entries}
