"""Chooses each role's columns: the user's, a known export's, or those with the usual names.

Where two fit equally well, the user must choose.
"""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from app.ingest.parsing.column_names import ColumnSpec
from app.ingest.parsing.fields import (
    Field,
    columns_of,
    fields_of,
    last_name,
    matching,
    named,
    plain,
)
from app.ingest.parsing.profiles import Profile, recognised
from app.ingest.sources.table import Table
from deepcf.errors import DeepCFError

MAX_SHOWN, MAX_COMPARED, ALIKE = 40, 300, 0.6
KNOWN_HEADER = 100  # the score of a known export's header


@dataclass
class Layout:
    """A role has its columns in order: a row's value is in the first of them that is not empty.

    The columns of a role that takes several are under `status`, `status 2` and so on.
    """

    fields: list[Field]
    profile: Profile
    columns: dict[str, list[Field]] = field(default_factory=dict)
    settled: set[str] = field(default_factory=set)  # the roles that the user or profile spoke of

    def name(self, role: str) -> str:
        return ", ".join(dict.fromkeys(one.name for one in self.columns[role]))

    def each(self, role: str) -> list[str]:
        return [key for key in self.columns if key.rstrip("0123456789 ") == role]

    def add(self, role: str, fields: Sequence[Field], *, several: bool = False) -> None:
        for columns in [[one] for one in fields] if several else [list(fields)] * bool(fields):
            others = len(self.each(role))
            self.columns[f"{role} {others + 1}" if others else role] = columns

    @property
    def unused(self) -> list[Field]:
        used = {one.place for fields in self.columns.values() for one in fields}
        above = {place[:end] for place in used for end in range(len(place))}
        return [
            one
            for one in self.fields
            if not (one.has_fields or one.place in above)
            and used.isdisjoint(one.place[: end + 1] for end in range(len(one.place)))
        ]


@dataclass(frozen=True)
class ColumnDetector:
    wanted: Mapping[str, ColumnSpec]
    named: Mapping[str, str]  # by the user; an empty name means that there is no such column
    profiles: Sequence[Profile] = ()

    def score(self, row: Sequence[str]) -> int:
        """How much a row looks like the header. 0 unless it holds a required column."""
        if recognised(self.profiles, row).name:
            return KNOWN_HEADER
        fields = columns_of(row)
        if not any(self._has(role, fields) for role, spec in self.wanted.items() if spec.required):
            return 0
        return sum(self._has(role, fields) for role in self.wanted)

    def find(self, table: Table) -> Layout:
        """It leaves a required role without a column to `require`."""
        layout = Layout(fields_of(table), recognised(self.profiles, table.header))
        for role in filter(self.named.__contains__, self.wanted):
            layout.add(role, self._given(role, table, layout), several=self.wanted[role].several)
            layout.settled.add(role)
        for role, spec in self.wanted.items():
            if role in self.named:
                continue
            found = listed(layout.profile.columns.get(role, ""), layout.fields)
            if found or layout.profile.complete or layout.profile.columns.get(role) == "":
                layout.add(role, found, several=spec.several)
                layout.settled.add(role)
            else:
                self._detect(role, spec, layout)
        return layout

    def require(self, layout: Layout, role: str) -> None:
        if role not in layout.columns:
            spec = self.wanted[role]
            likely = " ".join([*spec.tiers, spec.hints]).split()
            raise no_column(f"for the {role}", f"--{role}-column", likely, layout)

    def _has(self, role: str, fields: list[Field]) -> bool:
        if (name := self.named.get(role)) is None:
            return bool(matching(self.wanted[role], fields))
        return not name.isdecimal() and bool(listed(name, fields))

    def _given(self, role: str, table: Table, layout: Layout) -> list[Field]:
        text, found = self.named[role], []
        for name in [text] if named(text, layout.fields) else _names(text):
            if name.isdecimal() and 0 < int(name) <= len(table.header):
                if table.header_in_doubt:
                    raise DeepCFError(
                        f"its first row {table.header[:MAX_SHOWN]} could be a header or data; "
                        "give --header or --no-header."
                    )
                found.append(layout.fields[int(name) - 1])
            elif fields := named(name, layout.fields):
                found.append(_only(role, fields))
            else:
                raise no_column(repr(name), f"--{role}-column", [plain(name)], layout)
        return found

    def _detect(self, role: str, spec: ColumnSpec, layout: Layout) -> None:
        taken = {one for fields in layout.columns.values() for one in fields}
        free = [one for one in layout.fields if one not in taken]
        for fields in _places_to_look(spec, free, layout):
            if not (found := matching(spec, fields)):
                continue
            names = [plain(one.name) for one in found]
            if role == "time" and sorted(name[-4:] for name in names) == ["date", "time"]:
                day, clock = found if names[0].endswith("date") else found[::-1]
                layout.columns |= {"time": [day], "time of day": [clock]}
            else:
                layout.add(role, found if spec.several else [_only(role, found)], several=True)
            return


def _places_to_look(spec: ColumnSpec, free: list[Field], layout: Layout) -> Iterable[list[Field]]:
    """A nested `type` or `value` could be anything's, so it must stand beside the item."""
    user, item = (
        layout.columns.get(role, [Field("", -1)])[0].place[:-1] for role in ("user", "item")
    )
    leaves = [one for one in free if not one.has_fields]
    beside = [one for one in leaves if one.path and one.place[:-1] == item]
    if spec.per_line:
        yield [one for one in beside if user == item or not holds_ratings(one.name)]
    yield [one for one in leaves if not one.path]
    if spec.nested or user == item:
        yield [one for one in leaves if one.path] if spec.nested else beside
    yield [one for one in free if one.has_fields and not one.path]


def _only(role: str, found: list[Field]) -> Field:
    if len(found) > 1:
        fitting = " and ".join(repr(one.name) for one in found[:MAX_SHOWN])
        raise DeepCFError(f"{fitting} could each be the {role}; choose with --{role}-column.")
    return found[0]


def _names(text: str) -> list[str]:
    return [name for part in text.split(",") if (name := part.strip())]


def listed(text: str, fields: Sequence[Field]) -> list[Field]:
    """Those that exist, of some names with commas between."""
    whole = named(text, fields) if text else []
    return whole or [one for name in _names(text) for one in named(name, fields)]


def no_column(which: str, option: str, likely: Collection[str], layout: Layout) -> DeepCFError:
    """`likely` are the plain names that the column might have had."""
    names = [one.name for one in layout.fields if not one.has_fields]
    more = f" and {len(names) - MAX_SHOWN:,} more" * (len(names) > MAX_SHOWN)
    merits = [
        (max(_likeness(last_name(one.name)[:50], name) for name in likely), one.name)
        for one in [*layout.columns.get("title", []), *layout.unused[:MAX_COMPARED]]
    ]
    merit, best = max(merits, key=lambda pair: pair[0], default=(0, ""))
    remedy = f"give its name or its number with {option}"
    if merit >= ALIKE:
        remedy = f"if it is {best!r}, give {option} {shlex.quote(best)}"
    return DeepCFError(f"it has no column {which} among {names[:MAX_SHOWN]}{more}; {remedy}.")


def _likeness(name: str, known: str) -> float:
    ratio = SequenceMatcher(None, name, known).ratio()
    return max(ratio, ALIKE + ratio / 10) if len(known) > 3 and known in name else ratio


def holds_ratings(name: str) -> bool:
    """Whether a column of values with this name holds ratings, and not quantities."""
    last = last_name(name)
    return last.endswith(("rating", "ratings", "stars", "reviewscore")) or last == "overall"
