"""What a caller can ask for, and the list that comes back."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from app import limits
from app.schemas.cursor import read_cursor
from app.schemas.fields import Duration, Id, ListedItems
from app.schemas.records import StrictModel
from app.schemas.rules import Boost, Bound, Cap, Match
from deepcf.config import Seen, Source


def _check_cursor(text: str) -> str:
    read_cursor(text)
    return text


def _repeatable(description: str) -> Any:
    return Field([], max_length=limits.TERMS, description=description)


class Filters(StrictModel):
    """All of these apply before the list is cut to k. It can be stored as JSON."""

    k: int = Field(10, ge=1, le=limits.K)
    seen: Seen = Field("exclude", description="`only` gives a buy-it-again list.")
    exclude: ListedItems = Field([], description="Item ids.")
    category: list[Id] = _repeatable("Any of these categories.")
    attribute: list[Match] = _repeatable(
        "`region:eu`. Any of the values given for a name, and all of the names."
    )
    min: list[Bound] = _repeatable("`price:10` or `published:2027-01-31`, inclusive.")
    max: list[Bound] = _repeatable("`price:50`, inclusive.")
    boost: list[Boost] = _repeatable(
        "`category:mugs:2` ranks mugs as if they were twice as likely."
    )
    cap: list[Cap] = _repeatable(
        "`category:2` or `style:1`: at most this many for each value, while others remain."
    )
    explain: bool = Field(False, description="Gives each item a `reason`.")


class Page(Filters):
    cursor: Annotated[str, AfterValidator(_check_cursor)] | None = Field(
        None, description="The `next_cursor` of the page before."
    )


class TrendingPage(Page):
    window: Duration | None = Field(
        None, description="`30m`, `6h`, `7d` or `2w`: counts only the people of that time."
    )


class RecommendQuery(NamedTuple):
    filters: Filters
    user_id: str | None = None
    history: Sequence[str] = ()  # item ids, after the user's own
    cursor: str | None = None
    model_version: str | None = None  # a loaded one; by default the active one
    # Two other orders, for a query with no user and no history.
    window: int | None = None
    newest: bool = False


class RerankQuery(NamedTuple):
    user_id: str
    items: list[str]
    model_version: str | None = None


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
    source: Source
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
    def _has_user_or_history(self) -> Self:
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
