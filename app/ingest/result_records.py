"""An export's records of results: daily totals, experiments, exposures and one person's lists."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from app import limits
from app.errors import ConflictError
from app.schemas.experiments import Experiment, ExperimentDefinition
from app.schemas.fields import Date, Id, Value, iso_time
from app.schemas.placements import PlacementName
from app.schemas.records import StrictModel, TypeName
from app.store import placements
from app.store.engine.database import Transaction
from app.store.erasures import erasure_times
from app.store.id_map import ensure_items, item_ids_of
from app.store.results import experiments, lists, totals
from app.store.results.progress import lock_results
from deepcf.data.events import DAY

KIND = "deepcf_record"
Count = Annotated[int, Field(ge=0, lt=2**53)]
Number = Annotated[float, Field(allow_inf_nan=False)]
ArmSums = Annotated[list[Number], Field(min_length=17, max_length=17)]


class TotalRecord(StrictModel):
    deepcf_record: Literal["total"]
    dimension: totals.Dimension
    on: Date
    placement: PlacementName
    name: TypeName
    lists: Count
    clicks: Count
    purchases: Count
    earned: Number

    def restore(self, transaction: Transaction) -> int:
        lock_results(transaction)
        if self.dimension == "position" and not (self.name.isascii() and self.name.isdecimal()):
            raise ConflictError("its position is not a number")
        is_item = self.dimension == "item"
        name = str(ensure_items(transaction, [self.name])[self.name]) if is_item else self.name
        figures = (
            self.lists,
            self.clicks,
            self.purchases,
            float(round(self.earned * totals.UNITS)),
        )
        total = totals.Total(self.dimension, self.on // DAY, self.placement, name, *figures)
        return totals.restore_total(transaction, total)


class ExperimentRecord(StrictModel):
    deepcf_record: Literal["experiment"]
    name: PlacementName
    seed: int = Field(ge=1, lt=2**31)
    definition: ExperimentDefinition
    started: Date
    stopped: Date | None = None
    adopted: PlacementName | None = None
    cap: Value | None = None
    sums: dict[Date, list[ArmSums]]

    def restore(self, transaction: Transaction) -> int:
        fields = (self.definition, self.started, self.stopped, self.adopted, self.cap)
        new = Experiment(self.seed, self.name, *fields)
        for other in experiments.all_experiments(transaction):
            if (other.id, other.name) == (new.id, new.name):
                return 0
            if new.id == other.id or new.name == other.name:
                raise ConflictError("another experiment has that name")
        if any(len(sums) != len(new.arms) for sums in self.sums.values()):
            raise ConflictError("its sums are not those of its arms")
        for name in new.definition.placements if new.stopped is None else ():
            new.variants_of(placements.versions_of(transaction, name)[0].parsed())
        lock_results(transaction)
        experiments.add_experiment(transaction, new)
        for day, sums in self.sums.items():
            experiments.save_sums(transaction, new.id, day // DAY, sums)
        return 1


class ExposureRecord(StrictModel):
    deepcf_record: Literal["exposure"]
    name: PlacementName
    user_id: Id
    arm: int = Field(ge=0, lt=limits.ARMS)
    on: Date

    def restore(self, transaction: Transaction) -> int:
        lock_results(transaction)
        if self.on <= erasure_times(transaction, [self.user_id]).get(self.user_id, 0):
            raise ConflictError("the user was erased")
        return experiments.restore_exposure(transaction, self.name, self.user_id, self.arm, self.on)


class ListRecord(StrictModel):
    """It tells one person what they were shown. The totals have counted it already."""

    deepcf_record: Literal["list"]
    user_id: Id
    on: Date
    placement: PlacementName
    shown: list[Id]

    def restore(self, _: Transaction) -> int:
        return 0


def results_in_all(transaction: Transaction) -> Iterator[dict[str, Any]]:
    for dimension, day, placement, name, *counts, revenue in totals.all_totals(transaction):
        head = {"dimension": dimension, "on": _day(day), "placement": placement, "name": name}
        figures = dict(zip(("lists", "clicks", "purchases"), counts, strict=True))
        yield {KIND: "total", **head, **figures, "earned": revenue / totals.UNITS}
    for one in reversed(experiments.all_experiments(transaction)):
        days = experiments.sums_by_day(transaction, one.id)
        yield {
            KIND: "experiment",
            "name": one.name,
            "seed": one.id,
            "definition": one.definition.stored(),
            "started": iso_time(one.started),
            "stopped": one.stopped and iso_time(one.stopped),
            "adopted": one.adopted,
            "cap": one.cap,
            "sums": {_day(day): sums for day, sums in days.items()},
        }
    yield from _exposures(transaction, None)


def results_of(transaction: Transaction, ids: Sequence[str]) -> Iterator[dict[str, Any]]:
    yield from _exposures(transaction, ids)
    for user_id in ids:
        own = list(lists.lists_of(transaction, user_id))
        names = item_ids_of(transaction, {key for _, shown in own for key in shown.keys})
        for time, shown in own:
            head = {"user_id": user_id, "on": iso_time(time), "placement": shown.placement}
            yield {KIND: "list", **head, "shown": [names[key] for key in shown.keys]}


def _exposures(transaction: Transaction, ids: Sequence[str] | None) -> Iterator[dict[str, Any]]:
    for name, user_id, arm, time in experiments.all_exposures(transaction, ids):
        yield {KIND: "exposure", "name": name, "user_id": user_id, "arm": arm, "on": iso_time(time)}


def _day(day: int) -> str:
    return iso_time(day * DAY)[:10]
