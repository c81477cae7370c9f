"""Recognises the lines of an order that are no product, such as postage and discounts.

It is conservative: the whole title must be a fee's, so a "Postage stamp album" is a product.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any

from app.ingest.summary import ImportContext
from app.store.items import mark_as_fees

FEES = set(
    """
    postage carriage shipping delivery freight handling discount discounts adjust adjustment
    adjustments fee fees charges surcharge commission tax taxes vat tip gratuity coupon rounding
    refund manual versand versandkosten lieferkosten rabatt gebühr frais livraison remise envío
    envio descuento frete desconto spedizione sconto verzendkosten korting frakt доставка скидка
    送料 手数料 値引き 割引 运费 運費 배송비
    """.split()  # noqa: SIM905
)
QUALIFIERS = set(
    """
    and standard express expedited next day overnight free flat rate international domestic local
    cost costs charge packing packaging bank card payment processing transaction service sales order
    price code bad debt protection insurance de di port gastos spese
    """.split()  # noqa: SIM905
)
# These make a fee of any one word before them, as in "Amazon fee".
ENDINGS = {"postage", "fee", "fees", "surcharge"}
MAX_LENGTH = 60


@lru_cache(2**16)
def is_fee(title: str) -> bool:
    if len(title) > MAX_LENGTH:
        return False
    words = re.findall(r"\w+", unicodedata.normalize("NFKC", title).casefold())
    if len(words) == 2 and words[1] in ENDINGS:
        return True
    return not FEES.isdisjoint(words) and set(words) <= FEES | QUALIFIERS


class FeeLines:
    """The items of an order export whose lines mostly have a fee's title."""

    def __init__(self) -> None:
        self._lines, self._as_fees = Counter[Any](), Counter[tuple[Any, str]]()

    def observe(self, items: Sequence[Any], titles: Sequence[Any]) -> None:
        texts = [isinstance(title, str) and title != "" for title in titles]
        named = [
            text and isinstance(item, str | int) for text, item in zip(texts, items, strict=True)
        ]
        items, titles = list(compress(items, named)), list(compress(titles, named))
        self._lines.update(items)
        if fees := set(filter(is_fee, set(titles))):
            self._as_fees.update(
                pair for pair in zip(items, titles, strict=True) if pair[1] in fees
            )

    def found(self) -> dict[Any, str]:
        """By each item's cell, its title."""
        counts = self._as_fees.items()
        return {item: title for (item, title), count in counts if 2 * count > self._lines[item]}


def report_fees(titles: Mapping[str, str], target: ImportContext) -> None:
    """Marks these items, unless the shop has put one in a category or said that it is a product."""
    if titles:
        with target.database.write() as transaction:
            marked = mark_as_fees(transaction, titles)
        target.report.summary.fees |= {name: titles[name].strip() for name in marked}
