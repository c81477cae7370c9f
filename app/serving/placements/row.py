"""One placement's list while it is being filled."""

import secrets
from dataclasses import dataclass, field

from app.schemas.placements import Placement, PlacementList
from app.schemas.recommendations import ItemList, ListEntry, RecommendQuery
from app.serving.lists.builder import add_cursor
from app.serving.state.history_cache import PackedHistory
from deepcf.arrays import Ints


@dataclass(slots=True)
class Row:
    placement: Placement
    query: RecommendQuery
    history: PackedHistory
    shown: Ints  # on the pages before
    pins: dict[int, int]  # the position of each item that is pinned now, by its key
    apart: list[int] = field(default_factory=list)  # keys that are kept for other places
    fixed: dict[int, tuple[int, ListEntry]] = field(default_factory=dict)  # by place, from 0
    keys: list[int] = field(default_factory=list)  # of the other places, in order
    item_list: ItemList | None = None  # their entries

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

    def finished(self) -> PlacementList:
        """A fixed entry moves up if the list ends before its place."""
        assert self.item_list is not None
        for place in sorted(self.fixed):
            self.item_list["items"].insert(place, self.fixed[place][1])
        add_cursor(self.item_list, self.shown, self.beside, self.query.filters.k)
        return {**self.item_list, "list_id": secrets.token_urlsafe(12)}
