"""Makes the lists for a batch of queries, from their histories."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app import limits
from app.schemas.cursor import read_cursor, write_cursor
from app.schemas.recommendations import ItemList, ListEntry, RecommendQuery, RerankQuery
from app.serving.lists.explain import reasons_for
from app.serving.lists.filters import build_rank_request
from app.serving.state.catalogue import Catalogue
from app.serving.state.history_cache import PackedHistory, pack, unpack
from app.serving.state.newest import NewestFirst
from deepcf.arrays import Ints
from deepcf.data.events import Events
from deepcf.data.histories import SeenWindow
from deepcf.ranking.constraints import NO_ITEMS, Ranked, RankRequest
from deepcf.ranking.ranker import Ranker


@dataclass(frozen=True)
class ListBuilder:
    catalogue: Catalogue
    ranker: Ranker
    version: str | None
    newest: NewestFirst
    window: SeenWindow

    def recommend(
        self, queries: Sequence[RecommendQuery], histories: Sequence[PackedHistory]
    ) -> list[ItemList]:
        histories = list(map(self.with_request_history, queries, histories))
        shown = [read_cursor(one.cursor) if one.cursor else NO_ITEMS for one in queries]
        requests = list(map(self._request, queries, shown))
        lists, ids = [], self.catalogue.ids
        for row, ranked in enumerate(self.ranker.top(unpack(histories), requests, self.window)):
            filters = queries[row].filters
            keys = ranked.items.tolist()
            if queries[row].newest:
                ranked = Ranked(ranked.items, np.full(len(keys), np.nan), "newest")
            item_list = self._list(ranked, [ids[key] for key in keys], keys)
            if filters.explain:
                reasons = reasons_for(ranked, unpack([histories[row]]), self.ranker, self.catalogue)
                for entry, reason in zip(item_list["items"], reasons, strict=True):
                    entry["reason"] = reason
            if len(keys) == filters.k and len(shown[row]) + filters.k <= limits.PAGED_ITEMS:
                item_list["next_cursor"] = write_cursor(shown[row].tolist() + keys)
            lists.append(item_list)
        return lists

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
            ids = list(map(kept[row].__getitem__, ranked.items.tolist()))
            lists.append(self._list(ranked, ids, candidates[row][ranked.items].tolist()))
            lists[-1]["dropped"] = dropped[row]
        return lists

    def with_request_history(self, query: RecommendQuery, history: PackedHistory) -> PackedHistory:
        """The user's own events, and then the items that the query names."""
        if not query.history:
            return history
        keys = self.catalogue.keys(query.history)
        keys = keys[keys >= 0]
        start = max(self.window.now, unpack([history]).events.moment.max(initial=0) + 1)
        sent = Events.of(history.owner, keys, start + np.arange(len(keys)))
        return PackedHistory(history.owner, history.events + pack(sent))

    def _request(self, query: RecommendQuery, shown: Ints) -> RankRequest:
        request, trend = build_rank_request(self.catalogue, query.filters, shown), self.ranker.trend
        if query.newest:
            return request._replace(merit=self.newest.merit(self.catalogue, trend.activity))
        return request._replace(merit=trend.within(query.window)) if query.window else request

    def _list(self, ranked: Ranked, ids: list[str], keys: list[int]) -> ItemList:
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
