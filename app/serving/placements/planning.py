"""Chooses what each row of a page is filled from: its placement, or an arm of its experiment."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from app.errors import LinkedVisitorError
from app.schemas.cursor import read_cursor
from app.schemas.experiments import Experiment, Variant
from app.schemas.placements import PageQuery, Placement
from app.serving.lists.builder import ListBuilder
from app.serving.placements.row import Row
from app.serving.placements.rules import query_for
from app.serving.state.history_cache import PackedHistory
from app.store.placements import no_placement
from deepcf.ranking.constraints import NO_ITEMS


@dataclass(frozen=True)
class Planner:
    placements: Mapping[str, Placement]
    tests: Mapping[str, tuple[Experiment, list[Variant]]]
    loaded: Mapping[str, object]  # by model version
    builder_for: Callable[[str | None], ListBuilder]

    def rows_of(self, page: PageQuery, history: PackedHistory) -> list[Row]:
        if page.visitor and page.visitor.anonymous and history.main_id:
            raise LinkedVisitorError
        return [self._planned(one, page, history) for one in page.rows]

    def _planned(self, asked: str | Placement, page: PageQuery, history: PackedHistory) -> Row:
        if not isinstance(asked, str):
            return self._row(Variant(asked, None), page, history)
        if (placement := self.placements.get(asked)) is None:
            raise no_placement(asked)
        experiment, variants = self.tests.get(asked, (None, []))
        if experiment is None or page.person is None:
            return self._row(Variant(placement, None), page, history)
        if not self.loaded.keys() >= experiment.versions:
            # Pausing it for every arm keeps the arms comparable.
            row = self._row(Variant(placement, None), page, history)
            row.warning = f"The experiment {experiment.name} is paused: a model is not loaded."
            return row
        main_id = history.main_id or page.person
        arm = 0 if experiment.interleaves else experiment.arm_of(main_id, history.arms)
        row = self._row(variants[arm], page, history)
        row.experiment, row.arm = experiment, arm
        row.rival = self._row(variants[1], page, history) if experiment.interleaves else None
        return row

    def _row(self, variant: Variant, page: PageQuery, history: PackedHistory) -> Row:
        placement, lists = variant.placement, self.builder_for(variant.model_version)
        pins, key_of = dict[int, int](), lists.catalogue.key_of
        for position, item_id, start, until in placement.pins:
            if start <= lists.window.now < until and item_id in key_of:
                pins.setdefault(key_of[item_id], position)
        shown = read_cursor(page.cursor) if page.cursor else NO_ITEMS
        return Row(lists, placement, query_for(placement, page), history, shown, pins)
