"""Times from cells. The order of day and month is settled from the whole column, never guessed."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from dateutil import parser

from app.ingest.parsing.values import all_match, distinct, is_missing, read_each
from app.schemas.fields import checked_moment, checked_time, moment_of
from deepcf.errors import DeepCFError

NUMERIC_DATE = re.compile(r"\s*(\d{1,2})[/.\- ]+(\d{1,2})[/.\- ]+(\d{4}|\d\d)(?![\d:])")
NUMBER = re.compile(r"-?\d+(\.\d*)?")
TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?(\s*[AaPp]\.?[Mm]\.?)?")
ZONE = re.compile(r"\s*(?:(?:UTC|GMT|Z)\s*)?(?:([+-])(\d{1,2}):?(\d\d)?)?(?:\s*\(.*\))?\s*", re.I)
COMPACT = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?")
PLAIN_SECONDS = "[0-9]{9,10}"
PLAIN_ISO = "[0-9]{4}-[0-9]{2}-[0-9TZ :.+-]+"
# As a spreadsheet's day numbers these are the years 1954 to 2119; as seconds, one day in 1970.
DAY_NUMBERS, DAY_ZERO = (20_000, 80_000), datetime(1899, 12, 30, tzinfo=UTC)
FILLINGS = (datetime(2001, 1, 1, tzinfo=UTC), datetime(2003, 3, 3, tzinfo=UTC))
MAX_LENGTH = 100  # on longer text, the patterns above could take minutes
ORDERS = "--time-format day-first or --time-format month-first"


class TimeParser:
    """`chosen` is day-first, month-first, unix, excel, or a strptime format."""

    def __init__(self, chosen: str | None, check: Callable[[object], int] = checked_time) -> None:
        if chosen not in (None, "day-first", "month-first", "unix", "excel") and "%" not in (
            chosen or ""
        ):
            raise DeepCFError(
                "--time-format takes day-first, month-first, unix, excel, "
                "or a format such as '%d/%m/%Y %H:%M'."
            )
        self.format, self._check = chosen, check
        self._examples: dict[str, object] = {}

    @staticmethod
    def is_given(cell: object) -> bool:
        return not is_missing(cell) and cell != "NaT"

    def observe(self, cells: Sequence[Any]) -> None:
        plain = all_match(PLAIN_SECONDS, cells) or all_match(PLAIN_ISO, cells)
        for cell in cells[:1] if plain else distinct(cells):
            self._observe(cell)

    def _observe(self, cell: object) -> None:
        if isinstance(cell, str) and (match := NUMERIC_DATE.match(cell)):
            first, second = int(match[1]), int(match[2])
            if min(first, second) <= 12 < max(first, second) <= 31:
                self._examples.setdefault("day-first" if first > 12 else "month-first", cell)
            elif first != second and max(first, second) <= 12:
                self._examples.setdefault("either", cell)
        elif "unix" not in self._examples and (number := _number(cell)) is not None:
            self._examples.setdefault(
                "excel" if DAY_NUMBERS[0] < number < DAY_NUMBERS[1] else "unix", cell
            )

    def infer_format(self) -> None:
        if self.format is not None:
            return
        examples = self._examples
        orders = [order for order in ("day-first", "month-first") if order in examples]
        if len(orders) == 2:
            mixed = f"{examples['day-first']!r} and {examples['month-first']!r}"
            raise DeepCFError(f"it mixes the dates {mixed}; give {ORDERS}.")
        if not orders and "either" in examples:
            raise DeepCFError(
                f"day and month cannot be told apart in {examples['either']!r}; give {ORDERS}."
            )
        if "excel" in examples and "unix" not in examples:
            raise DeepCFError(
                f"the time {examples['excel']!r} looks like a spreadsheet's day number; "
                "give --time-format excel or --time-format unix."
            )
        self.format = orders[0] if orders else None

    def read_all(self, cells: Sequence[Any]) -> Sequence[Any]:
        """The two usual forms are read without a look at each cell. Errors are among the values."""
        with suppress(ValueError):
            if self.format is None and all_match(PLAIN_SECONDS, cells):
                return _within_limits([int(cell) * 1_000_000 for cell in cells])
            if self.format is None and all_match(PLAIN_ISO, cells):
                return _within_limits(list(map(moment_of, map(datetime.fromisoformat, cells))))
        return read_each(self.read, cells)

    def read(self, cell: object) -> int | None:
        if not self.is_given(cell):
            return None
        try:
            moment = self._parse(cell.strip() if isinstance(cell, str) else cell)
        except ValueError, OverflowError:
            raise ValueError(
                "is not a date that exists, with UTC or an offset if any zone"
            ) from None
        return self._check(moment)

    def _parse(self, cell: object) -> object:
        if isinstance(cell, date):
            return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        if self.format and "%" in self.format:
            return datetime.strptime(str(cell), self.format)  # noqa: DTZ007 - UTC is applied later
        if (number := _number(cell)) is not None:
            if self.format == "excel":
                return DAY_ZERO + timedelta(seconds=round(number * 86_400))
            if self.format != "unix" and COMPACT.fullmatch(text := str(number)):
                return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
            return number
        if not isinstance(cell, str) or len(cell) > MAX_LENGTH:
            raise ValueError
        try:
            return datetime.fromisoformat(cell)
        except ValueError:
            return _spelled(cell, day_first=self.format == "day-first")


def _within_limits(moments: list[int]) -> list[int]:
    checked_moment(min(moments))
    checked_moment(max(moments))
    return moments


def _number(cell: object) -> int | float | None:
    if isinstance(cell, str) and NUMBER.fullmatch(cell) and len(cell) < 30:
        return float(cell) if "." in cell else int(cell)
    if (
        isinstance(cell, int | float | Decimal)
        and not isinstance(cell, bool)
        and not is_missing(cell)
    ):
        return cell if isinstance(cell, int) else float(cell)
    return None


def _spelled(text: str, *, day_first: bool) -> datetime:
    """The date and the time of day are parsed apart, so that each is parsed once, not every row."""
    clock = TIME_OF_DAY.search(text)
    if clock is None:
        return _day(text, day_first)
    before, after = text[: clock.start()], text[clock.end() :]
    if year := re.search(r"\s\d{4}$", after):  # Mon Mar 25 09:30:00 2024
        before, after = before + year[0], after[: year.start()]
    zone = ZONE.fullmatch(after)
    if zone is None:
        raise ValueError
    offset = timedelta(hours=int(zone[2] or 0), minutes=int(zone[3] or 0))
    moment = datetime.combine(_day(before.rstrip("T ,"), day_first), _time_of_day(clock[0]))
    return moment + (offset if zone[1] == "-" else -offset)


@lru_cache(maxsize=2**15)
def _day(text: str, day_first: bool) -> datetime:
    if match := NUMERIC_DATE.match(text):
        day, month = (match[1], match[2]) if day_first else (match[2], match[1])
        year = match[3] if len(match[3]) == 4 else datetime.strptime(match[3], "%y").year  # noqa: DTZ007
        text = f"{year}-{month}-{day}{text[match.end() :]}"
    # The parser fills in whatever is missing. Two different fillings must agree.
    first, second = (parser.parse(text, default=filling, ignoretz=True) for filling in FILLINGS)
    if first != second:
        raise ValueError
    return first


@lru_cache(maxsize=2**17)
def _time_of_day(text: str) -> time:
    return parser.parse(text).time()
