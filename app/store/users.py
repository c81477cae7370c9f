"""Merging and erasing users, and withdrawing one interaction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, bindparam, delete, select, update

from app.errors import ConflictError, NotFoundError
from app.schemas.fields import now
from app.store.daily_counts import remove_interactions
from app.store.engine.database import Database, Transaction
from app.store.engine.prepared import Prepared
from app.store.erasures import Erasure, digest_of, erasure_times, event_name, remember
from app.store.id_map import NAMED, ensure_users, find_users, owners, touch_users
from app.store.results.experiments import keep_arms
from app.store.results.lists import erase_results
from app.store.schema import interactions, items, users

USERS_PER_PAGE = 1536
NEXT_USERS = Prepared(
    select(users.c.key, users.c.id)
    .where(
        users.c.key > bindparam("after"),
        users.c.key < bindparam("end"),
        NAMED,
    )
    .order_by(users.c.key)
    .limit(USERS_PER_PAGE)
)


@dataclass(frozen=True)
class Erased:
    interactions: int
    merged_ids: list[str]


def merge(transaction: Transaction, user_id: str, other_id: str) -> bool:
    """Makes the other id's interactions this user's. False if they were already."""
    found = ensure_users(transaction, [user_id, other_id])
    user, other = found[user_id], found[other_id]
    if user_id == other_id or other.key == user.owner:
        raise ConflictError("from: this merge would make a cycle, as that id owns this user.")
    if other.owner == user.owner:
        return False
    if other.owner != other.key:
        raise ConflictError("from: that id is already merged into another user.")
    keep_arms(transaction, user.owner, other.key)
    transaction.connection.execute(
        update(users).where(users.c.owner == other.key).values(owner=user.owner)
    )
    touch_users(transaction, [user.owner, other.key])
    return True


def refuse_erased(transaction: Transaction, ids: list[str]) -> None:
    """A link from before an erasure would bring the erased ids back."""
    if erasure_times(transaction, ids).keys() - find_users(transaction, ids).keys():
        raise ConflictError("the user was erased")


def has_other_ids(transaction: Transaction, user_id: str) -> bool:
    """Whether it was merged into another id, or another into it."""
    user = find_users(transaction, [user_id]).get(user_id)
    theirs = select(users.c.key).where(users.c.owner == user.owner).limit(2) if user else None
    return theirs is not None and len(transaction.connection.execute(theirs).all()) > 1


def erase(database: Database, user_id: str) -> Erased:
    """Removes the whole person, by any of their ids. An unknown id is remembered all the same."""
    with database.write() as transaction:
        connection, ids, removed, moment = transaction.connection, [user_id], 0, now()
        ahead: Sequence[tuple[str, int]] = []
        keys: Sequence[int] = []
        if user := find_users(transaction, ids).get(user_id):
            # A client's clock may run ahead. Those events are remembered one by one, so that they
            # stay erased and the user's next events are still stored.
            ahead = connection.execute(
                select(items.c.id, interactions.c.time)
                .join_from(interactions, items, items.c.key == interactions.c.item_key)
                .where(_of(user.owner), interactions.c.time > moment)
            ).all()
            removed = remove_interactions(transaction, _of(user.owner))
            touch_users(transaction, [user.owner])
            theirs = delete(users).where(users.c.owner == user.owner)
            keys, gone = zip(
                *connection.execute(theirs.returning(users.c.key, users.c.id)), strict=True
            )
            ids = sorted(gone)
        erase_results(transaction, ids, keys)
        key = transaction.state.erasure_key
        names = [*ids, *(event_name(name, *event) for name in ids for event in ahead)]
        remember(transaction, [Erasure(key, digest_of(key, name), moment) for name in names])
    return Erased(removed, [name for name in ids if name != user_id])


def withdraw(transaction: Transaction, user_id: str, seq: int) -> None:
    user = find_users(transaction, [user_id]).get(user_id)
    if not user or not remove_interactions(
        transaction, _of(user.owner) & (interactions.c.seq == seq)
    ):
        raise NotFoundError("This user has no interaction with that id.")
    touch_users(transaction, [user.owner])


def all_merges(transaction: Transaction, owner: int | None = None) -> Iterator[tuple[str, str]]:
    """Each owner's id beside an id that was merged into it."""
    query = (
        select(owners.c.id, users.c.id)
        .join_from(users, owners, owners.c.key == users.c.owner)
        .where(users.c.owner != users.c.key)
        .order_by(users.c.id)
    )
    query = query if owner is None else query.where(users.c.owner == owner)
    return ((main, other) for main, other in transaction.connection.execute(query))


def user_ids_after(transaction: Transaction, key: int, end: int) -> dict[int, str]:
    """A page of the users between two keys, less guests and ids merged into another."""
    rows = NEXT_USERS.run(transaction.connection, after=key, end=end)
    return dict(rows.fetchall())


def _of(owner: int) -> ColumnElement[bool]:
    return interactions.c.user_key.in_(select(users.c.key).where(users.c.owner == owner))
