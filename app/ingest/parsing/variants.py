"""Variants, which take from their product's row whatever their own leaves empty."""

from app.ingest.parsing.item_rows import ItemRow
from app.ingest.spool import Spool

INHERITED = ("title", "description", "categories", "published", "expires")
REFERENCE = "id:"


class Variants:
    """It sees all rows twice before it completes any, as a parent may come after its variants.

    The product's row is the one that a variant names as its parent, or that lists it as a child.
    For a row with a group and no title, it is the group's first row that has one.
    """

    def __init__(self, spool: Spool) -> None:
        self._spool, self._parent_of = spool, dict[str, str]()
        # The places of the products' rows in the spool, or None until they are found.
        self._parents, self._firsts = dict[str, int | None](), dict[str, int | None]()

    def __bool__(self) -> bool:
        return bool(self._parents or self._firsts)

    def observe(self, row: ItemRow) -> None:
        if row.parent:
            self._parents[row.parent] = None
        elif row.children:
            self._parents[row.change["item_id"]] = None
            self._parent_of |= dict.fromkeys(row.children, row.change["item_id"])
        elif "group_id" in row.change and "title" not in row.change:
            self._firsts[row.change["group_id"]] = None

    def find_parent(self, row: ItemRow) -> None:
        for name in self._names_as_parent(row):
            self._parents[name] = self._spool.put(row)
        group = row.change.get("group_id")
        if group in self._firsts and self._firsts[group] is None and "title" in row.change:
            self._firsts[group] = self._spool.put(row)

    def complete(self, row: ItemRow) -> None:
        change, place = row.change, None
        if name := row.parent or self._parent_of.get(change["item_id"]):
            if (place := self._parents[name]) is None:
                change.setdefault("group_id", name.removeprefix(REFERENCE) or name)
        elif self._names_as_parent(row):
            change.setdefault("group_id", change["item_id"])
        elif "title" not in change:
            place = self._firsts.get(change.get("group_id", ""))
        if place is not None:
            parent: ItemRow = self._spool.get(place)
            theirs = parent.change
            change.setdefault("group_id", theirs.get("group_id", theirs["item_id"]))
            row.change = {name: theirs[name] for name in INHERITED if name in theirs} | change
            if attributes := theirs.get("attributes", {}) | change.get("attributes", {}):
                row.change["attributes"] = attributes
            row.availability = row.availability.as_variant_of(parent.availability)

    def _names_as_parent(self, row: ItemRow) -> list[str]:
        names = (row.change["item_id"], f"{REFERENCE}{row.reference}")
        return [name for name in names if name in self._parents]
