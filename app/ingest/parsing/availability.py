"""Whether an item is on sale, from every flag, status and stock level that its row has."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from app.ingest.parsing.cells import Cells
from app.ingest.parsing.columns import Layout
from app.ingest.parsing.options import ItemOptions
from app.ingest.parsing.statuses import FLAGS, LISTINGS, StatusParser, as_flag
from app.ingest.parsing.values import is_missing


class Availability(NamedTuple):
    """Each is None where the row does not say."""

    listed: bool | None  # a variant needs this of its parent too
    visible: bool | None  # a variant has its parent's instead
    in_stock: bool | None

    @property
    def available(self) -> bool | None:
        return all_of(self)

    def as_variant_of(self, parent: Availability) -> Availability:
        return Availability(all_of([self.listed, parent.listed]), parent.visible, self.in_stock)


def all_of(flags: Iterable[bool | None]) -> bool | None:
    said = [flag for flag in flags if flag is not None]
    return all(said) if said else None


class AvailabilityParser:
    def __init__(self, layout: Layout, options: ItemOptions) -> None:
        self._layout, self._options = layout, options
        self._flags = StatusParser([LISTINGS, FLAGS], options, amounts=True)
        dropped = layout.profile.drop_status
        self._statuses = {
            key: StatusParser([LISTINGS, FLAGS], options, dropped) for key in layout.each("status")
        }
        self._listing, self._hiding = layout.each("available"), layout.each("hidden")
        self._of_cells = lru_cache(2**12, typed=True)(self._read)
        self._roles: list[str] = []

    def observe(self, cells: Cells) -> None:
        for key, parser in self._statuses.items():
            parser.read_all(cells[key])

    def takes(self, role: str) -> bool:
        """Reads another column as a flag, unless the user has said which those are."""
        taken = "available" not in self._options.columns
        self._listing += [role] * taken
        return taken

    def infer_format(self) -> None:
        for key, parser in self._statuses.items():
            parser.check(self._layout.name(key))
        others = self._layout.columns.keys() & {"visible", "stock", "tracked", "backorders"}
        self._roles = [*self._listing, *self._hiding, *self._statuses, *others]

    def read(self, cells: Mapping[str, Any]) -> Availability:
        own = (cells[role] for role in self._roles)
        return self._of_cells(*(str(cell) if type(cell) in (list, dict) else cell for cell in own))

    def _read(self, *own: object) -> Availability:
        cells = dict(zip(self._roles, own, strict=True))
        listed = [self._flag(cells, key) for key in self._listing]
        listed += [parser.read(cells[key]) for key, parser in self._statuses.items()]
        # A flag that hides may be a time, as in `deleted_at`.
        hides = (cells[key] for key in self._hiding if not is_missing(cells[key]))
        listed += [as_flag(cell) is False for cell in hides]
        in_stock = self._flag(cells, "stock")
        if in_stock is False:
            tracker = cells.get("tracked", True)
            untracked = is_missing(tracker) or as_flag(tracker) is False
            in_stock = untracked or bool(self._flag(cells, "backorders"))
        return Availability(all_of(listed), self._flag(cells, "visible"), in_stock)

    def _flag(self, cells: Mapping[str, object], role: str) -> bool | None:
        try:
            return self._flags.read(cells.get(role))
        except ValueError as error:
            raise ValueError(
                f"{self._layout.name(role)!r} is {str(error)!r}, which is not known; name it with "
                "--keep-status or --drop-status"
            ) from None
