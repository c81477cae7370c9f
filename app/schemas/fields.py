"""The rules for ids, times and values, which hold at every way in."""

import re
import time
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import (
    BeforeValidator,
    Field,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
)

from app import limits
from deepcf.data.events import DAY

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NAIVE_EPOCH = EPOCH.replace(tzinfo=None)
MICROSECOND = timedelta(microseconds=1)
EARLIEST = (datetime(1900, 1, 1, tzinfo=UTC) - EPOCH) // MICROSECOND
LATEST = (datetime.max.replace(tzinfo=UTC) - EPOCH) // MICROSECOND
DURATION = re.compile("([1-9][0-9]{0,4})([mhdw])")
DURATION_UNITS = {"m": DAY // 1440, "h": DAY // 24, "d": DAY, "w": 7 * DAY}
# A Unix time this large is in that unit: in the one before, it would be past the year 5000.
MILLISECONDS_FROM, MICROSECONDS_FROM, NANOSECONDS_FROM = 1e11, 3e14, 3e17
MIN_VALUE = 1e-30


def now() -> int:
    """Unix time in microseconds, which is how every time is stored."""
    return time.time_ns() // 1000


def checked_text(value: object, longest: int = limits.ID_LENGTH) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text")
    if len(value) > longest:
        raise ValueError(f"is longer than the limit of {longest:,} characters")
    if "\0" in value:
        raise ValueError("holds a NUL character")
    if not value.isascii():
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ValueError("is not valid Unicode") from None
    return value


def checked_id(value: object) -> str:
    if type(value) is str and 0 < len(value) <= limits.ID_LENGTH and value.isprintable():
        return value
    if value == "" or value is None:
        raise ValueError("is empty")
    return checked_text(str(value) if type(value) is int else value)


def checked_value(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("must be a number")
    if not abs(value) <= limits.MAX_VALUE:
        raise ValueError(f"must be finite and within the limit of ±{limits.MAX_VALUE:g}")
    # Models read values in 32 bits, where a smaller one would lose its sign.
    return float(value) if abs(value) > MIN_VALUE else 0.0


def checked_time(value: object) -> int:
    """Of an event."""
    return checked_moment(_moment_from(value))


def checked_date(value: object) -> int:
    """Of an item, which may lie far ahead."""
    if not EARLIEST <= (moment := _moment_from(value)) <= LATEST:
        raise ValueError("is outside the limit of the years 1900 to 9999")
    return moment


def checked_duration(value: object) -> int:
    if not (match := DURATION.fullmatch(value) if isinstance(value, str) else None):
        raise ValueError("must be a whole number of minutes, hours, days or weeks, such as 6h")
    return int(match[1]) * DURATION_UNITS[match[2]]


def _moment_from(value: object) -> int:
    """From a datetime, ISO 8601 text, or a Unix time."""
    if isinstance(value, str):
        value = _time_from_text(value)
    if isinstance(value, datetime):
        moment = moment_of(value)
    elif isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e30:
        moment = _from_unix(value)
    else:
        raise ValueError("must be ISO 8601, or Unix seconds or milliseconds")
    return moment


def _from_unix(value: float) -> int:
    if abs(value) >= MICROSECONDS_FROM:
        return int(value) // (1_000 if abs(value) >= NANOSECONDS_FROM else 1)
    return round(value * (1_000 if abs(value) >= MILLISECONDS_FROM else 1_000_000))


def moment_of(value: datetime) -> int:
    """A time with no zone is in UTC."""
    return (value - (EPOCH if value.tzinfo else NAIVE_EPOCH)) // MICROSECOND


def checked_moment(moment: int) -> int:
    if moment > now() + DAY:
        raise ValueError("is past the limit of one day in the future")
    if moment < EARLIEST:
        raise ValueError("is before the limit of the year 1900")
    return moment


def iso_time(moment: int) -> str:
    return (EPOCH + moment * MICROSECOND).isoformat().replace("+00:00", "Z")


def _time_from_text(text: str) -> datetime | float | None:
    # Eight digits are a date in ISO 8601's basic format. As seconds they would fall before 1974.
    number = len(text) != 8 and text.replace(".", "", 1).isdecimal()
    try:
        if number:
            return float(text) if "." in text else int(text)
        return datetime.fromisoformat(text.upper())
    except ValueError:
        return None


_TEXT = {"type": "string", "minLength": 1, "maxLength": limits.ID_LENGTH}
Id = Annotated[
    str, BeforeValidator(checked_id), WithJsonSchema({"anyOf": [_TEXT, {"type": "integer"}]})
]


def _plain_or_checked(ids: object, check: ValidatorFunctionWrapHandler) -> object:
    """A list of plain ids is passed as a whole, which is much quicker than one by one."""
    if type(ids) is not list or len(ids) > limits.LISTED_ITEMS or set(map(type, ids)) != {str}:
        return check(ids)
    plain = all(ids) and max(map(len, ids)) <= limits.ID_LENGTH and "".join(ids).isprintable()
    return ids if plain else check(ids)


ListedItems = Annotated[
    list[Id], Field(max_length=limits.LISTED_ITEMS), WrapValidator(_plain_or_checked)
]
Value = Annotated[float, BeforeValidator(checked_value)]
_TIME = WithJsonSchema({"anyOf": [{"type": "string", "format": "date-time"}, {"type": "number"}]})
Time = Annotated[int, BeforeValidator(checked_time), _TIME]
Date = Annotated[int, BeforeValidator(checked_date), _TIME]
Duration = Annotated[
    int,
    BeforeValidator(checked_duration),
    WithJsonSchema({"type": "string", "pattern": f"^{DURATION.pattern}$"}),
]
