"""What a caller can ask for, and the list that comes back."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from app import limits
from app.schemas.cursor import read_cursor
from app.schemas.fields import Id, ListedItems, checked_text
from app.schemas.records import StrictModel
from deepcf.config import Seen

CATEGORY = "category"


class Rule(NamedTuple):
    """`name:value`, `name:number` or `name:value:number`. Only a value may hold a colon."""

    name: str
    value: str
    number: float

    @classmethod
    @lru_cache(1024)
    def parse(cls, text: str, form: str) -> "Rule":
        name, _, value = checked_text(text, limits.TITLE_LENGTH).partition(":")
        number, tail = 0.0, ""
        if not form.endswith("value"):
            value, _, tail = value.rpartition(":")
            try:
                number = float(tail)
            except ValueError:
                number = math.nan
        if not name or bool(value) != ("value" in form) or not math.isfinite(number):
            raise ValueError(f"must have the form {form}")
        if form.endswith("factor") and not 1e-6 <= number <= 1e6:
            raise ValueError("needs a factor within the limit of 0.000001 to 1000000")
        if form.endswith("count") and not (number >= 1 and number.is_integer()):
            raise ValueError("needs a whole count of 1 or more")
        return cls(name, value, number)


EQUAL, BOUND, BOOST, CAP = "name:value", "name:number", "name:value:factor", "name:count"


def _of_form(form: str) -> AfterValidator:
    def check(text: str) -> str:
        Rule.parse(text, form)
        return text

    return AfterValidator(check)


def _check_cursor(text: str) -> str:
    read_cursor(text)
    return text


def _repeatable(description: str) -> Any:
    return Field([], max_length=limits.TERMS, description=description)


class Filters(StrictModel):
    """All of these apply before the list is cut to k."""

    k: int = Field(10, ge=1, le=limits.K)
    seen: Seen = Field("exclude", description="`only` gives a buy-it-again list.")
    exclude: ListedItems = Field([], description="Item ids.")
    category: list[Id] = _repeatable("Any of these categories.")
    attribute: list[Annotated[str, _of_form(EQUAL)]] = _repeatable(
        "`region:eu`. Any of the values given for a name, and all of the names."
    )
    min: list[Annotated[str, _of_form(BOUND)]] = _repeatable("`price:10`, inclusive.")
    max: list[Annotated[str, _of_form(BOUND)]] = _repeatable("`price:50`, inclusive.")
    boost: list[Annotated[str, _of_form(BOOST)]] = _repeatable(
        "`category:mugs:2` ranks mugs as if they were twice as likely."
    )
    cap: list[Annotated[str, _of_form(CAP)]] = _repeatable(
        "`category:2` or `style:1`: at most this many for each value, while others remain."
    )
    explain: bool = Field(False, description="Gives each item a `reason`.")


class Page(Filters):
    cursor: Annotated[str, AfterValidator(_check_cursor)] | None = Field(
        None, description="The `next_cursor` of the page before."
    )


class RecommendQuery(NamedTuple):
    filters: Filters
    user_id: str | None = None
    history: Sequence[str] = ()  # item ids, after the user's own
    cursor: str | None = None


class RerankQuery(NamedTuple):
    user_id: str
    items: list[str]


class Reason(TypedDict):
    kind: Literal["history", "repeat", "trend", "taste", "new", "filler"]
    item_ids: NotRequired[list[str]]


class ListEntry(TypedDict):
    item_id: str
    score: float | None
    title: NotRequired[str]
    reason: NotRequired[Reason]


class ItemList(TypedDict):
    model_version: str | None
    source: Literal["model", "trending"]
    items: list[ListEntry]
    next_cursor: NotRequired[str]
    dropped: NotRequired[list[str]]


class RerankRequest(StrictModel):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"items": ["mug", "teapot", "tray"]}]}
    )

    items: ListedItems


class UserContext(Filters):
    user_id: Id | None = None
    history: ListedItems = Field([], description="Oldest first.")

    @model_validator(mode="after")
    def _has_someone(self) -> Self:
        if self.user_id is None and "history" not in self.model_fields_set:
            raise ValueError("needs user_id, history or both")
        return self


class RecommendRequest(UserContext, Page):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"history": ["mug", "tray"], "k": 5}]}
    )


class WhyNotRequest(UserContext):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user_id": "42", "item_id": "mug"}]})

    item_id: Id


class BatchRequest(Filters):
    model_config = ConfigDict(json_schema_extra={"examples": [{"user_ids": ["17", "42"], "k": 5}]})

    user_ids: list[Id] = Field(max_length=limits.USERS_PER_BATCH)


class BatchResponse(TypedDict):
    results: list[ItemList]
