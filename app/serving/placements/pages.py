"""Fills a batch of pages. The first rows of all of them are scored together, and so on down."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from app.schemas.list_ids import Served, Signer
from app.schemas.placements import OF_OWN_ITEMS, PageLists, PageQuery, PlacementList
from app.schemas.recommendations import ListEntry, ReasonKind, RecommendQuery
from app.serving.lists.builder import ListBuilder
from app.serving.lists.caps import Caps
from app.serving.placements import exploration
from app.serving.placements.planning import Planner
from app.serving.placements.row import Row
from app.serving.state.history_cache import PackedHistory, unpack
from deepcf.arrays import Bools, Floats, Ints
from deepcf.errors import DeepCFError
from deepcf.ranking.constraints import NO_ITEMS, Eligibility

NOT_RECORDED = "preview"


@dataclass(frozen=True)
class PageBuilder:
    lists: ListBuilder  # of the active model
    planner: Planner
    signer: Signer
    record: Callable[[Served], None]

    def fill(
        self, pages: Sequence[PageQuery], histories: Sequence[PackedHistory]
    ) -> list[PageLists | DeepCFError]:
        planned = list(map(self._rows_of, pages, histories, strict=True))
        valid = [rows for rows in planned if isinstance(rows, list)]
        with self.lists.ranker.reusing_encodings():
            for depth in range(max(map(len, valid), default=0)):
                level = (_next_row(rows, depth) for rows in valid if depth < len(rows))
                self._fill([row for row in level if row.placement.definition.kind != "none"])
        return self._finished(planned, pages)

    def _rows_of(self, page: PageQuery, history: PackedHistory) -> list[Row] | DeepCFError:
        try:
            return self.planner.rows_of(page, history)
        except DeepCFError as error:
            return error

    def _fill(self, rows: list[Row]) -> None:
        if special := [row for row in rows if row.pins or row.placement.definition.explore]:
            self._fix_places(special)
        rivals = [(row, row.rival) for row in rows if row.rival]
        for row, rival in rivals:
            rival.apart, rival.fixed = row.apart, row.fixed
        rows = rows + [rival for _, rival in rivals]
        self._extend((row, row.rest()) for row in rows)
        short = [row for row in rows if row.placement.definition.fallback and row.room]
        self._extend((row, _fallback_query(row)) for row in short)
        for row, rival in rivals:
            row.interleave(rival, self._seed(row))

    def _extend(self, asked: Iterable[tuple[Row, RecommendQuery]]) -> None:
        alike = defaultdict[object, list[tuple[Row, RecommendQuery]]](list)
        for row, query in asked:
            alike[query.kind, row.lists.version].append((row, query))
        for pairs in alike.values():
            rows, queries = zip(*pairs, strict=True)
            histories, shown = [row.history for row in rows], [row.shown for row in rows]
            lists = rows[0].lists.listed(queries, histories, shown)
            for row, (item_list, keys) in zip(rows, lists, strict=True):
                for entry in item_list["items"] if row.item_list else ():
                    entry["reason"] = {"kind": "fallback"}
                row.extend(item_list, keys)

    def _fix_places(self, rows: list[Row]) -> None:
        """Places the pins, and then the explored items. Both must be eligible as any item must."""
        histories = unpack([row.history for row in rows])
        eligible = Eligibility(histories, self.lists.window, self.lists.ranker.live)
        exploring = defaultdict[object, list[tuple[Row, int, list[int], Ints]]](list)
        for at, row in enumerate(rows):
            mask = eligible(at, row.lists.request(row.rest(), row.shown, row.history)[0])
            self._place_pins(row, mask)
            if share := row.placement.definition.explore:
                seed = self._seed(row)
                places = exploration.places_for(share, row.query.filters.k, row.fixed, seed)
                # One with no place stays in the batch, whose encoding the list can then reuse.
                keys = self._candidates(row, mask, seed, len(places)) if places else NO_ITEMS
                exploring[row.query.kind, row.lists.version].append((row, seed, places, keys))
        for group in exploring.values():
            lists, kind = group[0][0].lists, group[0][0].query.kind
            subjects = unpack([lists.subject(row.query, row.history) for row, *_ in group])
            scored = lists.ranker.rerank(subjects, [keys for *_, keys in group], lists.scorer(kind))
            for (row, seed, places, keys), (order, scores, _) in zip(group, scored, strict=True):
                self._place_explored(row, places, keys[order], scores, seed)

    def _seed(self, row: Row) -> int:
        about = (row.placement.name, row.query.user_id, row.query.subject, len(row.shown))
        return exploration.seed_of(self.lists.window.now, *about)

    def _place_pins(self, row: Row, eligible: Bools) -> None:
        """One whose place is taken gets the next. One for a later page is kept for that."""
        for key, position in row.pins.items():
            if eligible[key]:
                wanted = count(max(position - 1 - len(row.shown), 0))
                place = next(one for one in wanted if one not in row.fixed)
                if place < row.query.filters.k:
                    row.fixed[place] = key, self._entry(key, "pinned")
                else:
                    row.apart.append(key)

    def _candidates(self, row: Row, eligible: Bools, seed: int, places: int) -> Ints:
        catalogue, people = self.lists.catalogue, self.lists.ranker.trend.activity.tables.people
        if row.pins:
            eligible[pinned := np.fromiter(row.pins, np.int64)] = False
            eligible[catalogue.content.variants_of(pinned)] = False
        size, launched = max(exploration.CANDIDATES, 3 * places), catalogue.content.launched
        return exploration.candidates_for(
            eligible, catalogue.catalogued, launched, people, seed, size
        )

    def _place_explored(
        self, row: Row, places: list[int], keys: Ints, scores: Floats, seed: int
    ) -> None:
        catalogue, filters = self.lists.catalogue, row.query.filters
        launched, people = (
            catalogue.content.launched,
            self.lists.ranker.trend.activity.tables.people,
        )
        keys = keys[exploration.drawn_order(keys, scores, launched, people, seed)]
        if catalogue.content.has_groups and not filters.variants:
            keys = keys[catalogue.content.first_of_groups(keys)]
        if filters.cap:
            keys = keys[Caps(catalogue, filters, row.beside).fitting(keys, len(places))[0]]
        for place, key in zip(places, keys.tolist(), strict=False):
            row.fixed[place] = key, self._entry(key, "explore")

    def _entry(self, key: int, reason: ReasonKind) -> ListEntry:
        entry = ListEntry(item_id=self.lists.catalogue.ids[key], score=None)
        if title := self.lists.catalogue.titles[key]:
            entry["title"] = title
        entry["reason"] = {"kind": reason}
        return entry

    def _finished(
        self, planned: Sequence[list[Row] | DeepCFError], pages: Sequence[PageQuery]
    ) -> list[PageLists | DeepCFError]:
        answers, lists, fields, served = list[PageLists | DeepCFError](), [], [], []
        for rows, page in zip(planned, pages, strict=True):
            results: dict[str, PlacementList] = {}
            answers.append({"results": results} if isinstance(rows, list) else rows)
            for row in rows if isinstance(rows, list) else ():
                item_list, shown = row.finished()
                list_id, record = self.signer.issue(shown, page.person, self.lists.window.now)
                if isinstance(page.rows[0], str):
                    served.append(record)
                else:
                    list_id = NOT_RECORDED
                answer: PlacementList = {**item_list, "list_id": list_id}  # type: ignore[typeddict-item]
                results[shown.placement] = answer
                if row.experiment:
                    answer["arm"] = "interleaved" if row.rival else row.experiment.arms[row.arm]
                if page.visitor:
                    answer.pop("warnings", None)  # they quote the placement's rules
                lists.append(answer)
                fields.append(row.query.filters.fields)
        self.lists.add_fields(lists, fields)
        for record in served:  # last, since a batch that fails is filled again
            self.record(record)
        return answers


def _next_row(rows: list[Row], depth: int) -> Row:
    """It leaves out the items of the rows above it, and those that are pinned below it."""
    row = rows[depth]
    row.apart += (key for above in rows[:depth] for key in above.beside)
    row.apart += (key for below in rows[depth + 1 :] for key in below.pins if key not in row.pins)
    return row


def _fallback_query(row: Row) -> RecommendQuery:
    """A list of the user's own items has run out of those, so the rest must be others."""
    definition = row.placement.definition
    query = row.rest(seen="exclude") if definition.kind in OF_OWN_ITEMS else row.rest()
    return query._replace(kind=definition.fallback or query.kind, window=None)
