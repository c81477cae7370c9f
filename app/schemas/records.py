"""What goes into the store and comes out of it."""

import hashlib
from itertools import islice
from typing import Annotated, NamedTuple, NotRequired, TypedDict

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)

from app import limits
from app.schemas.fields import Date, Id, checked_text, checked_value, iso_time
from app.schemas.usual_types import RoleName


class Interaction(NamedTuple):
    user_id: str | None  # None for a guest, whose line has an order id
    item_id: str
    type: str | None = None
    time: int | None = None
    value: float | None = None
    event_id: str | None = None
    ordered: bool = False  # untimed, but known to come after the user's earlier rows
    order_id: str | None = None
    price: float | None = None
    list_id: str | None = None  # of the list in which the user met the item
    occurrence: int = 0  # tells equal untimed rows of one file apart
    time_given: bool = True  # False where the server's clock supplied it
    fingerprint: int | None = None  # saves working it out while the write lock is held

    def to_response(self) -> InteractionResponse:
        response: InteractionResponse = {
            "user_id": self.user_id,
            "item_id": self.item_id,
            "type": self.type,
            "timestamp": None if self.time is None else iso_time(self.time),
            "value": self.value,
            "event_id": self.event_id,
        }
        if self.order_id is not None:
            response["order_id"] = self.order_id
        if self.price is not None:
            response["price"] = self.price
        if self.list_id is not None:
            response["list_id"] = self.list_id
        return response


class InteractionResponse(TypedDict):
    user_id: str | None
    item_id: str
    type: str | None
    timestamp: str | None
    value: float | None
    event_id: str | None
    order_id: NotRequired[str]
    price: NotRequired[float]
    list_id: NotRequired[str]


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _few_unknown_fields(cls, given: object) -> object:
        """Each would be an error of its own, and a body has room for a million."""
        if not isinstance(given, dict) or len(given) <= limits.TERMS:
            return given
        known = {field.alias or name for name, field in cls.model_fields.items()}
        return {name: given[name] for name in (*islice(given, limits.TERMS), *given.keys() & known)}


Scalar = str | bool | int | float


def _checked_attribute(value: object) -> object:
    if type(value) is str:
        return checked_text(value, limits.TITLE_LENGTH)
    values = value if isinstance(value, list) else [value]
    if len(values) > limits.TERMS:
        raise ValueError(f"has more than the limit of {limits.TERMS} values")
    for one in values:
        if isinstance(one, str):
            checked_text(one, limits.TITLE_LENGTH)
        elif isinstance(one, list | dict):
            raise ValueError("must be text, a number, true or false, or a list of those")
        elif one is not None and not isinstance(one, bool):
            checked_value(one)
    return value


def _few_attributes(given: object) -> object:
    """Pydantic checks a dictionary's length only after all of its entries."""
    if isinstance(given, dict) and len(given) > limits.TERMS:
        raise ValueError(f"has more than the limit of {limits.TERMS} entries")
    return given


Attribute = Annotated[Scalar | list[Scalar] | None, BeforeValidator(_checked_attribute)]
Attributes = Annotated[
    dict[Id, Attribute], Field(max_length=limits.TERMS), BeforeValidator(_few_attributes)
]
Scale = Annotated[float, Field(gt=0), BeforeValidator(checked_value)]
TypeName = Annotated[str, AfterValidator(checked_text)]  # empty for the events with no type
Title = Annotated[str, AfterValidator(lambda text: checked_text(text, limits.TITLE_LENGTH))]
Description = Annotated[
    str, AfterValidator(lambda text: checked_text(text, limits.DESCRIPTION_LENGTH))
]


class ItemChange(StrictModel):
    """Only the fields that were given count."""

    item_id: Id
    title: Title | None = None
    description: Description | None = None
    group_id: Id | None = Field(None, description="The same for the variants of one product.")
    categories: list[Id] = Field(default_factory=list, max_length=limits.TERMS)
    available: StrictBool = True
    recommendable: StrictBool | None = Field(None, description="False for a fee, such as postage.")
    attributes: Attributes = Field(default_factory=dict)
    published: Date | None = Field(None, description="It is unavailable before this time.")
    expires: Date | None = Field(None, description="It is unavailable from this time.")


class ItemResponse(TypedDict):
    item_id: str
    title: str | None
    categories: list[str]
    available: bool
    attributes: dict[str, Scalar | list[Scalar]]
    published: NotRequired[str]
    expires: NotRequired[str]
    description: NotRequired[str]
    group_id: NotRequired[str]
    recommendable: NotRequired[bool]


class RoleChange(StrictModel):
    model_config = ConfigDict(json_schema_extra={"examples": [{"role": "rated", "scale": 10}]})

    role: RoleName
    scale: Scale | None = Field(None, description="The top rating, for the role `rated`.")

    @field_validator("scale")
    @classmethod
    def _of_a_rating(cls, scale: float | None, info: ValidationInfo) -> float | None:
        if scale is not None and info.data.get("role", "rated") != "rated":
            raise ValueError("applies only to the role rated")
        return scale


class Item(NamedTuple):
    key: int
    id: str
    title: str | None
    categories: list[str] | None
    attributes: dict[str, Scalar | list[Scalar]] | None
    available: bool
    deleted: bool
    published: int | None = None
    expires: int | None = None
    added: int | None = None  # when it joined the catalogue. None if only events have named it.
    description: str | None = None
    group_id: str | None = None
    recommendable: bool | None = None

    def described(self) -> ItemResponse:
        described = ItemResponse(
            item_id=self.id,
            title=self.title,
            categories=self.categories or [],
            available=self.available,
            attributes=dict(self.attributes or {}),
        )
        if self.published is not None:
            described["published"] = iso_time(self.published)
        if self.expires is not None:
            described["expires"] = iso_time(self.expires)
        if self.description is not None:
            described["description"] = self.description
        if self.group_id is not None:
            described["group_id"] = self.group_id
        if self.recommendable is not None:
            described["recommendable"] = bool(self.recommendable)
        return described


def derived_id(event_id: str, part: str) -> str:
    """For an event that follows from another, within the limit on an id's length."""
    return f"{event_id}#{part}"[-limits.ID_LENGTH :]


def fingerprint(
    item_id: str,
    kind: str | None,
    time: int | None,
    value: float | None,
    event_id: str | None,
    occurrence: int,
) -> int:
    """Part of the stored format: changing it would let old files be imported twice."""
    text = f"{item_id}\0{kind or ''}\0{time}\0{value}\0{event_id or ''}\0{occurrence}"
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)
