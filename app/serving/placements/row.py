"""One placement's list while it is being filled."""

import random
from dataclasses import dataclass, field

from app.schemas.experiments import Experiment
from app.schemas.list_ids import NO_TEAM, ShownList
from app.schemas.placements import Placement
from app.schemas.recommendations import ItemList, ListEntry, RecommendQuery
from app.serving.lists.builder import ListBuilder, add_cursor
from app.serving.placements.interleaving import team_draft
from app.serving.state.history_cache import PackedHistory
from deepcf.arrays import Ints
from deepcf.content.descriptions import NO_GROUP


@dataclass(slots=True)
class Row:
    lists: ListBuilder  # of its model
    placement: Placement
    query: RecommendQuery
    history: PackedHistory
    shown: Ints  # on the pages before
    pins: dict[int, int]  # the position of each item that is pinned now, by its key
    apart: list[int] = field(default_factory=list)  # keys that are kept for other places
    fixed: dict[int, tuple[int, ListEntry]] = field(default_factory=dict)  # by place, from 0
    keys: list[int] = field(default_factory=list)  # of the other places, in order
    item_list: ItemList | None = None  # their entries
    experiment: Experiment | None = None
    arm: int = 0
    rival: Row | None = None  # the second arm's, if the two are interleaved
    teams: list[int] = field(default_factory=list)  # of `keys`, once they are
    warning: str | None = None

    @property
    def beside(self) -> list[int]:
        return [key for key, _ in self.fixed.values()] + self.keys

    @property
    def room(self) -> int:
        return self.query.filters.k - len(self.fixed) - len(self.keys)

    def rest(self, **changes: object) -> RecommendQuery:
        """The query for the places that are still open. `changes` are to its filters."""
        beside, filters = self.beside, self.query.filters
        if not (beside or self.apart or changes):
            return self.query
        if beside or changes:
            filters = filters.model_copy(update={"k": max(self.room, 1), **changes})
        return self.query._replace(filters=filters, apart=self.apart + beside, beside=beside)

    def extend(self, item_list: ItemList, keys: list[int]) -> None:
        del item_list["items"][self.room :], keys[self.room :]
        self.keys += keys
        if self.item_list is None:
            self.item_list = item_list
        else:
            self.item_list["items"] += item_list["items"]

    def interleave(self, rival: Row, seed: int) -> None:
        assert self.item_list is not None
        assert rival.item_list is not None
        rankings, entries = (
            (self.keys, rival.keys),
            (self.item_list["items"], rival.item_list["items"]),
        )
        groups, coin = self.lists.catalogue.content.groups, random.Random(seed)

        def identity(key: int) -> object:
            grouped = groups[key] != NO_GROUP and not self.query.filters.variants
            return ("group", groups[key]) if grouped else key

        size = self.query.filters.k - len(self.fixed)
        picks = team_draft(rankings, size, lambda _: coin.random() < 0.5, identity)
        self.keys = [rankings[side][at] for side, at, _ in picks]
        self.teams = [team for *_, team in picks]
        # Two rankers' scores cannot be compared, and would tell the arms apart.
        self.item_list["items"] = [{**entries[side][at], "score": None} for side, at, _ in picks]

    def finished(self) -> tuple[ItemList, ShownList]:
        """A fixed entry moves up if the list ends before its place."""
        item_list = self.item_list or {"model_version": None, "source": "none", "items": []}
        keys, teams = [*self.keys], self.teams
        for place in sorted(self.fixed):
            key, entry = self.fixed[place]
            item_list["items"].insert(place, entry)
            keys.insert(place, key)
            teams.insert(place, NO_TEAM)
        add_cursor(item_list, self.shown, keys, self.query.filters.k)
        if self.warning:
            item_list["warnings"] = [*item_list.get("warnings", ()), self.warning]
        model = item_list["model_version"] if item_list["source"] == "model" else None
        shown = ShownList(self.placement.name, model or "", keys, len(self.shown))
        if self.experiment:
            shown = shown._replace(
                experiment=self.experiment.id, arm=self.arm, teams=teams if self.rival else None
            )
        return item_list, shown
