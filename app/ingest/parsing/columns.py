"""Finds columns by their usual names. Where two fit equally well, the user must choose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from app.schemas.roles import plain_name
from deepcf.errors import DeepCFError


@dataclass(frozen=True)
class ColumnSpec:
    """Names in tiers, best first. One that starts with * matches any name that holds the rest."""

    tiers: Sequence[str]
    required: bool = False

    def matches(self, header: Sequence[str]) -> list[int]:
        # A warehouse may put its table's name in front: orders.user_id.
        names = [{plain_name(name), plain_name(name.rpartition(".")[2])} for name in header]
        for tier in self.tiers:
            exact = set(tier.split())
            parts = [name[1:] for name in exact if name.startswith("*")]
            found = [
                at
                for at, spellings in enumerate(names)
                if spellings & exact or any(part in name for part in parts for name in spellings)
            ]
            if found:
                return found
        return []


def _ids(nouns: str, endings: str) -> str:
    return " ".join(f"{noun}{end} {end}{noun}" for noun in nouns.split() for end in endings.split())


_USERS = "user customer cust visitor client member buyer shopper account reviewer profile"
_ITEMS = "item product prod movie article content video book song track business stock"
ITEM = ColumnSpec(
    [
        _ids(_ITEMS, "id key code no number") + " sku productsku itemsku lineitemsku asin isbn iid",
        _ITEMS.removesuffix(" stock") + " variantid variantsku",
    ],
    required=True,
)
EVENT_COLUMNS = {
    "user": ColumnSpec([_ids(_USERS, "id key code no number") + " uid", _USERS], required=True),
    "item": ITEM,
    "time": ColumnSpec(
        [
            "timestamp ts datetime eventtime eventtimestamp occurredat",
            "time date createdat created orderdate invoicedate purchasedate eventdate orderedat "
            "purchasedat transactiondate unixtime unixreviewtime",
            "*timestamp *datetime",
        ]
    ),
    "type": ColumnSpec(
        ["type event eventtype action interactiontype feedbacktype behaviortype", "eventname"]
    ),
    "value": ColumnSpec(["value eventvalue", "rating stars quantity qty lineitemquantity"]),
    "event-id": ColumnSpec(["eventid interactionid"]),
    # Files often have several of these, so each name is a tier of its own.
    "order": ColumnSpec(
        [
            "orderid",
            "ordernumber",
            "orderno",
            "invoiceid",
            "invoicenumber",
            "invoiceno",
            "invoice",
            "transactionid",
            "basketid",
            "receiptid",
        ]
    ),
    "price": ColumnSpec(["unitprice", "lineitemprice", "itemprice", "price"]),
}
# An order line's title is read only to tell fees from products.
LINE_TITLE = ColumnSpec(
    ["productname itemname lineitemname producttitle itemtitle title", "description"]
)
ITEM_COLUMNS = {
    "item": ColumnSpec([*ITEM.tiers, "id"], required=True),
    "title": ColumnSpec(
        ["title", "name productname itemname producttitle itemtitle movietitle", "description"]
    ),
    "description": ColumnSpec(["description", "productdescription", "bodyhtml", "overview"]),
    "group": ColumnSpec(["groupid", "itemgroupid"]),
    "recommendable": ColumnSpec(["recommendable"]),
    "categories": ColumnSpec(["categories genres", "category genre productcategory"]),
    "available": ColumnSpec(["available instock isavailable"]),
    "published": ColumnSpec(["publishedat publishdate publisheddate publicationdate", "published"]),
    "expires": ColumnSpec(["expiresat expires"]),
}


@dataclass(frozen=True)
class ColumnDetector:
    wanted: Mapping[str, ColumnSpec]
    named: Mapping[str, str]  # by the user; an empty name means that there is no such column

    def score(self, row: Sequence[str]) -> int:
        """How much a row looks like the header. 0 unless it holds a required column."""
        found = {role for role in self.wanted if self._candidates(role, row, by_number=False)}
        return len(found) if any(self.wanted[role].required for role in found) else 0

    def find(self, header: Sequence[str]) -> dict[str, int]:
        chosen: dict[str, int] = {}
        for role in sorted(self.wanted, key=lambda role: role not in self.named):
            found = self._candidates(role, header, by_number=True)
            if role not in self.named:
                found = [at for at in found if at not in chosen.values()]
            names = [plain_name(header[at]) for at in found]
            if role == "time" and sorted(name[-4:] for name in names) == ["date", "time"]:
                chosen["time"], chosen["time of day"] = (
                    found if names[0].endswith("date") else found[::-1]
                )
            elif len(found) > 1:
                fitting = " and ".join(repr(header[at]) for at in found)
                raise DeepCFError(
                    f"{fitting} could each be the {role}; choose with --{role}-column."
                )
            elif found:
                chosen[role] = found[0]
            elif self.named.get(role) or self._is_required(role, header):
                which = repr(self.named[role]) if self.named.get(role) else f"for the {role}"
                raise DeepCFError(
                    f"it has no column {which} among {list(header[:20])}; "
                    f"give its name or its number with --{role}-column."
                )
        return chosen

    def _is_required(self, role: str, header: Sequence[str]) -> bool:
        """A file may be said to have no users if it has orders, which are then all guests'."""
        if role == "user" and self.named.get(role) == "":
            return not self._candidates("order", header, by_number=True)
        return self.wanted[role].required

    def _candidates(self, role: str, header: Sequence[str], *, by_number: bool) -> list[int]:
        name = self.named.get(role)
        if name is None:
            return self.wanted[role].matches(header)
        if name.isdecimal():
            return [int(name) - 1] if by_number and 0 < int(name) <= len(header) else []
        return column_named(name, header) if name else []


def holds_ratings(name: str) -> bool:
    """Whether a column of values with this name holds ratings, and not quantities."""
    plain = plain_name(name.rpartition(".")[2])
    return plain.endswith(("rating", "ratings", "stars", "reviewscore")) or plain == "overall"


def column_named(name: str, header: Sequence[str]) -> list[int]:
    exact = [at for at, other in enumerate(header) if other == name]
    return exact or [at for at, other in enumerate(header) if plain_name(other) == plain_name(name)]
