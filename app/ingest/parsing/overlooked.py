"""Stops an import when a column that it would leave out may change what the rows mean."""

import re
import shlex
from collections.abc import Callable, Collection, Sequence
from itertools import islice
from typing import NamedTuple

from app.ingest.parsing.cells import Cells
from app.ingest.parsing.columns import Layout
from app.ingest.parsing.fields import Field, last_name, plain
from app.ingest.parsing.statuses import LISTINGS, ORDERS, as_flag, status_key
from app.ingest.parsing.values import distinct, is_missing
from app.schemas.roles import is_usual
from deepcf.errors import DeepCFError

MAX_VALUES = 200
DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d|\d{9,}")


class Suspicion(NamedTuple):
    role: str  # whose option settles it
    meaning: str
    names: str  # a pattern that is searched for in the column's plain name
    holds: Callable[[Collection[str]], bool] = bool  # given some of its distinct values
    unless: Sequence[str] = ()  # roles that leave no room for it, if they have a column
    adds: bool = False  # whether the role's other columns still count beside it


def _mostly(test: Callable[[str], object]) -> Callable[[Collection[str]], bool]:
    return lambda values: 2 * sum(bool(test(value)) for value in values) >= len(values)


def _has_dropped(words: set[str]) -> Callable[[Collection[str]], bool]:
    return lambda values: not words.isdisjoint(map(status_key, values))


def _flags_with(wanted: bool) -> Callable[[Collection[str]], bool]:
    def holds(values: Collection[str]) -> bool:
        flags = set(map(as_flag, values))
        return wanted in flags and None not in flags

    return holds


def _not_all(words: set[str]) -> Callable[[Collection[str]], bool]:
    return lambda values: not words.issuperset(map(status_key, values))


def _are_numbers(values: Collection[str]) -> bool:
    return _mostly(lambda value: re.match(r"-?\d", value) and not DATE.match(value))(values)


def _take_effect(values: Collection[str]) -> bool:
    return any(DATE.match(value) or as_flag(value) for value in values)


_OF_OTHERS = "^(?!.*(marital|member|loyalty|employ|tax|http|customer|user|account|marketing))"
_AGGREGATES = "^(?!.*(avg|average|mean|count|number|total|credit|risk|fraud|nps|imdb|operating))"
_KINDS = "type|kind|event|action|activity|behavio|interaction|operation|verb|feedback|aktion"
OF_EVENTS = [
    Suspicion(
        "rating",
        "a rating",
        _AGGREGATES + ".*(rating|stars?$|score$|^overall$|^(vote|grade|note|nota|bewertung)$)",
        _are_numbers,
        unless=["rating"],
    ),
    Suspicion("type", "the type of each event", _KINDS, _mostly(is_usual), unless=["type"]),
    Suspicion(
        "type",
        "the type of each event",
        "^(event|action|activity|behaviou?r|interaction|feedback)(type|kind|name|code)?$|^kind$",
        unless=["type"],
    ),
    Suspicion(
        "status",
        "a status",
        _OF_OTHERS + ".*(status|^statut$|^stato$)",
        _not_all(ORDERS.kept),
        adds=True,
    ),
    Suspicion(
        "status",
        "a status",
        "state$|stage$|result$|outcome$|^estado$",
        _has_dropped(ORDERS.dropped),
        adds=True,
    ),
    Suspicion(
        "status",
        "a flag for whether the event took place",
        "^(is|has|was)?(label|click|clicked|purchased|bought|paid|liked?|votedup|recommended)$",
        _flags_with(False),
        adds=True,
    ),
    Suspicion(
        "cancelled",
        "a sign of a cancellation",
        "^(is|has|was|date|order)?(cancel+(ed|ation)?|refund(ed)?|return(ed)?)(flag|date|time)?$",
        _take_effect,
        adds=True,
    ),
]
OF_ITEMS = [
    Suspicion(
        "stock",
        "the stock",
        "^(?!.*(low|min|max|safety|reorder|code|id$)).*(stock|inventor|onhand|bestand)"
        "|^(qty|quantity)$",
        _flags_with(False),
        unless=["stock"],
    ),
    Suspicion(
        "hidden",
        "a flag that hides an item",
        "hidden|^hide|inactive|unavailable|disabled|discontinued|deleted|archived|draft|soldout",
        _take_effect,
        adds=True,
    ),
    Suspicion(
        "available",
        "a flag for whether an item is on sale",
        "(?<!un)availab|visib|(?<!in)active|aktiv|enabled|publish|online|listed|sale?able|forsale",
        _flags_with(False),
        adds=True,
    ),
    Suspicion(
        "status",
        "a status",
        _OF_OTHERS + ".*(status|^statut$|^stato$|visibility$|availability$)",
        _not_all(LISTINGS.kept),
        adds=True,
    ),
    Suspicion("status", "a status", "state$|^estado$", _has_dropped(LISTINGS.dropped), adds=True),
    Suspicion(
        "categories",
        "a category",
        "[ck]ategor|genre|taxonomy|^(type|class|section|collections?|aisle|productgroup)$",
        unless=["categories"],
    ),
]


class Overlooked:
    """Watches the unused columns whose names are suspicious."""

    def __init__(self, layout: Layout, suspicions: Sequence[Suspicion]) -> None:
        self._layout = layout
        open_ones = [
            one
            for one in suspicions
            if one.role not in layout.settled and layout.columns.keys().isdisjoint(one.unless)
        ]
        self._suspects = [
            (field, one)
            for field in layout.unused
            for one in open_ones
            if re.search(one.names, last_name(field.name))
        ]
        self.columns = {f"unused {field.place}": [field] for field, _ in self._suspects}
        self._values = {fields[0]: set[str]() for fields in self.columns.values()}

    def observe(self, cells: Cells) -> None:
        """Takes its columns out of them."""
        for key, (field,) in self.columns.items():
            column, values = cells.columns.pop(key, ()), self._values[field]
            new = (str(cell)[:50] for cell in distinct(column) if not is_missing(cell))
            values.update(islice(new, MAX_VALUES * (len(values) < MAX_VALUES)))

    def check(self) -> None:
        found = [
            (field, one)
            for field, one in self._suspects
            if self._values[field] and one.holds(self._values[field])
        ]
        if not found:
            return
        first, layout = found[0][1], self._layout
        names = list(dict.fromkeys(field.name for field, one in found if one.role == first.role))
        used = [layout.name(key) for key in layout.each(first.role)] if first.adds else []
        option, wanted = f"--{first.role}-column", used + names if first.adds else names[:1]
        raise DeepCFError(
            f"{names[0]!r} may be {first.meaning}; use it with {option} "
            f"{shlex.quote(','.join(wanted))}, or leave it out with {option} "
            f"{shlex.quote(','.join(used))}."
        )


def check_for_time(fields: Sequence[Field]) -> None:
    """Of a file in which no column was taken as the time."""
    for field in fields:
        if re.search("date|time|datum|fecha", plain(field.name)) or field.name.lower().endswith(
            ("_at", " at", "_on", "_ts")
        ):
            raise DeepCFError(
                f"{field.name!r} may be the time of each event; say so with --time-column "
                f"{shlex.quote(field.name)}, or give --time-column '' if no column is."
            )
