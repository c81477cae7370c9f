"""Rows of a file of events, as interactions."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import compress, count, repeat
from operator import eq, not_
from typing import Any

from app import limits
from app.ingest import export
from app.ingest.parsing.cells import Cells
from app.ingest.parsing.columns import Layout
from app.ingest.parsing.options import EventOptions
from app.ingest.parsing.order_lines import OrderLines
from app.ingest.parsing.timestamps import TimeParser
from app.ingest.parsing.values import IdParser, NumberParser, PriceParser, read_each
from app.ingest.summary import Rejected
from app.schemas.records import Interaction, derived_id, fingerprint
from app.schemas.roles import Roles, type_key
from app.store.refunds import VoidLine

FIELDS = ("user", "item", "type", "time", "value", "event-id", "order", "price", "list-id")
DETAILS = FIELDS[-3:]  # a row whose cell for one of these cannot be read is stored without it
RATING = "rating"
VOID, NO_ITEM = "the order is cancelled, refunded or unpaid", "the event is about no product"
TOO_OLD = "the event is older than DEEPCF_RETAIN_DAYS"
Values = dict[str, Sequence[Any]]  # by field. One that cannot be read is a ValueError.


@dataclass
class ParsedBatch:
    """What some rows turned out to be."""

    accepted: Cells  # one row for each interaction
    interactions: list[Interaction] = field(default_factory=list)
    records: list[tuple[int, export.Record]] = field(default_factory=list)  # with their lines
    void: list[VoidLine] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    own_types: list[str | None] = field(default_factory=list)  # of ratings: the row's own type
    notes: list[str] = field(default_factory=list)


class EventParser:
    """A first pass must show its readers their whole columns."""

    def __init__(
        self,
        layout: Layout,
        lines: OrderLines,
        options: EventOptions,
        roles: Roles,
        spreadsheet: bool,
    ) -> None:
        self._profile, self._lines, self._options = layout.profile, lines, options
        self.names = {
            role: layout.name(role)
            for role in layout.columns
            if role != RATING and not role.startswith("record")
        }
        self.has_ratings = RATING in layout.columns and not options.type
        self.ids = {
            name: IdParser(spreadsheet=spreadsheet)
            for name in ("user", "item", "type", "event-id", "order", "list-id")
        }
        self.times = TimeParser(options.time_format)
        self.numbers = {
            "value": NumberParser(options.decimal),
            "price": PriceParser(options.decimal),
        }
        self.repeated = set[int]()  # the users and items that several untimed rows have
        self._occurrences = Counter[tuple[Any, ...]]()
        self._last_line = (0, 0)  # its number, and how many items it has had
        self._undoes = lru_cache(limits.EVENT_TYPES)(
            lambda name: roles.of(name) == "undone" and roles.action(name) == "use"
        )
        self._readers: dict[str, Callable[[Sequence[Any]], Sequence[Any]]] = {
            **{name: ids.read_all for name, ids in self.ids.items()},
            **{name: partial(read_each, one.read) for name, one in self.numbers.items()},
            "time": self.times.read_all,
        }

    def read(self, cells: Cells, oldest: int | None) -> ParsedBatch:
        """Events from before `oldest` are skipped."""
        batch = ParsedBatch(cells)
        batch.rejected += (Rejected(row.line, f"the row {row.fault}") for row in cells.unreadable)
        if "record" in cells.columns:
            cells = self._without_records(cells, batch)
        values: Values = {
            name: self._readers[name](cells[name]) if cells.columns.get(name) else cells[name]
            for name in FIELDS
        }
        for name in DETAILS:
            values[name] = _readable(name, values[name], batch.notes)
        if "event-id" in cells.columns:
            values["event-id"] = self._own_event_ids(cells.lines, values["event-id"])
        if aside := self._set_aside(cells, values, oldest, batch):
            kept = [at not in aside for at in range(len(cells))]
            cells = cells.where(kept)
            values = {name: list(compress(column, kept)) for name, column in values.items()}
        batch.rejected.sort(key=lambda rejected: rejected.line)
        batch.accepted = cells
        values["type"] = self.own_types(values["type"])
        ordered, occurrences = [False] * len(cells), [0] * len(cells)
        if None in values["time"]:
            ordered, occurrences = self._place_untimed(cells, values)
        if self.has_ratings:
            batch.own_types.extend(values["type"])
            values["type"] = with_ratings(values["type"], values["value"])
        *content, orders, prices, lists = values.values()
        prints = map(fingerprint, *content[1:], occurrences, strict=True)
        fields = zip(*content, ordered, orders, prices, lists, occurrences, repeat(True), prints)
        batch.interactions.extend(map(partial(tuple.__new__, Interaction), fields))
        return batch

    def shown(self, cells: Cells, at: int) -> dict[str, object]:
        """A row's cells by the names of their columns."""
        return {name: cells[role][at] for role, name in self.names.items() if role in cells.columns}

    def own_types(self, column: Sequence[Any]) -> list[str | None]:
        names = {cell: cell.strip() if isinstance(cell, str) else "" for cell in set(column)}
        ours, every = self._profile.types, self._options.type
        types = {
            cell: every or (ours.get(type_key(name), name) if name else None)
            for cell, name in names.items()
        }
        return list(map(types.__getitem__, column))

    def _without_records(self, cells: Cells, batch: ParsedBatch) -> Cells:
        for line, record in zip(cells.lines, cells["record"], strict=True):
            try:
                if record:
                    batch.records.append((line, export.read_record(record)))
            except ValueError as error:
                batch.rejected.append(Rejected(line, str(error), record))
        return cells.where([record is None for record in cells["record"]])

    def _own_event_ids(self, lines: Sequence[int], ids: Sequence[Any]) -> Sequence[Any]:
        """The second item of an event gets that event's id with `#2` after it, and so on."""
        own, (last_line, items) = list(ids), self._last_line
        numbers = {-1: items}
        for at in compress(count(), map(eq, lines, [last_line, *lines], strict=False)):
            numbers[at] = numbers.get(at - 1, 1) + 1
            if type(ids[at]) is str:
                own[at] = derived_id(ids[at], str(numbers[at]))
        if lines:
            self._last_line = (lines[-1], numbers.get(len(lines) - 1, 1))
        return own

    def _set_aside(
        self, cells: Cells, values: Values, oldest: int | None, batch: ParsedBatch
    ) -> set[int]:
        """The rows that are skipped or rejected."""
        users, items, types, times, amounts, _, orders, _, _ = values.values()
        faults, skipped = _faults(values), dict[int, str]()

        def is_return(at: int) -> bool:
            negative = type(amounts[at]) is float and amounts[at] < 0
            return negative or self._is_refund(types[at])

        for at in self._lines.void(cells):
            if not is_return(at):
                skipped[at] = VOID
                if at not in faults:
                    batch.void.append(VoidLine(users[at], orders[at], items[at], times[at]))
        for at in (at for at in faults if items[at] is None and at not in skipped):
            if orders[at] and type(users[at]) is not ValueError and self._is_refund(types[at]):
                skipped[at] = VOID
                batch.void.append(VoidLine(users[at], orders[at], None, None))
            elif self._profile.has_other_events:
                skipped[at] = NO_ITEM
        if oldest is not None:
            old = (at for at, time in enumerate(times) if type(time) is int and time < oldest)
            skipped = dict.fromkeys(old, TOO_OLD) | skipped
        if {"user", "time"} <= cells.columns.keys() and None in times:
            for at in compress(count(), map(not_, users)):
                if times[at] is None:
                    faults.setdefault(at, "it has no user or time, and does not follow its order")
        batch.skipped.update(skipped.values())
        batch.rejected += (
            Rejected(cells.lines[at], reason, self.shown(cells, at))
            for at, reason in faults.items()
            if at not in skipped
        )
        return faults.keys() | skipped.keys()

    def _is_refund(self, name: object) -> bool:
        return type(name) is str and self._undoes(name)

    def _place_untimed(self, cells: Cells, values: Values) -> tuple[list[bool], list[int]]:
        """Whether each row is in order, and how many equal ones came before it."""
        ordered = [
            time is None and (self._options.ordered or said is True)
            for time, said in zip(values["time"], cells["ordered"], strict=True)
        ]
        occurrences, (*content, orders, _, _) = [0] * len(cells), values.values()
        for at in compress(count(), map(self.repeated.__contains__, pairs_of(cells))):
            if values["time"][at] is None and values["event-id"][at] is None:
                row = tuple(column[at] for column in content)
                row += (None if row[0] else orders[at],)  # a guest goes by their order
                occurrences[at] = self._occurrences[row]
                self._occurrences[row] += 1
        return ordered, occurrences


def pairs_of(cells: Cells) -> Iterator[int]:
    """A hash of each row's user and item."""
    return map(hash, zip(map(str, cells["user"]), map(str, cells["item"]), strict=True))


def with_ratings(types: Sequence[str | None], ratings: Sequence[object]) -> list[str | None]:
    """A row with a rating is one, unless its type says more than that the item was consumed."""
    usual = Roles({})
    rated = {name: RATING if usual.of(name) == "consumed" else name for name in set(types)}
    return [
        name if rating is None else rated[name] for name, rating in zip(types, ratings, strict=True)
    ]


def _readable(name: str, column: Sequence[Any], notes: list[str]) -> Sequence[Any]:
    if not _has_errors(column):
        return column
    error = next(value for value in column if isinstance(value, ValueError))
    notes.append(f"stored some rows without their {name}, which {error}")
    return [None if isinstance(value, ValueError) else value for value in column]


def _faults(values: Values) -> dict[int, str]:
    """The first thing that is wrong with each row, by its place."""
    faults: dict[int, str] = {}
    for role, column in values.items():
        if _has_errors(column):
            for at, value in enumerate(column):
                if isinstance(value, ValueError):
                    faults.setdefault(at, f"the {role} {value}")
    for at in compress(count(), map(not_, values["user"])):
        if not values["order"][at]:
            faults.setdefault(at, "the user is missing")
    for at in compress(count(), map(not_, values["item"])):
        faults.setdefault(at, "the item is missing")
    return faults


def _has_errors(column: Sequence[Any]) -> bool:
    return any(issubclass(kind, ValueError) for kind in set(map(type, column)))
