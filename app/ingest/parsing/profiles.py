"""The exports that need no options. Each is described in `profiles.toml`."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal

from app.ingest.parsing.fields import plain


@dataclass(frozen=True)
class Profile:
    name: str = ""
    marks: Sequence[str] = ()  # a header that has all the columns of one of these is this export's
    columns: dict[str, str] = field(default_factory=dict)  # by role, as its option would name them
    complete: bool = False  # whether no other role has a column. Otherwise they go by usual names.
    blanks: dict[str, list[str | int]] = field(default_factory=dict)  # by role, what means nothing
    drop_status: Sequence[str] = ()  # besides the usual ones
    types: dict[str, str] = field(default_factory=dict)  # our name for each of the export's own
    has_other_events: bool = False  # whether a row with no item is to be expected
    attributes: dict[str, str] = field(default_factory=dict)  # their columns, by name
    category_separators: Sequence[str] = ()  # the first of them that the column has
    path_separator: str | None = None  # in a category whose first level is the shop's root
    escaped: bool = False  # whether an id may have gained an apostrophe, and a category entities


@cache
def profiles_of(kind: Literal["events", "items"]) -> list[Profile]:
    text = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    return [Profile(**one) for one in tomllib.loads(text)[kind]]


def recognised(profiles: Sequence[Profile], header: Sequence[str]) -> Profile:
    """One with no name, if none fits."""
    names = {*map(plain, header), *header}
    for profile in profiles:
        for mark in profile.marks:
            if names.issuperset(name if ":" in name else plain(name) for name in mark.split(", ")):
                return profile
    return Profile()
