"""The event types that are stored, and the roles that were set for them."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, exists, select

from app import limits
from app.errors import LimitError
from app.schemas.roles import Roles, RoleSource, StoredRole, is_usual, type_key
from app.schemas.usual_types import RoleName
from app.store.daily_counts import counts_by_type
from app.store.engine.bulk import in_array, upserts
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.schema import daily_counts, type_roles

_STORED = select(type_roles.c.name, type_roles.c.role, type_roles.c.scale)
ALL_ROLES, SOME_ROLES = Prepared(_STORED), Prepared(_STORED.where(in_array(type_roles.c.key)))
HAS_EVENTS = Prepared(select(exists().where(daily_counts.c.type == bindparam("name"))))
SAVE = upserts(
    type_roles,
    lambda insert: insert.on_conflict_do_update(
        index_elements=[type_roles.c.key],
        set_={name: insert.excluded[name] for name in StoredRole._fields},
    ),
)


@dataclass(frozen=True)
class EventType:
    name: str  # empty for the events that have no type
    role: RoleName | None
    scale: float | None  # of a rated type
    source: RoleSource | None  # of the role
    events: int


def read_roles(transaction: Transaction, overrides: Mapping[str, RoleName]) -> Roles:
    return Roles(overrides, map(StoredRole._make, ALL_ROLES.run(transaction.connection)))


def has_events(transaction: Transaction, spelling: str) -> bool:
    return bool(HAS_EVENTS.row(transaction.connection, name=spelling)[0])


def list_types(transaction: Transaction, overrides: Mapping[str, RoleName]) -> list[EventType]:
    """Those with events or a stored role, commonest first, each under its commonest spelling."""
    roles, names, events = read_roles(transaction, overrides), dict[str, str](), Counter[str]()
    for name, count in Counter(counts_by_type(transaction)).most_common():
        names.setdefault(key := type_key(name), name)
        events[key] += count
    names = {key: stored.name for key, stored in roles.stored.items()} | names
    types = [
        EventType(
            name,
            role := roles.of(name),
            roles.scale(name) if role == "rated" else None,
            roles.source(name),
            events[key],
        )
        for key, name in names.items()
    ]
    return sorted(types, key=lambda one: (-one.events, one.name))


def set_role(
    transaction: Transaction,
    overrides: Mapping[str, RoleName],
    name: str,
    role: RoleName,
    scale: float | None,
) -> EventType:
    """Gives the type as it now counts. With no `scale`, a rated type keeps the one that it has."""
    roles, key = read_roles(transaction, {}), type_key(name)
    if key not in roles.stored and not is_usual(name):
        _check_limit(transaction, {name})
    if role == "rated" and scale is None and key in roles.stored:
        scale = roles.stored[key].scale
    store_role(transaction, StoredRole(name, role, scale))
    return next(one for one in list_types(transaction, overrides) if type_key(one.name) == key)


def store_role(transaction: Transaction, stored: StoredRole) -> bool:
    """False if it was stored already."""
    connection, key = transaction.connection, type_key(stored.name)
    if [row[1:] for row in SOME_ROLES.run(connection, array=[key])] == [stored[1:]]:
        return False
    connection.execute(SAVE[connection.dialect.name], {"key": key, **stored._asdict()})
    transaction.set_state(roles_changed=transaction.state.revision)
    return True


def forget_unused_scales(transaction: Transaction) -> None:
    """Those that an import inferred for a type that now has no events."""
    in_use = set(map(type_key, counts_by_type(transaction)))
    unused = delete(type_roles).where(type_roles.c.role.is_(None), type_roles.c.key.not_in(in_use))
    if transaction.connection.execute(unused).rowcount:
        transaction.set_state(roles_changed=transaction.state.revision)


def admit_types(
    transaction: Transaction, overrides: Mapping[str, RoleName], names: Collection[str | None]
) -> set[str]:
    """Refuses new types past the limit, and returns those of the names that have no role."""
    if not (unusual := {name for name in names if name and not is_usual(name)}):
        return set()
    if len(unusual) > limits.EVENT_TYPES or not all(
        has_events(transaction, name) for name in unusual
    ):
        _check_limit(transaction, unusual)
    stored = SOME_ROLES.run(transaction.connection, array=set(map(type_key, unusual)))
    roles = Roles(overrides, map(StoredRole._make, stored))
    return {name for name in unusual if roles.of(name) is None}


def _check_limit(transaction: Transaction, names: set[str]) -> None:
    known = {
        *counts_by_type(transaction),
        *(row[0] for row in ALL_ROLES.run(transaction.connection)),
    }
    if names - known and sum(not is_usual(name) for name in known | names) > limits.EVENT_TYPES:
        raise LimitError(
            f"type: the database would pass the limit of {limits.EVENT_TYPES} event types besides "
            "the usual ones; send a kind of event, such as purchase, and never an id."
        )
