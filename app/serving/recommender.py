"""Turns a batch of queries into lists, from caches that it first proves fresh."""

from collections import defaultdict, deque
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from app.errors import NotFoundError
from app.schemas.list_ids import Served, signer_for
from app.schemas.placements import PageLists, PageQuery, Placement
from app.schemas.recommendations import Filters, ItemList, RecommendQuery, RerankQuery
from app.schemas.rules import Cap
from app.serving.lists.builder import ListBuilder
from app.serving.lists.why_not import WhyNot, why_not
from app.serving.placements import exploration
from app.serving.placements.pages import PageBuilder
from app.serving.placements.planning import Planner
from app.serving.placements.rules import warnings_of
from app.serving.process_pool import DbProcessPool
from app.serving.state.cache import ServingCache
from app.serving.state.history_cache import NO_HISTORY, Loaded, PackedHistory
from app.serving.state.newest import NewestFirst
from app.serving.state.served_model import ServedModel
from app.settings import Settings
from app.store.engine.database import Database, State, StatePoller
from app.store.items import Fields, fields_of
from deepcf.arrays import Floats
from deepcf.checkpoint import Checkpoint
from deepcf.config import Seen
from deepcf.data.events import DAY
from deepcf.data.histories import SeenWindow
from deepcf.ranking.audience import audience_scores

# In place of a list: the user's history is long and is being read. Ask again once it is done.
type PendingHistory = Future[Loaded]
type Query = RecommendQuery | RerankQuery | PageQuery
type Answer = ItemList | PageLists | PendingHistory

MAX_UNRECORDED = 200_000  # lists, while the database takes no writes. The oldest are then lost.


class Recommender:
    """Not thread-safe, but for `prepare`: one thread serves from it.

    With no `pool` to hand slow reading to, it never gives a `PendingHistory`.
    """

    models: dict[str, ServedModel]
    version: str | None  # for a query that names none

    def __init__(self, database: Database, settings: Settings, pool: DbProcessPool | None) -> None:
        self._database, self.poller = database, StatePoller(database)
        self._overrides, self._pool = settings.roles, pool
        self.served = deque[Served](maxlen=MAX_UNRECORDED)  # any thread may take from it
        days = settings.repeat_after_days
        self._repeat_after = None if days is None else round(days * DAY)
        self._reset()

    def prepare(self, checkpoint: Checkpoint) -> ServedModel:
        """The slow part of loading a model. A refresh must have followed the model's training."""
        model = ServedModel(checkpoint, self._cache)
        model.warm_up()
        return model

    def use(self, models: Mapping[str, ServedModel], active: str | None) -> None:
        """Replaces the loaded models, by version."""
        if all(model.cache is self._cache for model in models.values()):
            self.models, self.version = dict(models), active
        self.refresh()

    @property
    def tested_versions(self) -> set[str]:
        return {version for one, _ in self._cache.tests.values() for version in one.versions}

    @property
    def state(self) -> State | None:
        """As of the last refresh."""
        return self._cache.state

    def warm_up(self) -> None:
        """Does what the first requests would otherwise have to wait for, or do without."""
        self._no_model.warm_up()
        self.recommend([RecommendQuery(Filters(cap=[Cap("category", 1)]))])
        exploration.warm_up()

    def refresh(
        self, user_ids: Sequence[str] = (), loaded: Loaded | None = None
    ) -> dict[str, PackedHistory | PendingHistory]:
        """Catches up with every write that has been acknowledged, and gives these histories."""
        with self._database.read() as transaction:
            known, state = self._cache.state, transaction.state
            if known and (
                known.database_id != state.database_id or known.revision > state.revision
            ):
                self._reset()  # restored from a backup, or failed over to a lagging standby
            self._cache.refresh(transaction)
            if loaded:
                self._cache.adopt(transaction, loaded)
            return self._cache.histories.read(transaction, set(user_ids))

    def recommend(self, queries: Sequence[Query]) -> list[Answer | Exception]:
        """Queries of one kind for one model are scored together."""
        results: list[Any] = self._histories(queries)
        groups = defaultdict[tuple[object, str | None], list[int]](list)
        for row, query in enumerate(queries):
            if type(results[row]) is PackedHistory:
                kind = query.kind if isinstance(query, RecommendQuery) else type(query)
                groups[kind, getattr(query, "model_version", None)].append(row)
        for (shared_kind, version), rows in groups.items():
            builder = self._builder(version)
            build: Any = builder.rerank if shared_kind is RerankQuery else builder.recommend
            if shared_kind is PageQuery:
                build = self._page_builder(builder).fill
            lists = build([queries[row] for row in rows], [results[row] for row in rows])
            for row, item_list in zip(rows, lists, strict=True):
                results[row] = item_list
        return results

    def why_not(self, query: RecommendQuery, item_id: str) -> WhyNot | PendingHistory:
        (history,) = self._histories([query])
        if isinstance(history, PackedHistory):
            return why_not(self._builder(query.model_version), query, history, item_id)
        return history

    def warnings(self, placement: Placement) -> list[str]:
        self._histories([])
        self._cache.read_clock()
        return warnings_of(self._cache.catalogue, placement)

    def audience(self, item_id: str, seen: Seen | None) -> Floats:
        """A score for each user key."""
        self.refresh()
        self._cache.read_clock()
        catalogue, live = self._cache.catalogue, self._cache.live
        if (key := catalogue.key_of.get(item_id)) is None:
            raise NotFoundError("No item has that id.")
        return audience_scores(live.trend.activity, live.orders, catalogue.content, key, seen)

    def _reset(self) -> None:
        self._cache = ServingCache(self._overrides, self._pool)
        self._no_model, self._newest = ServedModel(None, self._cache), NewestFirst()
        self.models, self.version = {}, None

    def _histories(self, queries: Sequence[Query]) -> list[PackedHistory | PendingHistory]:
        """If nothing has changed and all are cached, that takes one query of the database."""
        names, state = [one.user_id for one in queries if one.user_id], self._cache.state
        known: Mapping[str, PackedHistory | PendingHistory] | None = None
        if state is not None and self.poller.state() == state:
            known = self._cache.histories.cached(names, state.users_changed)
        if known is None or not known.keys() >= set(names):
            known = self.refresh(names)
        return [known.get(one.user_id or "", NO_HISTORY) for one in queries]

    def _builder(self, version: str | None) -> ListBuilder:
        version = version or self.version
        if (model := self._no_model if version is None else self.models.get(version)) is None:
            raise NotFoundError(f"The model {version} is not loaded.")
        window = SeenWindow(self._cache.read_clock(), self._repeat_after)
        catalogue, orders = self._cache.catalogue, self._cache.live.orders
        return ListBuilder(
            catalogue, model.ranker, orders, version, self._newest, window, self._read_fields
        )

    def _page_builder(self, active: ListBuilder) -> PageBuilder:
        cache, builders = self._cache, {None: active, active.version: active}
        assert cache.state is not None

        def builder_for(version: str | None) -> ListBuilder:
            return builders.get(version) or builders.setdefault(version, self._builder(version))

        planner = Planner(cache.placements, cache.tests, self.models, builder_for)
        return PageBuilder(active, planner, signer_for(cache.state.erasure_key), self.served.append)

    def _read_fields(self, keys: Collection[int]) -> dict[int, Fields]:
        with self._database.read() as transaction:
            return fields_of(transaction, keys)
