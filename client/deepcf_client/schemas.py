"""What is sent and what comes back: plain dictionaries, with the API's own field names."""

from datetime import datetime
from typing import Any, Literal, NotRequired, Required, TypedDict

type Id = str | int
type Scalar = str | bool | int | float
Source = Literal["model", "similarity", "orders", "trending", "newest", "history", "none"]
Role = Literal["consumed", "browsed", "rated", "undone", "disliked", "ignored"]
Seen = Literal["exclude", "include", "only"]
PlacementKind = Literal[
    "for-you",
    "similar",
    "together",
    "basket",
    "buy-again",
    "recently-viewed",
    "trending",
    "newest",
    "none",
]


class Event(TypedDict, total=False):
    user_id: Required[Id]
    item_id: Required[Id]
    type: str | None
    timestamp: datetime | str | float | None
    value: float | None
    event_id: Id | None
    order_id: Id | None
    price: float | None
    list_id: str | None


class Item(TypedDict, total=False):
    item_id: Required[Id]
    title: str | None
    description: str | None
    group_id: Id | None
    categories: list[str]
    available: bool
    recommendable: bool | None
    attributes: dict[str, Scalar | list[Scalar] | None]
    published: datetime | str | float | None
    expires: datetime | str | float | None


class Filters(TypedDict, total=False):
    k: int
    seen: Seen
    exclude: list[str] | list[int]
    category: list[str]
    require_category: list[str]
    exclude_category: list[str]
    attribute: list[str]
    exclude_attribute: list[str]
    min: list[str]
    max: list[str]
    boost: list[str]
    cap: list[str]
    diversity: float
    variants: bool
    explain: bool
    fields: list[str]


class Page(Filters, total=False):
    cursor: str | None


class Reason(TypedDict):
    kind: Literal[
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
    item_ids: NotRequired[list[str]]


class Entry(TypedDict):
    item_id: str
    score: float | None
    title: NotRequired[str]
    attributes: NotRequired[dict[str, Scalar | list[Scalar]]]
    reason: NotRequired[Reason]


class ItemList(TypedDict):
    model_version: str | None
    source: Source
    items: list[Entry]
    next_cursor: NotRequired[str]
    dropped: NotRequired[list[str]]
    warnings: NotRequired[list[str]]


class PlacementList(ItemList):
    list_id: str
    arm: NotRequired[str]


class Definition(TypedDict, total=False):
    kind: PlacementKind
    k: int
    rules: dict[str, Any]
    pins: list[dict[str, Any]]
    explore: float
    fallback: str | None


class PlacementVersion(TypedDict):
    name: str
    version: int
    saved: str
    kind: PlacementKind
    k: int
    rules: dict[str, Any]
    pins: list[dict[str, Any]]
    explore: float
    fallback: str | None


class Placement(PlacementVersion):
    warnings: list[str]


class ReportRow(TypedDict):
    name: str
    title: NotRequired[str | None]
    lists: int
    clicks: int
    purchases: int
    revenue: float
    click_rate: float | None
    purchase_rate: float | None
    revenue_per_list: float | None


class Arm(Definition, total=False):
    share: float
    model_version: str


class Lift(TypedDict):
    estimate: float | None
    low: float | None
    high: float | None


class ArmResult(TypedDict):
    settings: dict[str, Any]
    share: float
    users: int
    conversion: float
    revenue_per_user: float
    clicks: NotRequired[int]
    lift: dict[str, Lift]


class DayResult(TypedDict):
    day: str
    users: int
    lift: dict[str, dict[str, Lift]]


class Experiment(TypedDict):
    name: str
    placements: list[str]
    method: Literal["split", "interleave"]
    status: Literal["running", "stopped"]
    started: str
    stopped: str | None
    adopted: str | None
    verdict: str
    winner: str | None
    warnings: list[str]
    revenue_cap: float | None
    arms: dict[str, ArmResult]
    history: list[DayResult]


class Visitor(TypedDict):
    user_id: str
    token: str


class WhyNot(TypedDict):
    item_id: str
    status: Literal[
        "ranked",
        "seen",
        "disliked",
        "returned",
        "unavailable",
        "dormant",
        "filtered",
        "unknown",
        "unconfirmed",
        "unscored",
        "not-recommendable",
        "subject",
        "variant",
        "near-copy",
        "capped",
        "outboosted",
    ]
    listed: bool
    rules: list[str]
    rank: int | None
    score: float | None
    source: Source


class AudienceEntry(TypedDict):
    user_id: str
    score: float


class Receipt(TypedDict):
    stored: int
    duplicates: int
    unknown_types: NotRequired[list[str]]


class EventType(TypedDict):
    name: str
    role: Role | None
    scale: float | None
    source: Literal["usual", "stored", "DEEPCF_ROLES"] | None
    events: int


class Interaction(TypedDict):
    user_id: str
    item_id: str
    type: str | None
    timestamp: str | None
    value: float | None
    event_id: str | None
    order_id: NotRequired[str]
    price: NotRequired[float]
    list_id: NotRequired[str]


class Stored(Interaction):
    id: int


class History(TypedDict):
    interactions: list[Stored]
    next_cursor: NotRequired[str]


class Erased(TypedDict):
    interactions: int
    merged_ids: list[str]


class Model(TypedDict):
    version: str
    model: str
    created: str
    active: bool
    previous: str | None
    refusal: str | None
    verdict: str
    scores: dict[str, Any]


class Progress(TypedDict):
    stage: str
    share: float
    loss: float | None
    score: float | None


class Job(TypedDict):
    id: str
    status: Literal[
        "queued", "running", "activated", "refused", "too little data", "failed", "cancelled"
    ]
    model: str
    created: str
    finished: str | None
    progress: Progress | None
    version: str | None
    message: str | None


class Ready(TypedDict):
    status: str
    model_version: str | None


class Count(TypedDict):
    count: int
    exact: bool


class Totals(TypedDict):
    users: Count
    items: Count
    events: Count


class Day(TypedDict):
    day: str | None
    events: int


class Days(TypedDict):
    days: list[Day]
    next_cursor: int | None


class Found[Match](TypedDict):
    matches: list[Match]
    next_cursor: int | None


class Titled(Interaction):
    title: str | None
    role: Role | None


class Recent(TypedDict):
    total: int
    interactions: list[Titled]


class Trainable(TypedDict):
    default: str
    names: list[str]
    needs: list[str]


class Workers(TypedDict):
    answering: int
    job_ids: list[str]


class Status(TypedDict):
    active_version: str | None
    served_version: str | None
    problem: str | None
    workers: Workers
    command: str
    demo: bool


class Facet(TypedDict):
    name: str
    numeric: bool
    values: list[str]


class Facets(TypedDict):
    categories: list[str]
    attributes: list[Facet]


class Import(TypedDict):
    id: int
    kind: Literal["events", "items"]
    source: str
    started: str
    status: Literal["unfinished", "done", "undoing", "undone"]
    stored: int
