"""A list's rules as typed values. Each is parsed from its text once, and written back as text."""

import math
from dataclasses import astuple, dataclass, fields
from functools import lru_cache
from typing import ClassVar, Self

from pydantic_core import core_schema

from app import limits
from app.schemas.fields import EARLIEST, LATEST, checked_date, checked_text, iso_time

CATEGORY = "category"  # as a rule's name, it means the item's categories
PUBLISHED = "published"  # its numbers are Unix seconds, and a bound on it may be a date


@dataclass(frozen=True)
class Rule:
    """Its text is its fields with colons between. Only a value may hold a colon."""

    FORM: ClassVar[str]
    name: str

    def __str__(self) -> str:
        parts = astuple(self)
        return ":".join(one if type(one) is str else repr(one).removesuffix(".0") for one in parts)

    @classmethod
    def parse(cls, text: object) -> Self:
        if isinstance(text, cls):
            return text
        name, _, rest = checked_text(text, limits.TITLE_LENGTH).partition(":")
        kinds = [one.type for one in fields(cls)[1:]]
        try:
            parts = zip(kinds, rest.rsplit(":", len(kinds) - 1), strict=True)
            values = [_finite(part) if kind is float else part for kind, part in parts]
            if "" in (name, *values):
                raise ValueError
        except ValueError:
            raise ValueError(f"must have the form {cls.FORM}") from None
        return cls(name, *values)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls.parse,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.to_string_ser_schema(),
        )


@dataclass(frozen=True)
class Match(Rule):
    FORM = "name:value"
    value: str


@dataclass(frozen=True)
class Bound(Rule):
    FORM = "name:number"
    number: float

    @classmethod
    def parse(cls, text: object) -> Self:
        name, _, rest = text.partition(":") if isinstance(text, str) else ("", "", "")
        if name == PUBLISHED and "-" in rest[1:]:
            return cls(name, checked_date(rest) / 1e6)
        return super().parse(text)

    def __str__(self) -> str:
        if self.name == PUBLISHED and EARLIEST <= (moment := self.number * 1e6) < LATEST:
            return f"{self.name}:{iso_time(round(moment)).removesuffix('T00:00:00Z')}"
        return super().__str__()


@dataclass(frozen=True)
class Boost(Rule):
    FORM = "name:value:factor"
    value: str
    factor: float

    def __post_init__(self) -> None:
        if not 1e-6 <= self.factor <= 1e6:
            raise ValueError("needs a factor within the limit of 0.000001 to 1000000")


@dataclass(frozen=True)
class Cap(Rule):
    FORM = "name:count"
    count: float

    def __post_init__(self) -> None:
        if self.count < 1 or self.count % 1:
            raise ValueError("needs a whole count of 1 or more")


@lru_cache(2**14)
def ancestors_of(category: str) -> list[str]:
    """`Kitchen` for `Kitchen > Tea`."""
    return [category[:at].rstrip() for at, character in enumerate(category) if character == ">"]


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError
    return number
