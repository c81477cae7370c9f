"""What crediting reads and writes about a person: their ids, orders, clicks and exposures."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, delete, exists, func, insert, select, update

from app.schemas.roles import Roles
from app.store.daily_counts import counts_by_type
from app.store.engine.bulk import in_array
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.results.progress import note_changed_exposures
from app.store.results.totals import Credit, add_totals, totals_of_credits
from app.store.schema import credits, exposures, interactions, items, users


class Act(NamedTuple):
    """A purchase, a return, or an event with a `list_id`."""

    seq: int
    user_key: int
    item_key: int
    group_id: str | None
    type: str | None
    time: int
    value: float | None
    price: float | None
    order_id: str | None
    list_id: str | None


class Exposure(NamedTuple):
    experiment: int
    user_id: str
    arm: int
    time: int
    counted: bool | None = None
    bought: float = 0
    bought_before: float = 0
    revenue: float = 0
    revenue_before: float = 0
    first_clicks: float = 0
    second_clicks: float = 0


@dataclass
class Person:
    ids: list[str] = field(default_factory=list)
    acts: list[Act] = field(default_factory=list)
    exposures: list[Exposure] = field(default_factory=list)


SAVE_EXPOSURE = Prepared(
    update(exposures)
    .where(exposures.c.experiment == bindparam("of"), exposures.c.user_id == bindparam("whose"))
    .values({name: bindparam(name) for name in Exposure._fields[4:]})
)
ACTS = (
    select(
        users.c.owner,
        *(items.c.group_id if name == "group_id" else interactions.c[name] for name in Act._fields),
    )
    .join_from(interactions, users, users.c.key == interactions.c.user_key)
    .join(items, items.c.key == interactions.c.item_key)
)


def is_act(transaction: Transaction, roles: Roles) -> ColumnElement[bool]:
    of_orders = [
        name
        for name in counts_by_type(transaction)
        if roles.of(name) in ("consumed", "undone") and roles.action(name) == "use"
    ]
    kept = interactions.c.list_id.is_not(None) | func.coalesce(interactions.c.type, "").in_(
        of_orders
    )
    return kept & interactions.c.time.is_not(None)


def people_with_acts(transaction: Transaction, roles: Roles, first: int, last: int) -> list[int]:
    """Among these events, the owners whose results they may change."""
    theirs = users.alias("theirs")
    of_owner = select(theirs.c.key).where(theirs.c.owner == users.c.owner)
    involved = (
        interactions.c.list_id.is_not(None)
        | of_owner.join(credits, credits.c.user_key == theirs.c.key).exists()
        | of_owner.join(exposures, exposures.c.user_id == theirs.c.id).exists()
    )
    query = select(users.c.owner).join_from(
        interactions, users, users.c.key == interactions.c.user_key
    )
    query = query.where(
        interactions.c.seq.between(first, last), is_act(transaction, roles), involved
    )
    return list(transaction.connection.scalars(query.distinct()))


def read_people(
    transaction: Transaction, roles: Roles, keys: Collection[int]
) -> tuple[list[Person], list[Credit]]:
    """The people that these keys belong to, and the credits that stand under their keys.

    A key that no longer exists may still have credits.
    """
    connection, people = transaction.connection, defaultdict[int, Person](Person)
    owners = set(connection.scalars(select(users.c.owner).where(in_array(users.c.key, keys))))
    rows = connection.execute(select(users).where(in_array(users.c.owner, owners))).all()
    owner_of = {row.id: row.owner for row in rows if row.id}
    for user_id, owner in owner_of.items():
        people[owner].ids.append(user_id)
    for owner, *act in connection.execute(
        ACTS.where(in_array(users.c.owner, owners), is_act(transaction, roles))
    ):
        people[owner].acts.append(Act(*act))
    for row in connection.execute(select(exposures).where(in_array(exposures.c.user_id, owner_of))):
        people[owner_of[row.user_id]].exposures.append(Exposure(*row))
    standing = select(credits).where(
        in_array(credits.c.user_key, {*keys, *(row.key for row in rows)})
    )
    return list(people.values()), list(map(Credit._make, connection.execute(standing)))


def recent_acts(transaction: Transaction, roles: Roles, events: int, since: int) -> list[list[Act]]:
    """Of each named user, among the latest so many events."""
    latest = interactions.c.seq > transaction.state.last_interaction - events
    query = ACTS.where(latest, interactions.c.time >= since, users.c.id.is_not(None))
    by_owner = defaultdict[int, list[Act]](list)
    for owner, *act in transaction.connection.execute(query.where(is_act(transaction, roles))):
        by_owner[owner].append(Act(*act))
    return list(by_owner.values())


def groups_of(transaction: Transaction, keys: Collection[int]) -> dict[int, str]:
    query = select(items.c.key, items.c.group_id).where(in_array(items.c.key, keys))
    return {key: group for key, group in transaction.connection.execute(query) if group}


def replace_credits(transaction: Transaction, old: Iterable[Credit], new: Iterable[Credit]) -> None:
    before, after, connection = set(old), set(new), transaction.connection
    if gone := before - after:
        connection.execute(
            delete(credits).where(in_array(credits.c.seq, [one.seq for one in gone]))
        )
        add_totals(transaction, totals_of_credits(gone, -1))
    if added := after - before:
        connection.execute(insert(credits), [one._asdict() for one in added])
        add_totals(transaction, totals_of_credits(added, 1))


def has_new_exposures(transaction: Transaction) -> bool:
    return bool(
        transaction.connection.scalar(select(exists().where(exposures.c.counted.is_(None))))
    )


def new_exposures(transaction: Transaction, most: int) -> list[tuple[Exposure, int | None]]:
    """Each with its user's key, if they have one."""
    query = select(exposures, users.c.key).outerjoin(users, users.c.id == exposures.c.user_id)
    rows = transaction.connection.execute(query.where(exposures.c.counted.is_(None)).limit(most))
    return [(Exposure(*row[:-1]), row.key) for row in rows]


def save_exposures(transaction: Transaction, changed: Sequence[Exposure]) -> None:
    if changed:
        rows = [one._asdict() | {"of": one.experiment, "whose": one.user_id} for one in changed]
        SAVE_EXPOSURE.run_for_each(transaction.connection, rows)
        note_changed_exposures(transaction)
