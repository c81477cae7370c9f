"""Writing interactions: each is stored once, however often it is sent."""

from collections.abc import Sequence
from enum import Enum, auto
from itertools import count, islice

from sqlalchemy import bindparam, cast, select, update

from app.schemas.records import Interaction, fingerprint
from app.store import daily_counts
from app.store.engine.bulk import array_table, in_array, insert_new
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.erasures import erased_rows
from app.store.history import INTERACTIONS
from app.store.id_map import ensure_items, ensure_users, find_items, find_users, touch_users
from app.store.schema import Long, interactions

WITH_EVENT_IDS = Prepared(
    INTERACTIONS.where(in_array(interactions.c.event_id), interactions.c.event_id.is_not(None))
)


class WriteStatus(Enum):
    STORED = auto()
    DUPLICATE = auto()
    CONFLICT = auto()  # its event_id is stored with other content
    ERASED = auto()  # it dates from before its user's erasure
    HELD_BACK = auto()  # another row of its group is a conflict


def add_interactions(
    transaction: Transaction, groups: Sequence[Sequence[Interaction]], *, all_or_nothing: bool
) -> list[list[WriteStatus]]:
    """Says what became of each row. A conflict never affects another group."""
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
    for place in _insert(transaction, [rows[index] for index in wanted]):
        statuses[wanted[place]] = WriteStatus.DUPLICATE
    remaining = iter(statuses)
    return [list(islice(remaining, len(group))) for group in groups]


def are_stored(transaction: Transaction, rows: Sequence[Interaction]) -> list[bool]:
    """Whether each is stored with just this content. The rows must have their fingerprints."""
    users = find_users(transaction, {row.user_id for row in rows})
    items = find_items(transaction, {row.item_id for row in rows})
    pairs = array_table(
        transaction.connection,
        {
            users[row.user_id].key << 32 | items[row.item_id]
            for row in rows
            if row.user_id in users and row.item_id in items
        },
    )
    columns, pair = interactions.c, cast(pairs.c.value, Long)
    same = (columns.user_key == pair // 2**32) & (columns.item_key == pair % 2**32)
    query = select(columns.user_key, columns.fingerprint).join_from(pairs, interactions, same)
    found = set(map(tuple, transaction.connection.execute(query)))
    return [
        row.user_id in users and (users[row.user_id].key, row.fingerprint) in found for row in rows
    ]


class _EventIds:
    def __init__(self, transaction: Transaction, rows: Sequence[Interaction]) -> None:
        self.transaction = transaction
        self.known: dict[str, Interaction] = {}
        if ids := {row.event_id for row in rows if row.event_id is not None}:
            found = WITH_EVENT_IDS.run(transaction.connection, array=ids)
            stored = (Interaction(*row[1:]) for row in found)
            self.known = {row.event_id: row for row in stored if row.event_id}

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

    def _merged(self, *ids: str) -> bool:
        found = find_users(self.transaction, ids)
        return len(found) == len(ids) and len({user.owner for user in found.values()}) == 1


def _insert(transaction: Transaction, rows: Sequence[Interaction]) -> list[int]:
    """Returns the places of the rows that were there already."""
    if not rows:
        return []
    connection, first = transaction.connection, transaction.state.last_interaction + 1
    user_ids, item_ids, *content, occurrences, _, known = zip(*rows, strict=True)
    prints = map(fingerprint, item_ids, *content[:4], occurrences) if None in known else known
    users, items = ensure_users(transaction, user_ids), ensure_items(transaction, item_ids)
    user_keys = [users[name].key for name in user_ids]
    item_keys = map(items.__getitem__, item_ids)
    values = list(zip(count(first), user_keys, item_keys, *content, prints))
    inserted = insert_new(connection, list(interactions.c), values)
    duplicates, last = [], first + len(rows) - 1
    if inserted < len(rows):
        stored = set(
            connection.scalars(select(interactions.c.seq).where(interactions.c.seq >= first))
        )
        duplicates = [place for place in range(len(rows)) if first + place not in stored]
        last = max(stored, default=first - 1)
    # A file first imported without its order gains it: its rows were stored in file order.
    if gaining := [
        {"u": values[at][1], "i": values[at][2], "f": values[at][-1]}
        for at in duplicates
        if rows[at].ordered
    ]:
        columns = interactions.c
        same = (columns.user_key == bindparam("u")) & (columns.item_key == bindparam("i"))
        same &= columns.fingerprint == bindparam("f")
        connection.execute(
            update(interactions).where(same, ~columns.ordered).values(ordered=True), gaining
        )
        touch_users(transaction, {user.owner for user in users.values()})
    if inserted:
        daily_counts.count_new(transaction, first, last)
        transaction.set_state(last_interaction=last)
    return duplicates
