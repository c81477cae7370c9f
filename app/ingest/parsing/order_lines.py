"""What a line takes from its order: the user and time, and whether the order still stands."""

import shlex
from array import array
from collections import Counter
from collections.abc import Callable
from itertools import compress, count
from typing import Any

import numpy as np

from app.ingest.parsing.cells import Cells
from app.ingest.parsing.columns import Layout
from app.ingest.parsing.options import EventOptions
from app.ingest.parsing.statuses import FLAGS, ORDERS, StatusParser, as_flag
from app.ingest.parsing.values import distinct, is_missing, read_each
from deepcf.errors import DeepCFError

INHERITED = ("user", "time", "time of day", "type")
COUNTS = "counts"  # the column of verdicts: None where the line has no status of its own
USUAL_GUESTS, MIN_GUEST_ORDERS = {"0", "0.0", "-1", "guest", "anonymous", "unknown"}, 3
NO_DATE = "0000-00-00"  # in MySQL


class OrderLines:
    def __init__(
        self, layout: Layout, options: EventOptions, is_blank: Callable[[object], bool]
    ) -> None:
        self._layout, self._is_blank = layout, is_blank
        # In a column that was found by its name, 0 and 1 could mean anything.
        usual = [ORDERS, FLAGS] if "status" in options.columns else [ORDERS]
        dropped = layout.profile.drop_status
        self._statuses = {
            key: StatusParser(usual, options, dropped) for key in layout.each("status")
        }
        self._cancellations = layout.each("cancelled")
        self._guests_in_doubt = not (options.guest_ids or "user" in layout.profile.blanks)
        self._previous: dict[str, Any] = {}  # the last line of the last batch
        self._void_orders, self._sorted_void = array("q"), np.zeros(0, np.int64)

    def observe(self, cells: Cells) -> None:
        """Fills in what the lines inherit, and adds their verdicts."""
        if not len(cells):
            return
        if "order" in cells.columns:
            self._check_for_guests(cells)
            self._inherit(cells)
        verdicts = [parser.read_all(cells[key]) for key, parser in self._statuses.items()]
        verdicts += [read_each(_not_cancelled, cells[key]) for key in self._cancellations]
        if verdicts:
            counts = (
                verdicts[0] if len(verdicts) == 1 else list(map(_together, *verdicts, strict=True))
            )
            cells.columns[COUNTS] = counts
            if self._statuses:
                orders = compress(cells["order"], (one is False for one in counts))
                self._void_orders.extend(hash(str(one)) for one in orders if not is_missing(one))

    def finish(self) -> None:
        for key, parser in self._statuses.items():
            parser.check(self._layout.name(key))
        self._sorted_void, self._void_orders = np.unique(self._void_orders), array("q")

    def void(self, cells: Cells) -> list[int]:
        """The lines that do not count. One with no status has its order's, wherever that stands."""
        if COUNTS not in cells.columns:
            return []
        counts, orders, void = cells[COUNTS], cells["order"], self._sorted_void
        found = [at for at, one in enumerate(counts) if one is False]
        if len(void) and (unsaid := [at for at, one in enumerate(counts) if one is None]):
            hashes = np.array([hash(str(orders[at])) for at in unsaid])
            found += compress(unsaid, void.take(void.searchsorted(hashes), mode="clip") == hashes)
        return found

    def _inherit(self, cells: Cells) -> None:
        """From the line before, if that is of the same order."""
        orders, previous = cells["order"], self._previous
        for role in cells.columns.keys() & INHERITED:
            column = cells[role]
            if not (blanks := [cell for cell in distinct(column) if self._is_blank(cell)]):
                continue
            cells.columns[role] = filled = list(column)
            for at in compress(count(), map(list(dict.fromkeys(blanks)).__contains__, column)):
                order, before = (
                    (orders[at - 1], filled[at - 1])
                    if at
                    else (previous.get("order"), previous.get(role))
                )
                if order == orders[at] and not self._is_blank(order):
                    filled[at] = before
        self._previous = {role: column[-1] for role, column in cells.columns.items()}

    def _check_for_guests(self, cells: Cells) -> None:
        """Looks at the first rows for an id such as 0 that has more orders than any customer."""
        if self._guests_in_doubt:
            pairs = set(zip(map(str, cells["user"]), map(str, cells["order"]), strict=True))
            orders = Counter(user for user, _ in pairs if not is_missing(user) and user != "None")
            (user, most), (_, second) = [*orders.most_common(2), ("", 0), ("", 0)][:2]
            if user.casefold() in USUAL_GUESTS and most > max(second, MIN_GUEST_ORDERS - 1):
                raise DeepCFError(
                    f"the user {user!r} has more orders than any other, and may stand for all "
                    f"guests; say so with --guest-id {shlex.quote(user)}, or give --guest-id '' "
                    "if it is one customer."
                )
        self._guests_in_doubt = False


def _not_cancelled(cell: object) -> bool | None:
    """False for a time, an amount or a true flag."""
    unset = is_missing(cell) or as_flag(cell) is False or str(cell).startswith((NO_DATE, "NaT"))
    return None if unset else False


def _together(*verdicts: bool | None) -> bool | None:
    return False if False in verdicts else True if True in verdicts else None
