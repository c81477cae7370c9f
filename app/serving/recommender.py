"""Answers a batch of questions. The routes and the command line both come through here."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeAlias

from app.schemas.fields import now
from app.schemas.recommendations import Filters, ItemList, RecommendQuery, RerankQuery
from app.serving.lists.builder import ListBuilder
from app.serving.lists.why_not import WhyNot, why_not
from app.serving.process_pool import DbProcessPool
from app.serving.state.cache import ServingCache
from app.serving.state.cold_start import ColdStartItems
from app.serving.state.history_cache import NO_HISTORY, Loaded, PackedHistory
from app.settings import Settings
from app.store.engine.database import Database, StatePoller, Transaction
from deepcf.checkpoint import Checkpoint
from deepcf.data.events import DAY
from deepcf.data.histories import SeenWindow
from deepcf.ranking.constraints import NO_ITEMS
from deepcf.ranking.ranker import Ranker

# In place of an answer: the user's history is long and is being read. Ask again once it is done.
PendingHistory: TypeAlias = Future[Loaded]


@dataclass(frozen=True)
class LoadedModel:
    version: str
    cold_start: ColdStartItems


class Recommender:
    """Not thread-safe, but for `prepare`: one thread serves from it.

    With no `pool` to hand slow reading to, it never answers with `PendingHistory`.
    """

    def __init__(
        self, database: Database, settings: Settings, pool: DbProcessPool | None = None
    ) -> None:
        self._database, self.poller = database, StatePoller(database)
        self._overrides, self._pool = settings.roles, pool
        self._active: LoadedModel | None
        self._reset()
        days = settings.repeat_after_days
        self._repeat_after = None if days is None else round(days * DAY)

    @property
    def version(self) -> str | None:
        return self._active.version if self._active else None

    @property
    def activated(self) -> str | None:
        """The version that ought to be served, as of the last refresh."""
        return self._cache.state.active_model if self._cache.state else None

    def prepare(self, version: str, checkpoint: Checkpoint) -> LoadedModel:
        """The slow part of changing models. A refresh must have followed the model's training."""
        cold_start = ColdStartItems(checkpoint, self._cache)
        cold_start.warm_up()
        with self._database.read() as transaction:
            cold_start.ingest(transaction, None)
        return LoadedModel(version, cold_start)

    def use(self, prepared: LoadedModel) -> None:
        if prepared.cold_start.cache is self._cache:
            self._active = prepared
        self.refresh()

    def finish_cold_start(self) -> None:
        """Does what the first requests would otherwise have to wait for, or do without."""
        while self._active and self._active.cold_start.has_unassigned:
            self._active.cold_start.assign_proxies(on_request_path=False)

    def warm_up(self) -> None:
        """Has the fallback's loops compiled too."""
        self.finish_cold_start()
        self.recommend([RecommendQuery(Filters(cap=["category:1"]))])

    def refresh(self, user_ids: Sequence[str] = ()) -> dict[str, PackedHistory | PendingHistory]:
        """Catches up with every write that has been acknowledged, and gives these histories."""
        with self._database.read() as transaction:
            self.catch_up(transaction, on_request_path=bool(user_ids))
            return self.histories(transaction, user_ids)

    def catch_up(self, transaction: Transaction, *, on_request_path: bool = False) -> None:
        if (known := self._cache.state) and (
            known.database_id != transaction.state.database_id
            or known.revision > transaction.state.revision
        ):
            self._reset()  # restored from a backup, or failed over to a lagging standby
        new_events = self._cache.refresh(transaction)
        if self._active:
            self._active.cold_start.ingest(transaction, new_events)
            self._active.cold_start.assign_proxies(on_request_path=on_request_path)

    def histories(
        self, transaction: Transaction, user_ids: Sequence[str]
    ) -> dict[str, PackedHistory | PendingHistory]:
        """In the transaction last caught up with. A `ListBuilder` may work meanwhile."""
        return self._cache.histories.read(transaction, set(user_ids))

    def recommend(
        self, queries: Sequence[RecommendQuery | RerankQuery]
    ) -> list[ItemList | PendingHistory]:
        histories = self._histories(queries)
        builder, answers = self.builder(), list[Any](histories)
        for kind, make in ((RecommendQuery, builder.recommend), (RerankQuery, builder.rerank)):
            rows = [
                row
                for row, query in enumerate(queries)
                if type(query) is kind and type(histories[row]) is PackedHistory
            ]
            if rows:
                asked: list[Any] = [queries[row] for row in rows]
                for row, answer in zip(
                    rows, make(asked, [answers[at] for at in rows]), strict=True
                ):
                    answers[row] = answer
        return answers

    def why_not(self, query: RecommendQuery, item_id: str) -> WhyNot | PendingHistory:
        (history,) = self._histories([query])
        if isinstance(history, PackedHistory):
            return why_not(self.builder(), query, history, item_id)
        return history

    def _reset(self) -> None:
        self._cache = ServingCache(self._overrides, self._pool)
        self._no_model = Ranker(None, NO_ITEMS, self._cache.trend)
        self._active = None

    def _histories(
        self, queries: Sequence[RecommendQuery | RerankQuery]
    ) -> list[PackedHistory | PendingHistory]:
        names, state = [one.user_id for one in queries if one.user_id], self._cache.state
        known: Mapping[str, PackedHistory | PendingHistory] | None = None
        if state is not None and self.poller.state() == state:
            known = self._cache.histories.cached(names, state.users_changed)
        if known is None or not known.keys() >= set(names):
            known = self.refresh(names)
        return [known.get(one.user_id or "", NO_HISTORY) for one in queries]

    def builder(self) -> ListBuilder:
        catalogue, window = self._cache.catalogue, SeenWindow(now(), self._repeat_after)
        if self._active is None:
            return ListBuilder(catalogue, self._no_model, None, lambda _: [], window)
        cold_start = self._active.cold_start
        return ListBuilder(catalogue, cold_start.ranker, self.version, cold_start.is_new, window)
