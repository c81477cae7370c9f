"""Writing interactions: each is stored once, however often it is sent."""

from collections.abc import Collection, Sequence
from enum import Enum, auto
from itertools import compress, count, islice
from typing import Any

from sqlalchemy import bindparam, cast, select, update

from app.schemas.records import Interaction, fingerprint
from app.store import daily_counts
from app.store.engine.bulk import JsonAgg, array_table, in_array, insert_new
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.erasures import erased_rows
from app.store.history import INTERACTIONS
from app.store.id_map import User, ensure_items, ensure_users, find_items, find_users, touch_users
from app.store.schema import Long, interactions

WITH_EVENT_IDS = Prepared(
    INTERACTIONS.where(in_array(interactions.c.event_id), interactions.c.event_id.is_not(None))
)
# What takes no part in the rule for duplicates.
DETAILS = [interactions.c[name] for name in ("ordered", "order_id", "price", "list_id")]
NO_DETAILS, DETAILS_AT = (False, None, None, None), slice(-1 - len(DETAILS), -1)
COMPLETE = Prepared(
    update(interactions)
    .where(interactions.c.seq == bindparam("at"))
    .values({column.name: bindparam(column.name) for column in DETAILS})
)


class WriteStatus(Enum):
    STORED = auto()
    DUPLICATE = auto()
    CONFLICT = auto()  # its event_id is stored with other content
    ERASED = auto()  # it dates from before its user's erasure
    HELD_BACK = auto()  # another row of its group is a conflict


def add_interactions(
    transaction: Transaction,
    groups: Sequence[Sequence[Interaction]],
    *,
    all_or_nothing: bool,
    seqs: list[int] | None = None,
) -> list[list[WriteStatus]]:
    """Says what became of each row. A conflict never affects another group.

    `seqs` gains the `seq` of each event that was stored or repeated, in any order.
    """
    rows = [row for group in groups for row in group]
    erased = erased_rows(transaction, rows)
    event_ids = _EventIds(transaction, rows)
    statuses: list[WriteStatus] = []
    stored = WriteStatus.STORED  # looking it up for each row would take a tenth of the time
    for group in groups:
        claimed: dict[str, Interaction] = {}
        classified = [
            WriteStatus.ERASED
            if erased and row in erased
            else (
                stored if row.event_id is None else event_ids.classify(row.event_id, row, claimed)
            )
            for row in group
        ]
        if all_or_nothing and WriteStatus.CONFLICT in classified:
            classified = [
                status if status is WriteStatus.CONFLICT else WriteStatus.HELD_BACK
                for status in classified
            ]
        else:
            event_ids.known |= claimed
        statuses += classified

    wanted = [index for index, status in enumerate(statuses) if status is stored]
    if seqs is not None and event_ids.seqs:
        repeated = compress(rows, (status is WriteStatus.DUPLICATE for status in statuses))
        seqs += filter(None, (event_ids.seqs.get(row.event_id) for row in repeated))
    for place in _insert(transaction, [rows[index] for index in wanted], seqs):
        statuses[wanted[place]] = WriteStatus.DUPLICATE
    remaining = iter(statuses)
    return [list(islice(remaining, len(group))) for group in groups]


def are_stored(transaction: Transaction, rows: Sequence[Interaction]) -> list[bool]:
    """Whether each is stored with just this content. The rows must have their fingerprints."""
    users = find_users(transaction, {row.user_id for row in rows if row.user_id})
    items = find_items(transaction, {row.item_id for row in rows})
    keys = [
        (users[row.user_id].key, items[row.item_id], row.fingerprint)
        if row.user_id in users and row.item_id in items
        else None
        for row in rows
    ]
    found = _stored(transaction, {key[:2] for key in keys if key})
    return [key in found for key in keys]


def _stored(
    transaction: Transaction, pairs: set[tuple[int, int]]
) -> dict[tuple[Any, ...], tuple[Any, ...]]:
    """The events of some users and items, by those and their fingerprint: their details."""
    listed = array_table(transaction.connection, {user << 32 | item for user, item in pairs})
    columns, pair = interactions.c, cast(listed.c.value, Long)
    same = (columns.user_key == pair // 2**32) & (columns.item_key == pair % 2**32)
    query = select(columns.user_key, columns.item_key, columns.fingerprint, columns.seq, *DETAILS)
    arrays = select(*map(JsonAgg, query.join_from(listed, interactions, same).subquery().c))
    found = transaction.connection.execute(arrays).one()
    return dict(zip(zip(*found[:3], strict=True), zip(*found[3:], strict=True), strict=True))


class _EventIds:
    def __init__(self, transaction: Transaction, rows: Sequence[Interaction]) -> None:
        self.transaction = transaction
        self.known: dict[str, Interaction] = {}
        self.seqs: dict[str | None, int] = {}
        if ids := {row.event_id for row in rows if row.event_id is not None}:
            for seq, *fields in WITH_EVENT_IDS.run(transaction.connection, array=ids):
                row = Interaction(*fields)
                self.known[row.event_id or ""], self.seqs[row.event_id] = row, seq

    def classify(
        self, event_id: str, row: Interaction, claimed: dict[str, Interaction]
    ) -> WriteStatus:
        earlier = self.known.get(event_id) or claimed.get(event_id)
        if earlier is None:
            claimed[event_id] = row
            return WriteStatus.STORED
        same = (
            (row.item_id, row.type, row.value) == (earlier.item_id, earlier.type, earlier.value)
            and (row.time == earlier.time or not row.time_given)
            and (row.user_id == earlier.user_id or self._merged(row.user_id, earlier.user_id))
        )
        return WriteStatus.DUPLICATE if same else WriteStatus.CONFLICT

    def _merged(self, *ids: str | None) -> bool:
        found = find_users(self.transaction, list(filter(None, ids)))
        return len(found) == len(ids) and len({user.owner for user in found.values()}) == 1


def _insert(
    transaction: Transaction, rows: Sequence[Interaction], seqs: list[int] | None
) -> list[int]:
    """Returns the places of the rows that were there already."""
    if not rows:
        return []
    connection, first = transaction.connection, transaction.state.last_interaction + 1
    _, item_ids, *content, occurrences, _, known = zip(*rows, strict=True)
    prints = (
        map(fingerprint, item_ids, *content[:4], occurrences, strict=True)
        if None in known
        else known
    )
    users, items = _users_of(transaction, rows), ensure_items(transaction, item_ids)
    item_keys = map(items.__getitem__, item_ids)
    values = list(zip(count(first), (user.key for user in users), item_keys, *content, prints))
    if transaction.on_insert:
        transaction.on_insert()
    inserted = insert_new(connection, list(interactions.c), values)
    duplicates = []
    new: Collection[int] = range(first, first + len(rows))
    if inserted < len(rows):
        new = set(connection.scalars(select(interactions.c.seq).where(interactions.c.seq >= first)))
        duplicates = [place for place in range(len(rows)) if first + place not in new]
    looked_up = [
        at for at in duplicates if seqs is not None or values[at][DETAILS_AT] != NO_DETAILS
    ]
    repeated = _complete(transaction, [(users[at], values[at]) for at in looked_up])
    if seqs is not None:
        seqs += [*new, *repeated]
    if inserted:
        daily_counts.count_new(transaction, first, last := max(new))
        transaction.set_state(last_interaction=last)
    return duplicates


def _users_of(transaction: Transaction, rows: Sequence[Interaction]) -> list[User]:
    users = ensure_users(transaction, (row.user_id for row in rows if row.user_id))
    orders = [row.order_id for row in rows if not row.user_id and row.order_id]
    guests = ensure_users(transaction, orders, guests=True) if orders else {}
    return [users[row.user_id] if row.user_id else guests[row.order_id or ""] for row in rows]


def _complete(
    transaction: Transaction, duplicates: list[tuple[User, tuple[Any, ...]]]
) -> list[int]:
    """A stored event gains the details that it lacks. Returns the `seq` of each.

    Its place in a file was kept all along.
    """
    if not duplicates:
        return []
    stored = _stored(transaction, {values[1:3] for _, values in duplicates})
    changes, owners, seqs = {}, set(), []
    for user, values in duplicates:
        found = stored[values[1], values[2], values[-1]]
        seqs.append(seq := found[0])
        if (given := values[DETAILS_AT]) != (had := found[1:]) and seq not in changes:
            now = (
                bool(had[0] or given[0]),
                had[1] or given[1],
                given[2] if had[2] is None else had[2],
                had[3] or given[3],
            )
            if now != had:
                names = ("at", *(column.name for column in DETAILS))
                changes[seq] = dict(zip(names, (seq, *now), strict=True))
                owners.add(user.owner)
    if changes:
        COMPLETE.run_for_each(transaction.connection, changes.values())
        touch_users(transaction, owners)
    return seqs
