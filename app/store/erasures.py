"""Who was erased, remembered by a keyed hash of the id alone."""

import hmac
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from app.schemas.records import Interaction
from app.store.engine.bulk import in_array, upserts
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.schema import erasures

NEXT_KEY = Prepared(
    select(func.min(erasures.c.hash_key)).where(erasures.c.hash_key > bindparam("hash_key"))
)
FIND = Prepared(
    select(erasures.c.digest, erasures.c.time).where(
        erasures.c.hash_key == bindparam("hash_key"), in_array(erasures.c.digest)
    )
)
REMEMBER = upserts(
    erasures,
    lambda insert: insert.on_conflict_do_update(
        index_elements=list(erasures.primary_key),
        set_={"time": insert.excluded.time},
        where=erasures.c.time < insert.excluded.time,
    ).returning(erasures.c.time),
)


class Erasure(NamedTuple):
    hash_key: str
    digest: str
    time: int


def digest_of(hash_key: str, user_id: str) -> str:
    return hmac.digest(hash_key.encode(), user_id.encode(), "sha256").hex()


def erasure_times(transaction: Transaction, ids: Collection[str]) -> dict[str, int]:
    """When each of these users was last erased, if ever."""
    connection, times, hash_key = transaction.connection, dict[str, int](), ""
    # Steps through the few distinct keys by the index, without reading every row.
    while hash_key := NEXT_KEY.row(connection, hash_key=hash_key)[0]:
        digests = {digest_of(hash_key, user_id): user_id for user_id in ids}
        for digest, time in FIND.run(connection, hash_key=hash_key, array=digests):
            times[digests[digest]] = max(time, times.get(digests[digest], time))
    return times


def erased_rows(transaction: Transaction, rows: Sequence[Interaction]) -> set[Interaction]:
    """The rows that date from before their user's erasure, or that it removed."""
    until = erasure_times(transaction, {row.user_id for row in rows if row.user_id})
    if not (theirs := [row for row in rows if row.user_id in until] if until else []):
        return set()
    later = {
        row: event_name(row.user_id, row.item_id, row.time)
        for row in theirs
        if row.user_id and row.time is not None and row.time > until[row.user_id]
    }
    removed = erasure_times(transaction, set(later.values()))
    return {row for row in theirs if row not in later or later[row] in removed}


def event_name(user_id: str, item_id: str, time: int) -> str:
    """Stands for one event where an id would stand for a user. No id can hold NUL."""
    return f"{user_id}\0{item_id}\0{time}"


def remember(transaction: Transaction, records: Sequence[Erasure]) -> int:
    """Returns how many were news."""
    connection = transaction.connection
    statement = REMEMBER[connection.dialect.name]
    rows = [record._asdict() for record in dict.fromkeys(records)]
    return len(connection.execute(statement, rows).all()) if rows else 0


def all_erasures(transaction: Transaction) -> list[Erasure]:
    query = select(erasures).order_by(*erasures.primary_key)
    return [Erasure(*row) for row in transaction.connection.execute(query)]
