"""Refunds for the stored purchases of orders that no longer count."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import cast

from app.schemas.records import Interaction, derived_id
from app.schemas.roles import Roles
from app.store.engine.bulk import array_table, in_array
from app.store.engine.database import Transaction
from app.store.history import INTERACTIONS
from app.store.id_map import find_items, find_users
from app.store.schema import Long, interactions, users
from deepcf.arrays import Ints

REFUND = "refund"
LEFT_OVER = 1e-9


class VoidLine(NamedTuple):
    user_id: str | None
    order_id: str | None
    item_id: str | None  # None for the whole order
    time: int | None


def refunds_for(
    transaction: Transaction, roles: Roles, lines: Sequence[VoidLine], standing: Ints
) -> tuple[list[Interaction], list[int]]:
    """The refunds that are not stored yet, and the `seq` of each event of those orders.

    Without order ids, a line is the purchase that has its time, unless that is among the sorted
    `standing`: a failed payment and the one that then went through may share a date.
    """
    role_of = cache(lambda name: roles.of(name) if roles.action(name) == "use" else None)
    orders = defaultdict[tuple[object, ...], dict[int, Interaction]](dict)
    for line, owner, seq, event in _candidates(transaction, lines):
        if line.order_id and event.order_id:
            same = line.order_id == event.order_id
        else:
            at = int(standing.searchsorted(seq))
            same = line.time == event.time and seq not in standing[at : at + 1]
        if same and role_of(event.type) in ("consumed", "undone"):
            orders[owner, event.item_id, event.order_id or event.time][seq] = event
    refunds = []
    for events in orders.values():
        left, last = 0.0, None
        for _, event in sorted(events.items()):
            amount = 1.0 if event.value is None else event.value
            if role_of(event.type) == "undone" or amount < 0:
                left -= abs(amount)
            else:
                left, last = left + amount, event
        if last and left > LEFT_OVER:
            event_id = last.event_id and derived_id(last.event_id, REFUND)
            refunds.append(last._replace(type=REFUND, value=left, event_id=event_id))
    return refunds, [seq for events in orders.values() for seq in events]


def _candidates(
    transaction: Transaction, lines: Sequence[VoidLine]
) -> Iterator[tuple[VoidLine, int, int, Interaction]]:
    """Each line beside its owner, and each event of theirs that has its item or its whole order."""
    named = find_users(transaction, {line.user_id for line in lines if line.user_id})
    of_guests = {line.order_id or "" for line in lines if not line.user_id}
    guests = find_users(transaction, of_guests, guests=True)
    keys = find_items(transaction, {line.item_id for line in lines if line.item_id})
    by_pair, by_order = defaultdict[int, set[VoidLine]](set), {}
    for line in lines:
        user = named.get(line.user_id) if line.user_id else guests.get(line.order_id or "")
        if user and line.item_id is None:
            by_order[user.owner, line.order_id] = line
        elif user and line.item_id in keys:
            by_pair[user.owner << 32 | keys[line.item_id]].add(line)
    connection = transaction.connection
    events = INTERACTIONS.add_columns(users.c.owner, interactions.c.item_key)
    listed = array_table(connection, list(by_pair))
    pair = cast(listed.c.value, Long)
    of_pairs = (users.c.owner == pair // 2**32) & (interactions.c.item_key == pair % 2**32)
    for seq, *fields, owner, key in connection.execute(events.join(listed, of_pairs)):
        event = Interaction(*fields)
        yield from ((line, owner, seq, event) for line in by_pair[owner << 32 | key])
    owners = in_array(users.c.owner, {owner for owner, _ in by_order})
    for seq, *fields, owner, _ in connection.execute(events.where(owners)):
        if whole := by_order.get((owner, (event := Interaction(*fields)).order_id)):
            yield whole, owner, seq, event
