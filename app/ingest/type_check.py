"""The event types in some files. Each needs a role, and a rated one a scale, to be imported."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from app.schemas.roles import SCALES, USUAL_SCALE, Roles, StoredRole, scale_for, type_key
from deepcf.errors import DeepCFError

MAX_NAMED = 10
# A scale is ambiguous if all but this share of the ratings fit the one below it.
OUTLIERS = 0.05
# With this many ratings, it is no chance that none is near the top of a scale.
ENOUGH_RATINGS = 200


@dataclass
class TypesFound:
    """In one file."""

    rows: Counter[str | None] = field(default_factory=Counter)
    ratings: dict[str, Counter[float]] = field(default_factory=lambda: defaultdict(Counter))
    is_export: bool = False
    declared: set[str] = field(default_factory=set)  # the keys that an export has a record for


def roles_to_store(found: TypesFound, roles: Roles) -> list[StoredRole]:
    """Raises if a type has no role. An export that does not declare it had it as consumed."""
    unknown = [
        name
        for name, _ in found.rows.most_common()
        if name and roles.of(name) is None and type_key(name) not in found.declared
    ]
    if found.is_export or not unknown:
        return [StoredRole(name, "consumed") for name in unknown]
    named = ", ".join(f"{name!r} ({found.rows[name]:,})" for name in unknown[:MAX_NAMED])
    more = f" and {len(unknown) - MAX_NAMED:,} more" if len(unknown) > MAX_NAMED else ""
    raise DeepCFError(
        f"these event types have no role: {named}{more}; give each one with `deepcf types set "
        f"{shlex.quote(unknown[0])} ROLE` (consumed, browsed, rated, undone, disliked or ignored), "
        "or give --type-column '' if that column holds something else."
    )


def scales_to_store(
    files: Sequence[TypesFound], roles: Roles, with_events: set[str]
) -> list[StoredRole]:
    """A scale comes from the first ratings of its type. `with_events` are stored types' keys."""
    ratings, names = defaultdict[str, Counter[float]](Counter), dict[str, str]()
    for found in files:
        for name, values in found.ratings.items():
            if (key := type_key(name)) not in found.declared:
                ratings[key] += values
                names.setdefault(key, name)
    lenient, scales = all(found.is_export for found in files), []
    for key, values in ratings.items():
        stored, top = roles.stored.get(key, StoredRole(names[key])), scale_for(max(values))
        if stored.role and stored.scale:  # somebody has set it
            continue
        if stored.scale or key in with_events:
            if not lenient:
                _check_fit(names[key], values, top, roles.scale(key))
        else:
            top = (top or max(values)) if lenient else _clear_scale(names[key], values, top)
            if top != USUAL_SCALE:
                scales.append(stored._replace(scale=top))
    return scales


def _check_fit(name: str, values: Counter[float], top: float | None, scale: float) -> None:
    if top is None or top > scale or (top < scale and values.total() >= ENOUGH_RATINGS):
        raise DeepCFError(
            f"The ratings of type {name!r} reach {max(values):g}, and the stored ones are out of "
            f"{scale:g}; if they share a scale, {_setting(name)}, and if not, give these a type of "
            "their own with --type."
        )


def _clear_scale(name: str, values: Counter[float], top: float | None) -> float:
    below = max((scale for scale in SCALES[1:] if top and scale < top), default=None)
    above = sum(count for value, count in values.items() if below is None or value > below)
    if top is None or above <= OUTLIERS * values.total():
        raise DeepCFError(
            f"The ratings of type {name!r} reach {max(values):g}, which leaves their scale in "
            f"doubt; {_setting(name)}, or give --type purchase if they are no ratings."
        )
    return top


def _setting(name: str) -> str:
    return f"set its top with `deepcf types set {shlex.quote(name)} rated --scale TOP`"
