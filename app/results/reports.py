"""Lists, clicks, purchases and revenue, by placement, day, position, item or model version."""

from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import Field, ValidationInfo, field_validator

from app import limits
from app.schemas.fields import Date, iso_time
from app.schemas.placements import PlacementName
from app.schemas.records import StrictModel
from app.store.engine.database import Transaction
from app.store.items import items_with_keys
from app.store.placements import in_force
from app.store.results.totals import Grouping, summed
from deepcf.data.events import DAY

NOTE = (
    "Credited revenue is not extra revenue: many of these purchases would have been made anyway. "
    "Only an experiment with a holdout shows what the recommendations add."
)
ALL_DAYS = range(-(2**30), 2**30)


class ReportQuery(StrictModel):
    start: Date | None = Field(None, alias="from", description="The first day, in UTC.")
    to: Date | None = Field(None, description="The last day, which is included.")
    placement: PlacementName | None = None
    limit: int = Field(1_000, ge=1, le=limits.REPORT_ROWS)
    format: Literal["json", "csv"] = "json"

    @field_validator("to")
    @classmethod
    def _not_before_the_start(cls, to: int | None, info: ValidationInfo) -> int | None:
        if to is not None and (start := info.data.get("start")) and to // DAY < start // DAY:
            raise ValueError("must not be before from")
        return to

    @property
    def days(self) -> range:
        first = ALL_DAYS.start if self.start is None else self.start // DAY
        return range(first, ALL_DAYS.stop if self.to is None else self.to // DAY + 1)


class ReportRow(TypedDict):
    name: str  # a placement, a day, a position, an item's id or a version
    title: NotRequired[str | None]
    lists: int
    clicks: int
    purchases: int
    revenue: float
    click_rate: float | None
    purchase_rate: float | None
    revenue_per_list: float | None


Rows = Annotated[list[ReportRow], Field(description="Under the name of the report.")]


class Report(TypedDict):
    placements: NotRequired[Rows]
    days: NotRequired[Rows]
    positions: NotRequired[Rows]
    items: NotRequired[Rows]
    models: NotRequired[Rows]
    note: str


def report_rows(transaction: Transaction, by: Grouping, query: ReportQuery) -> list[ReportRow]:
    sums = summed(transaction, by, query.days, query.placement, query.limit)
    if by == "placements":
        idle = {one.name for one in in_force(transaction)} - {name for name, *_ in sums}
        sums += [(name, 0, 0, 0, 0.0) for name in sorted(idle) if query.placement in (None, name)]
    entries = items_with_keys(transaction, [int(one[0]) for one in sums]) if by == "items" else {}
    rows = []
    for name, lists, clicks, purchases, revenue in sums[: query.limit]:
        row = ReportRow(
            name=iso_time(name * DAY)[:10] if by == "days" else name,
            lists=lists,
            clicks=clicks,
            purchases=purchases,
            revenue=revenue,
            click_rate=clicks / lists if lists else None,
            purchase_rate=purchases / lists if lists else None,
            revenue_per_list=revenue / lists if lists else None,
        )
        if entries:
            row["name"], row["title"] = entries[int(name)].id, entries[int(name)].title
        rows.append(row)
    return rows


def as_document(by: Grouping, rows: list[ReportRow]) -> Report:
    report = Report(note=NOTE)
    report[by] = rows
    return report


def columns_of(by: Grouping) -> list[str]:
    return [name for name in ReportRow.__annotations__ if name != "title" or by == "items"]
