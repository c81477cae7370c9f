"""What a caller can ask for, and the list that comes back."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Self, TypedDict

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from app import limits
from app.schemas.cursor import read_cursor
from app.schemas.fields import Duration, Id, ListedItems, Value
from app.schemas.records import Scalar, StrictModel
from app.schemas.rules import Boost, Bound, Cap, Match
from deepcf.config import Seen, Source

Kind = Literal["for-you", "similar", "together", "basket", "recently-viewed", "trending", "newest"]
ReasonKind = Literal[
    "history",
    "repeat",
    "similar",
    "together",
    "trend",
    "taste",
    "new",
    "filler",
    "viewed",
    "pinned",
    "explore",
    "fallback",
]
CONTEXTS = ("history", "basket", "similar_to", "together_with")
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]


def _check_cursor(text: str) -> str:
    read_cursor(text)
    return text


def optional_list(description: str, **options: Any) -> Any:
    """Pydantic would deep-copy a default of `[]` for every request."""
    return Field(default_factory=list, description=description, **options)


def repeatable(description: str) -> Any:
    return optional_list(description, max_length=limits.TERMS)


class Conditions(StrictModel):
    """What an item must meet to be listed."""

    exclude: ListedItems = optional_list("Item ids.")
    category: list[Id] = repeatable("Any of these categories.")
    require_category: list[Id] = repeatable("All of these categories.")
    exclude_category: list[Id] = repeatable("None of these categories.")
    attribute: list[Match] = repeatable(
        "`region:eu`. Any of the values given for a name, and all of the names."
    )
    exclude_attribute: list[Match] = repeatable("`brand:acme`. None of these values.")
    min: list[Bound] = repeatable("`price:10` or `published:2027-01-31`, inclusive.")
    max: list[Bound] = repeatable("`price:50`, inclusive.")


class Rules(Conditions):
    """All of these apply before the list is cut to its length. They can be stored as JSON."""

    seen: Seen = Field("exclude", description="`only` gives a buy-it-again list.")
    boost: list[Boost] = repeatable("`category:mugs:2` ranks mugs as if they were twice as likely.")
    cap: list[Cap] = repeatable(
        "`category:2` or `style:1`: at most this many for each value, while others remain."
    )
    diversity: Share | None = Field(
        None, description="How strongly near-copies are kept apart. 0 is not at all."
    )
    variants: bool = Field(False, description="Treats the items of one group as unrelated.")
    explain: bool = Field(False, description="Gives each item a `reason`.")
    fields: list[Id] = repeatable("Attributes to return with each item, such as `price`.")


class Filters(Rules):
    k: int = Field(10, ge=1, le=limits.K)


class Page(Filters):
    cursor: Annotated[str, AfterValidator(_check_cursor)] | None = Field(
        None, description="The `next_cursor` of the page before."
    )


class TrendingPage(Page):
    window: Duration | None = Field(
        None, description="`30m`, `6h`, `7d` or `2w`: counts only the people of that time."
    )


class ProductPage(Page):
    user_id: Id | None = Field(None, description="Leaves out what this user has seen.")


class AudienceQuery(StrictModel):
    k: int = Field(100, ge=1, le=limits.AUDIENCE)
    seen: Seen | None = Field(
        None, description="Of past buyers. By default they are in it if people buy the item again."
    )


class AudienceEntry(TypedDict):
    user_id: str
    score: float


class Audience(TypedDict):
    users: list[AudienceEntry]


class RecommendQuery(NamedTuple):
    filters: Filters
    user_id: str | None = None
    history: Sequence[str] = ()  # item ids, after the user's own
    cursor: str | None = None
    model_version: str | None = None  # a loaded one; by default the active one
    window: int | None = None  # of a trending list
    kind: Kind = "for-you"
    subject: Sequence[str] = ()  # the item or the basket that it is about, which it leaves out
    further: Conditions | None = None  # to be met as well as those of `filters`
    apart: Sequence[int] = ()  # the keys of items that are shown elsewhere
    beside: Sequence[int] = ()  # of those that stand in the same list, and so count towards caps


class RerankQuery(NamedTuple):
    user_id: str
    items: list[str]
    model_version: str | None = None
    scores: Sequence[float] | None = None  # the caller's, one for each item
    weight: float = 1.0  # the model's share, if there are such scores


class Reason(TypedDict):
    kind: ReasonKind
    item_ids: NotRequired[list[str]]


class ListEntry(TypedDict):
    item_id: str
    score: float | None
    title: NotRequired[str]
    attributes: NotRequired[dict[str, Scalar | list[Scalar]]]
    reason: NotRequired[Reason]


class ItemList(TypedDict):
    model_version: str | None
    source: Source
    items: list[ListEntry]
    next_cursor: NotRequired[str]
    dropped: NotRequired[list[str]]
    warnings: NotRequired[list[str]]


class RerankRequest(StrictModel):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"items": ["mug", "teapot", "tray"]}]}
    )

    items: ListedItems
    scores: list[Value] | None = Field(
        None,
        max_length=limits.LISTED_ITEMS,
        fail_fast=True,
        description="Your search engine's, one for each item. Higher is better, on any scale.",
    )
    weight: Share | None = Field(None, description="The model's share, by default 0.5 with scores.")

    @field_validator("scores")
    @classmethod
    def _one_for_each(cls, scores: list[float] | None, info: ValidationInfo) -> list[float] | None:
        if scores is not None and len(scores) != len(info.data.get("items", scores)):
            raise ValueError("must have one score for each of the items")
        return scores

    def query(self, user_id: str) -> RerankQuery:
        """With a weight and no scores, the order of the items takes their place."""
        scores: Sequence[float] | None = self.scores
        if scores is None and self.weight is not None:
            scores = range(0, -len(self.items), -1)
        weight = 0.5 if self.weight is None else self.weight
        return RerankQuery(user_id, self.items, scores=scores, weight=weight)


class UserContext(Filters):
    user_id: Id | None = None
    history: ListedItems = optional_list("Oldest first.")
    basket: ListedItems = Field(
        [], description="Gives what completes it. `seen` is then `include`."
    )
    similar_to: Id | None = Field(None, description="Means this item's `similar` list.")
    together_with: Id | None = Field(None, description="Means this item's `together` list.")

    @model_validator(mode="after")
    def _names_one_list(self) -> Self:
        if self.user_id is None and self.model_fields_set.isdisjoint(CONTEXTS):
            raise ValueError("needs user_id, history or basket")
        if sum(map(bool, (self.basket, self.similar_to, self.together_with))) > 1:
            raise ValueError("takes only one of basket, similar_to and together_with")
        return self

    def query(self) -> RecommendQuery:
        plain = RecommendQuery(self, self.user_id, self.history)
        if item_id := self.similar_to or self.together_with:
            kind: Kind = "similar" if self.similar_to else "together"
            return plain._replace(kind=kind, subject=[item_id])
        if not self.basket:
            return plain
        seen = self.seen if "seen" in self.model_fields_set else "include"
        filters = self.model_copy(update={"seen": seen})
        return plain._replace(filters=filters, kind="basket", subject=self.basket)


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
