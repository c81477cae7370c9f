"""What each event type means. Roles apply on reading, so a changed one covers the past too."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from app.schemas.usual_types import USUAL, ActionName, RoleName

RoleSource = Literal["usual", "stored", "DEEPCF_ROLES"]
USUAL_SCALE = 5.0
SCALES = (1.0, USUAL_SCALE, 10.0, 100.0)
_USUAL = {name: meaning for meaning, names in USUAL.items() for name in names.split()}
_USUAL[""] = ("consumed", "use")


class StoredRole(NamedTuple):
    name: str
    role: RoleName | None = None  # None where an import stored only the scale
    scale: float | None = None


class Roles:
    """`DEEPCF_ROLES` overrides the stored roles, and those the usual ones."""

    def __init__(
        self, overrides: Mapping[str, RoleName], stored: Iterable[StoredRole] = ()
    ) -> None:
        self._overrides = {type_key(name): role for name, role in overrides.items()}
        self.stored = {type_key(one.name): one for one in stored}

    def of(self, event_type: str | None) -> RoleName | None:
        """None for a type with no role, whose events have no effect."""
        return self._find(type_key(event_type))[0]

    def source(self, event_type: str | None) -> RoleSource | None:
        return self._find(type_key(event_type))[1]

    def scale(self, event_type: str | None) -> float:
        """The top rating."""
        stored = self.stored.get(type_key(event_type))
        return (stored and stored.scale) or USUAL_SCALE

    def action(self, event_type: str | None) -> ActionName:
        role, usual = self.of(event_type), _USUAL.get(type_key(event_type))
        if role == "rated":
            return "rate"
        if usual and (usual[0] == role or usual[1] in ("like", "cart", "wishlist")):
            return usual[1]
        return "view" if role == "browsed" else "use"

    def _find(self, key: str) -> tuple[RoleName | None, RoleSource | None]:
        if key in self._overrides:
            return self._overrides[key], "DEEPCF_ROLES"
        if (stored := self.stored.get(key)) and stored.role:
            return stored.role, "stored"
        return (_USUAL[key][0], "usual") if key in _USUAL else (None, None)


def is_usual(event_type: str | None) -> bool:
    return type_key(event_type) in _USUAL


def scale_for(highest: float) -> float | None:
    """The smallest usual scale that holds this rating."""
    return next((scale for scale in SCALES if highest <= scale), None)


def type_key(event_type: str | None) -> str:
    """Equal for the spellings of one type. A name with no letter, such as an emoji, is its own."""
    return plain_name(event_type) or event_type if event_type else ""


def plain_name(name: str) -> str:
    """Without case, spaces or punctuation: `Add to cart` and `add_to_cart` are one name."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold()
