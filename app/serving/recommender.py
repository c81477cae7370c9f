"""Answers a batch of questions. The routes and the command line both come through here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from app import limits
from app.fields import now
from app.roles import Roles
from app.serving.cursor import read_cursor, write_cursor
from app.serving.mirror import NO_HISTORY, Mirror
from app.serving.newcomers import Newcomers
from app.serving.questions import Entry, ItemList, Recommend, Rerank
from app.serving.reasons import reasons_for
from app.serving.rules import ask_for, capped
from app.settings import Settings
from app.store.database import Database
from deepcf.arrays import Ints
from deepcf.checkpoint import Checkpoint
from deepcf.events import DAY, Events
from deepcf.histories import Clock, Histories
from deepcf.ranking import NO_ITEMS, Ranked, Ranker


@dataclass(frozen=True)
class _Active:
    version: str
    newcomers: Newcomers


class Recommender:
    """Not thread-safe: one thread serves from it."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._mirror = database, Mirror(Roles(settings.roles))
        self._catalogue = self._mirror.catalogue
        self._no_model = Ranker(None, NO_ITEMS, self._mirror.trend)
        self._active: _Active | None = None
        days = settings.repeat_after_days
        self._repeat_after = None if days is None else round(days * DAY)

    @property
    def version(self) -> str | None:
        return self._active.version if self._active else None

    @property
    def activated(self) -> str | None:
        """The version that ought to be served, as of the last refresh."""
        return self._mirror.state.active_model if self._mirror.state else None

    def use(self, version: str, checkpoint: Checkpoint) -> None:
        with self._database.read() as transaction:
            self._mirror.refresh(transaction)
            newcomers = Newcomers(checkpoint, self._mirror)
            newcomers.refresh(transaction)
        self._active = _Active(version, newcomers)

    def refresh(self, user_ids: Sequence[str] = ()) -> dict[str, Histories]:
        """Catches up with every write that has been acknowledged, and gives these histories."""
        with self._database.read() as transaction:
            self._mirror.refresh(transaction)
            if self._active:
                self._active.newcomers.refresh(transaction)
            return self._mirror.histories(transaction, set(user_ids))

    def answer(self, questions: Sequence[Recommend | Rerank]) -> list[ItemList]:
        known = self.refresh([one.user_id for one in questions if one.user_id is not None])
        ranker = self._active.newcomers.ranker if self._active else self._no_model
        lists = iter(
            self._recommend(ranker, [q for q in questions if isinstance(q, Recommend)], known)
        )
        orders = iter(self._rerank(ranker, [q for q in questions if isinstance(q, Rerank)], known))
        return [next(lists if isinstance(one, Recommend) else orders) for one in questions]

    def _recommend(
        self, ranker: Ranker, questions: list[Recommend], known: dict[str, Histories]
    ) -> list[ItemList]:
        if not questions:
            return []
        clock = Clock(now(), self._repeat_after)
        histories = [self._history(question, known, clock.now) for question in questions]
        shown = [read_cursor(one.cursor) if one.cursor else NO_ITEMS for one in questions]
        asks = [
            ask_for(self._catalogue, q.filters, keys)
            for q, keys in zip(questions, shown, strict=True)
        ]
        lists = []
        for row, ranked in enumerate(ranker.top(Histories.join(histories), asks, clock)):
            filters, history = questions[row].filters, histories[row]
            if filters.cap:
                again = partial(ranker.top, history, clock=clock)
                ranked = capped(self._catalogue, filters, asks[row], ranked, again)
            answer = self._list(
                ranked, [self._catalogue.ids[key] for key in ranked.items.tolist()], ranked.items
            )
            if filters.explain:
                new = self._active.newcomers.is_new(ranked.items) if self._active else []
                reasons = reasons_for(ranked, history, ranker, self._catalogue, new)
                for entry, reason in zip(answer["items"], reasons, strict=True):
                    entry["reason"] = reason
            if len(ranked.items) == filters.k and len(shown[row]) + filters.k <= limits.PAGED_ITEMS:
                answer["next_cursor"] = write_cursor(np.append(shown[row], ranked.items))
            lists.append(answer)
        return lists

    def _rerank(
        self, ranker: Ranker, questions: list[Rerank], known: dict[str, Histories]
    ) -> list[ItemList]:
        if not questions:
            return []
        given = [np.array(list(dict.fromkeys(one.items)), dtype=object) for one in questions]
        keys = [self._catalogue.keys(ids.tolist()) for ids in given]
        available = np.append(self._catalogue.available, True)  # an unknown id, -1, is kept
        kept = [available[some] for some in keys]
        histories = Histories.join([known.get(one.user_id, NO_HISTORY) for one in questions])
        candidates = [some[keep] for some, keep in zip(keys, kept, strict=True)]
        lists = []
        for row, ranked in enumerate(ranker.rerank(histories, candidates)):
            ids = given[row][kept[row]][ranked.items].tolist()
            lists.append(self._list(ranked, ids, candidates[row][ranked.items]))
            lists[-1]["dropped"] = given[row][~kept[row]].tolist()
        return lists

    def _history(self, question: Recommend, known: dict[str, Histories], moment: int) -> Histories:
        history = known.get(question.user_id or "", NO_HISTORY)
        if not question.history:
            return history
        keys = self._catalogue.keys(question.history)
        keys = keys[keys >= 0]
        start = max(moment, history.events.moment.max(initial=0) + 1)
        visit = Events.of(history.users[0], keys, start + np.arange(len(keys)))
        return Histories.of(Events.join([history.events, visit]), history.users)

    def _list(self, ranked: Ranked, ids: list[str], keys: Ints) -> ItemList:
        entries: list[Entry] = []
        for item_id, key, score in zip(ids, keys.tolist(), ranked.scores.tolist(), strict=True):
            entries.append({"item_id": item_id, "score": None if math.isnan(score) else score})
            if (item := self._catalogue.described.get(key)) and item.title:
                entries[-1]["title"] = item.title
        return {"model_version": self.version, "source": ranked.source, "items": entries}
