"""An item's price now: its sale price while the sale lasts, and otherwise its regular one."""

from collections.abc import Mapping
from typing import Any

from app.ingest.parsing.cells import Cells
from app.ingest.parsing.options import ItemOptions
from app.ingest.parsing.timestamps import TimeParser
from app.ingest.parsing.values import PriceParser, distinct, is_missing
from app.schemas.fields import checked_date, now
from deepcf.data.events import DAY


class SalePrices:
    def __init__(self, options: ItemOptions) -> None:
        self._prices, self._now = PriceParser(options.decimal), now()
        self._dates, self._dated = TimeParser(options.time_format, checked_date), False

    def observe(self, cells: Cells) -> None:
        for role in cells.columns.keys() & {"price", "sale-price"}:
            for cell in distinct(cells[role]):
                self._prices.observe(cell)
        for role in cells.columns.keys() & {"sale-start", "sale-end", "example-date"}:
            self._dates.observe(cells[role])
            self._dated |= role != "example-date" and not all(map(is_missing, cells[role]))

    def infer_format(self) -> None:
        self._prices.infer_format()
        if self._dated:
            self._dates.infer_format()

    def read(self, cells: Mapping[str, Any]) -> float | None:
        sale = self._prices.read(cells.get("sale-price"))
        return sale if sale and self._is_on(cells) else self._prices.read(cells.get("price"))

    def _is_on(self, cells: Mapping[str, Any]) -> bool:
        first, last = cells.get("sale-start"), cells.get("sale-end")
        if not is_missing(period := cells.get("sale-period")):
            first, _, last = str(period).partition("/")
        try:
            start, end = self._dates.read(first), self._dates.read(last)
        except ValueError as error:
            raise ValueError(f"has a sale whose time {error}") from None
        if end is not None and ":" not in str(last):  # a sale lasts through its last day
            end += DAY
        return (start is None or start <= self._now) and (end is None or self._now < end)
