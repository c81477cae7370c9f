"""A placement is a named row on a page, whose rules live in the database."""

import re
import tomllib
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Self, TypedDict

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from app import limits
from app.schemas.fields import Id, ListedItems, checked_date, checked_duration, iso_time
from app.schemas.recommendations import Filters, ItemList, Kind, Page, Rules, Share, optional_list
from app.schemas.records import StrictModel
from app.schemas.validation import validate

PlacementKind = Literal[Kind, "buy-again", "none"]
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
OF_OWN_ITEMS = ("buy-again", "recently-viewed")
USUAL_SEEN = {"basket": "include", "recently-viewed": "include", "buy-again": "only"}
# What a token's list has, unless the placement names its own fields.
CARD_FIELDS = ["price", "url", "image"]
READ_ONLY = ("name", "version", "saved", "warnings")


def _checked_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError("must be up to 64 letters, digits, hyphens and underscores")
    return name


def _date_text(value: object) -> str:
    """It is kept as it was written. TOML has dates of its own."""
    moment = checked_date(given := value.isoformat() if isinstance(value, date) else value)
    return given if isinstance(given, str) and "-" in given else iso_time(moment)


def _duration_text(text: str) -> str:
    checked_duration(text)
    return text


PlacementName = Annotated[str, AfterValidator(_checked_name)]
DateText = Annotated[str, BeforeValidator(_date_text)]


class Pin(StrictModel):
    item_id: Id
    position: int = Field(ge=1, le=limits.PAGED_ITEMS, strict=True, description="Counts from 1.")
    start: DateText | None = Field(None, alias="from", description="It holds from this time.")
    until: DateText | None = Field(None, description="It ends at this time.")

    @field_validator("until")
    @classmethod
    def _after_the_start(cls, until: str | None, info: ValidationInfo) -> str | None:
        if (
            until
            and (start := info.data.get("start"))
            and checked_date(until) <= checked_date(start)
        ):
            raise ValueError("must be later than from")
        return until


class PlacementRules(Rules):
    window: Annotated[str, AfterValidator(_duration_text)] | None = Field(
        None, description="For the kind `trending`: `30m`, `6h`, `7d` or `2w`."
    )


class Definition(StrictModel):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"kind": "for-you", "k": 8, "rules": {"cap": ["category:2"]}}]
        }
    )

    kind: PlacementKind = "for-you"
    k: int = Field(10, ge=1, le=limits.K, strict=True)
    rules: PlacementRules = PlacementRules()
    pins: list[Pin] = Field([], max_length=limits.PINS)
    explore: Share = Field(0, description="The share of places for new and little-known items.")
    fallback: Literal["for-you", "trending", "newest"] | None = Field(
        None, description="Fills a short `buy-again` or `recently-viewed` list."
    )

    @model_validator(mode="before")
    @classmethod
    def _without_read_only(cls, given: object) -> object:
        """So that what was read can be changed and sent back."""
        if isinstance(given, dict) and "version" in given:
            return {name: value for name, value in given.items() if name not in READ_ONLY}
        return given

    @field_validator("rules")
    @classmethod
    def _suit_the_kind(cls, rules: PlacementRules, info: ValidationInfo) -> PlacementRules:
        kind = info.data.get("kind")
        if rules.window and kind not in ("trending", None):
            raise ValueError("window applies only to the kind trending")
        if kind == "buy-again" and "seen" in rules.model_fields_set and rules.seen != "only":
            raise ValueError("seen must be only for the kind buy-again")
        return rules

    @field_validator("explore")
    @classmethod
    def _not_among_own_items(cls, share: float, info: ValidationInfo) -> float:
        if share and (kind := info.data.get("kind")) in OF_OWN_ITEMS:
            raise ValueError(f"must be 0 for the kind {kind}, which lists the user's own items")
        return share

    def stored(self) -> dict[str, Any]:
        """Of the rules it holds only those that were given, as `seen` depends on the kind."""
        given = self.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"rules"})
        rules = self.rules.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        return {"kind": self.kind, "k": self.k, "rules": rules} | given


class TimedPin(NamedTuple):
    position: int
    item_id: str
    start: float
    until: float


@dataclass(frozen=True)
class Placement:
    """A definition as a list needs it."""

    name: str
    definition: Definition
    filters: Filters
    window: int | None
    pins: list[TimedPin]  # by position

    @classmethod
    def of(cls, name: str, definition: Definition) -> Self:
        rules = definition.rules
        given = {one: getattr(rules, one) for one in rules.model_fields_set - {"window"}}
        seen = USUAL_SEEN.get(definition.kind, "exclude")
        pins = [
            TimedPin(
                pin.position,
                pin.item_id,
                checked_date(pin.start) if pin.start else float("-inf"),
                checked_date(pin.until) if pin.until else float("inf"),
            )
            for pin in sorted(definition.pins, key=lambda pin: pin.position)
            if definition.kind != "none"
        ]
        filters = Filters.model_validate({"k": definition.k, "seen": seen} | given)
        window = checked_duration(rules.window) if rules.window else None
        return cls(name, definition, filters, window, pins)


class StoredPlacement(TypedDict):
    name: str
    version: int
    saved: str
    kind: PlacementKind
    k: int
    rules: dict[str, Any]
    pins: list[dict[str, Any]]
    explore: float
    fallback: str | None


class CheckedPlacement(StoredPlacement):
    warnings: list[str]


class Context(Filters):
    """Whom and what the rows are for, and filters that apply besides the placements' own."""

    user_id: Id | None = None
    item_id: Id | None = Field(None, description="The item whose page this is.")
    basket: ListedItems = optional_list("The items in the cart.")


class PlacementQuery(Context, Page):
    pass


class PageRequest(Context):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"placements": ["home", "new-in"], "user_id": "42"}]}
    )

    placements: list[PlacementName] = Field(min_length=1, max_length=limits.PAGE_ROWS)

    @field_validator("placements")
    @classmethod
    def _each_once(cls, names: list[str]) -> list[str]:
        if len(set(names)) < len(names):
            raise ValueError("names one placement twice")
        return names


class PreviewRequest(Context):
    definition: Definition


class Visitor(NamedTuple):
    """Who a token stands for."""

    user_id: str
    anonymous: bool = False
    read_only: bool = False


class PageQuery(NamedTuple):
    rows: list[str] | list[Placement]  # stored ones by name, or one that is being previewed
    context: Context
    user_id: str | None
    cursor: str | None = None
    visitor: Visitor | None = None  # if it came with a token, which may only narrow the rules

    @property
    def person(self) -> str | None:
        """Whom its lists are recorded for. A visitor who has not consented is nobody."""
        return None if self.visitor and self.visitor.read_only else self.user_id


class PlacementList(ItemList):
    list_id: str
    arm: NotRequired[str]


class PageLists(TypedDict):
    results: dict[str, PlacementList]


_DEFINITIONS = TypeAdapter(
    Annotated[dict[PlacementName, Definition], Field(max_length=limits.PLACEMENTS)]
)


def definitions_from(document: dict[str, Any]) -> dict[str, Definition]:
    """From a TOML document with a table for each placement."""
    return validate(_DEFINITIONS, document, "file")


@cache
def presets() -> dict[str, Definition]:
    text = Path(__file__).with_name("presets.toml").read_text(encoding="utf-8")
    return definitions_from(tomllib.loads(text))
