"""Answers a batch of questions. The routes and the command line both come through here."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeAlias

from app.schemas.fields import now
from app.schemas.recommendations import Filters, ItemList, Recommend, Rerank
from app.serving.lists.builder import Lister
from app.serving.lists.why_not import Standing, standing_of
from app.serving.process_pool import Sideline
from app.serving.state.cache import Mirror
from app.serving.state.cold_start import Newcomers
from app.serving.state.history_cache import NO_HISTORY, History, Loaded
from app.settings import Settings
from app.store.engine.database import Database, Probe, Transaction
from deepcf.checkpoint import Checkpoint
from deepcf.data.events import DAY
from deepcf.data.histories import Clock
from deepcf.ranking.constraints import NO_ITEMS
from deepcf.ranking.ranker import Ranker

# In place of an answer: the user's history is long and is being read. Ask again once it is done.
Later: TypeAlias = Future[Loaded]


@dataclass(frozen=True)
class ReadyModel:
    version: str
    newcomers: Newcomers


class Recommender:
    """Not thread-safe, but for `prepare`: one thread serves from it.

    With no `sideline` to hand slow reading to, it never answers with `Later`.
    """

    def __init__(
        self, database: Database, settings: Settings, sideline: Sideline | None = None
    ) -> None:
        self._database, self.probe = database, Probe(database)
        self._overrides, self._sideline = settings.roles, sideline
        self._active: ReadyModel | None
        self._start_afresh()
        days = settings.repeat_after_days
        self._repeat_after = None if days is None else round(days * DAY)

    @property
    def version(self) -> str | None:
        return self._active.version if self._active else None

    @property
    def activated(self) -> str | None:
        """The version that ought to be served, as of the last refresh."""
        return self._mirror.state.active_model if self._mirror.state else None

    def prepare(self, version: str, checkpoint: Checkpoint) -> ReadyModel:
        """The slow part of changing models. A refresh must have followed the model's training."""
        newcomers = Newcomers(checkpoint, self._mirror)
        newcomers.rehearse()
        with self._database.read() as transaction:
            newcomers.follow(transaction, None)
        return ReadyModel(version, newcomers)

    def use(self, prepared: ReadyModel) -> None:
        if prepared.newcomers.mirror is self._mirror:
            self._active = prepared
        self.refresh()

    def settle(self) -> None:
        """Does what the first requests would otherwise have to wait for, or do without."""
        while self._active and self._active.newcomers.behind:
            self._active.newcomers.place(hurried=False)

    def rehearse(self) -> None:
        """Has the fallback's loops compiled too."""
        self.settle()
        self.answer([Recommend(Filters(cap=["category:1"]))])

    def refresh(self, user_ids: Sequence[str] = ()) -> dict[str, History | Later]:
        """Catches up with every write that has been acknowledged, and gives these histories."""
        with self._database.read() as transaction:
            self.catch_up(transaction, hurried=bool(user_ids))
            return self.histories(transaction, user_ids)

    def catch_up(self, transaction: Transaction, *, hurried: bool = False) -> None:
        if (known := self._mirror.state) and (
            known.database_id != transaction.state.database_id
            or known.revision > transaction.state.revision
        ):
            self._start_afresh()  # restored from a backup, or failed over to a lagging standby
        tail = self._mirror.refresh(transaction)
        if self._active:
            self._active.newcomers.follow(transaction, tail)
            self._active.newcomers.place(hurried=hurried)

    def histories(
        self, transaction: Transaction, user_ids: Sequence[str]
    ) -> dict[str, History | Later]:
        """In the transaction last caught up with. A `Lister` may work meanwhile."""
        return self._mirror.histories.read(transaction, set(user_ids))

    def answer(self, questions: Sequence[Recommend | Rerank]) -> list[ItemList | Later]:
        histories = self._histories(questions)
        lister, answers = self.lister(), list[Any](histories)
        for kind, make in ((Recommend, lister.recommend), (Rerank, lister.rerank)):
            rows = [
                row
                for row, question in enumerate(questions)
                if type(question) is kind and type(histories[row]) is History
            ]
            if rows:
                asked: list[Any] = [questions[row] for row in rows]
                for row, answer in zip(
                    rows, make(asked, [answers[at] for at in rows]), strict=True
                ):
                    answers[row] = answer
        return answers

    def standing(self, question: Recommend, item_id: str) -> Standing | Later:
        (history,) = self._histories([question])
        if isinstance(history, History):
            return standing_of(self.lister(), question, history, item_id)
        return history

    def _start_afresh(self) -> None:
        self._mirror = Mirror(self._overrides, self._sideline)
        self._no_model = Ranker(None, NO_ITEMS, self._mirror.trend)
        self._active = None

    def _histories(self, questions: Sequence[Recommend | Rerank]) -> list[History | Later]:
        names, state = [one.user_id for one in questions if one.user_id], self._mirror.state
        known: Mapping[str, History | Later] | None = None
        if state is not None and self.probe.state() == state:
            known = self._mirror.histories.cached(names, state.users_changed)
        if known is None or not known.keys() >= set(names):
            known = self.refresh(names)
        return [known.get(one.user_id or "", NO_HISTORY) for one in questions]

    def lister(self) -> Lister:
        catalogue, clock = self._mirror.catalogue, Clock(now(), self._repeat_after)
        if self._active is None:
            return Lister(catalogue, self._no_model, None, lambda _: [], clock)
        newcomers = self._active.newcomers
        return Lister(catalogue, newcomers.ranker, self.version, newcomers.is_new, clock)
