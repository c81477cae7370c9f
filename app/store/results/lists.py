"""The lists that placements have given."""

from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import bindparam, delete, select

from app.schemas.list_ids import Served, ShownList, first_number, signer_for, time_of
from app.store.engine.bulk import in_array, insert_new, upserts
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.erasures import erasure_times
from app.store.results.progress import lock_results, note_changed_exposures
from app.store.results.totals import add_totals, totals_of_lists
from app.store.schema import credits, experiments, exposures, past_prices, recorded_lists

ADD = Prepared(
    upserts(
        recorded_lists,
        lambda insert: insert.values(
            {column.name: bindparam(column.name) for column in recorded_lists.c}
        ).on_conflict_do_nothing(),
    )
)
EXPOSURE = [exposures.c[name] for name in ("experiment", "user_id", "arm", "time")]
ROWS_PER_COMMIT = 10_000


def record_lists(transaction: Transaction, lists: Sequence[Served]) -> None:
    """One that was given before its user's erasure is recorded as nobody's."""
    connection, signer = transaction.connection, signer_for(transaction.state.erasure_key)
    erased = erasure_times(transaction, {one.user_id for one in lists if one.user_id})
    running = set(
        connection.scalars(select(experiments.c.id).where(experiments.c.stopped.is_(None)))
    )
    rows, first = [], dict[tuple[int, str], tuple[int, int]]()
    for shown, content, number, user_id, time in lists:
        if user_id and time <= erased.get(user_id, 0):
            user_id = None
        rows.append(
            {"id": number, "user_hash": user_id and signer.user_hash(user_id), "content": content}
        )
        if user_id and shown.experiment in running:
            first.setdefault((shown.experiment, user_id), (shown.arm, time))
    ADD.run_for_each(connection, rows)
    add_totals(transaction, totals_of_lists(lists))
    if first:
        insert_new(connection, EXPOSURE, [(*who, *when) for who, when in first.items()])


def whole_lists(transaction: Transaction, numbers: Collection[int]) -> dict[int, ShownList]:
    query = select(recorded_lists).where(in_array(recorded_lists.c.id, numbers))
    return {
        row.id: ShownList.unpacked(row.content) for row in transaction.connection.execute(query)
    }


def lists_of(transaction: Transaction, user_id: str) -> Iterator[tuple[int, ShownList]]:
    """Each with its time, oldest first."""
    own = recorded_lists.c.user_hash == signer_for(transaction.state.erasure_key).user_hash(user_id)
    query = select(recorded_lists).where(own).order_by(recorded_lists.c.id)
    for row in transaction.connection.execute(query).all():
        yield time_of(row.id), ShownList.unpacked(row.content)


def erase_results(transaction: Transaction, ids: Collection[str], keys: Collection[int]) -> None:
    """Removes a person from all but the daily totals."""
    lock_results(transaction)
    connection, signer = transaction.connection, signer_for(transaction.state.erasure_key)
    hashes = list(map(signer.user_hash, ids))
    connection.execute(delete(recorded_lists).where(in_array(recorded_lists.c.user_hash, hashes)))
    connection.execute(delete(credits).where(in_array(credits.c.user_key, keys)))
    if connection.execute(delete(exposures).where(in_array(exposures.c.user_id, ids))).rowcount:
        note_changed_exposures(transaction)


def prune_some(transaction: Transaction, before: int) -> int:
    """Deletes some of what is older, and gives 0 once nothing is left."""
    stopped = select(experiments.c.id).where(experiments.c.stopped.is_not(None))
    ended = exposures.c.experiment.in_(stopped) & (exposures.c.time < before)
    for key, old in (
        (recorded_lists.c.id, recorded_lists.c.id < first_number(before)),
        (credits.c.seq, credits.c.time < before),
        (exposures.c.user_id, ended),
        (past_prices.c.item_key, past_prices.c.until < before),
    ):
        some = key.in_(select(key).where(old).limit(ROWS_PER_COMMIT).correlate(None))
        if removed := transaction.connection.execute(delete(key.table).where(old, some)).rowcount:
            return removed
    return 0
