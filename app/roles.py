"""What each event type means. Roles apply on reading, so a changed setting covers the past too."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Literal, TypeAlias

RoleName: TypeAlias = Literal["consumed", "browsed", "undone", "disliked"]

USUAL: dict[RoleName, str] = {
    "browsed": "view views viewed pv pageview pageviewed productview productviewed viewproduct "
    "itemview itemviewed viewitem detailview detailpageview click clicks clicked productclick "
    "productclicked itemclick selectitem cart addtocart addedtocart addcart cartadd basket "
    "addtobasket addtobag productadded productaddedtocart",
    "undone": "refund refunds refunded orderrefunded return returns returned removefromcart "
    "removedfromcart cartremove removefrombasket productremoved productremovedfromcart",
    "disliked": "dislike dislikes disliked thumbsdown notinterested",
}


class Roles:
    def __init__(self, chosen: Mapping[str, RoleName]) -> None:
        self._roles = {name: role for role, names in USUAL.items() for name in names.split()}
        self._roles |= {plain_name(name): role for name, role in chosen.items()}

    def of(self, event_type: str | None) -> RoleName:
        return self._roles.get(plain_name(event_type or ""), "consumed")


def plain_name(name: str) -> str:
    """Without case, spaces or punctuation: `Add to cart` and `add_to_cart` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold()
