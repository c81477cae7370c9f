"""Whether an order counts, or an item is on sale, from the word that an export has for it."""

import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from app.ingest.parsing.options import ReadOptions
from app.ingest.parsing.values import is_missing, read_each
from app.schemas.roles import plain_name
from deepcf.errors import DeepCFError

MAX_NAMED, MAX_KEPT = 10, 1_000


class Vocabulary(NamedTuple):
    kept: set[str]
    dropped: set[str]


def _words(kept: str, dropped: str) -> Vocabulary:
    return Vocabulary(set(kept.split()), set(dropped.split()))


FLAGS = _words("true t yes y 1", "false f no n 0")
ORDERS = _words(
    """
    paid completed complete processing processed pending pendingpayment authorized authorised
    partiallypaid partiallyrefunded partialrefund onhold holded shipped shipping partiallyshipped
    dispatched sent intransit delivered fulfilled unfulfilled partial partiallyfulfilled invoiced
    approved accepted confirmed placed created new open active received success successful
    succeeded captured settled done finished ok inprocess inprogress awaitingpayment
    awaitingfulfillment awaitingshipment awaitingpickup unshipped notreturned
    """,
    """
    cancelled canceled cancel refunded fullyrefunded orderrefunded returned voided void failed
    failure paymentfailed declined denied rejected expired abandoned draft checkoutdraft autodraft
    trash deleted fraud chargeback reversed restocked unavailable incomplete
    """,
)
LISTINGS = _words(
    """
    instock available active enabled live online publish published public visible catalog search
    catalogsearch backorder onbackorder preorder lowstock limitedavailability availablefororder
    continue notify
    """,
    """
    outofstock soldout unavailable notavailable inactive disabled offline draft pending private
    unpublished unlisted hidden archived discontinued deleted trash notvisibleindividually deny
    """,
)


def status_key(cell: object) -> str:
    """Without the prefixes of WooCommerce's database and of schema.org."""
    text = str(cell).strip().lstrip("'").removeprefix("wc-").rpartition("schema.org/")[2]
    return plain_name(text) if any(map(str.isalpha, text)) else text.removesuffix(".0")


def as_flag(cell: object) -> bool | None:
    """A number is true if it is positive. None if the cell is no flag."""
    key = status_key(cell)
    if key in FLAGS.kept or key in FLAGS.dropped:
        return key in FLAGS.kept
    with suppress(ValueError):
        return None if key.isalpha() else float(key.replace(",", "")) > 0
    return None


class StatusParser:
    """Unknown statuses are dropped if the user names only some to keep, and the reverse."""

    def __init__(
        self,
        usual: Sequence[Vocabulary],
        options: ReadOptions,
        dropped: Collection[str] = (),
        *,
        amounts: bool = False,
    ) -> None:
        """With `amounts`, any number is known: it counts if it is positive."""
        self._amounts, self.unknown = amounts, Counter[str]()
        self._known = {word: True for one in usual for word in one.kept}
        self._known |= {word: False for one in usual for word in one.dropped}
        self._known |= dict.fromkeys(map(status_key, [*dropped, *options.drop_status]), False)
        self._known |= dict.fromkeys(map(status_key, options.keep_status), True)
        one_sided = bool(options.keep_status) != bool(options.drop_status)
        self._otherwise = bool(options.drop_status) if one_sided else None

    def read(self, cell: object) -> bool | None:
        if is_missing(cell):
            return None
        verdict = self._known.get(status_key(cell))
        if verdict is None and self._amounts:
            verdict = as_flag(cell)
        if verdict is None and (verdict := self._otherwise) is None:
            raise ValueError(str(cell)[:50])
        return verdict

    def read_all(self, cells: Sequence[Any]) -> list[Any]:
        """An unknown status is noted for `check`."""
        verdicts = read_each(self.read, cells)
        if ValueError in set(map(type, verdicts)) and len(self.unknown) < MAX_KEPT:
            self.unknown.update(str(one) for one in verdicts if type(one) is ValueError)
        return verdicts

    def check(self, column: str) -> None:
        if self.unknown:
            commonest = self.unknown.most_common(MAX_NAMED)
            named = ", ".join(f"{status!r} ({rows:,})" for status, rows in commonest)
            example = shlex.quote(commonest[0][0])
            raise DeepCFError(
                f"{column!r} has statuses that are not known: {named}; say which count, as in "
                f"--keep-status {example} or --drop-status {example}, or give --status-column '' "
                "if it is no status."
            )
