"""The daily totals, which outlive the lists and events that they count."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from sqlalchemy import Integer, bindparam, cast, func, select

from app.schemas.list_ids import Served
from app.store.engine.bulk import upserts
from app.store.engine.database import Transaction
from app.store.engine.prepared import Prepared
from app.store.id_map import item_ids_of
from app.store.schema import daily_results
from deepcf.data.events import DAY

Grouping = Literal["placements", "days", "positions", "items", "models"]
Dimension = Literal["model", "position", "item"]
UNITS = 10_000  # of revenue, in one of the shop's currency
_columns = daily_results.c
FIGURES = list(_columns)[4:]
ADD = Prepared(
    upserts(
        daily_results,
        lambda insert: insert.values(
            {column.name: bindparam(column.name) for column in _columns}
        ).on_conflict_do_update(
            index_elements=list(daily_results.primary_key),
            set_={one.name: one + insert.excluded[one.name] for one in FIGURES},
        ),
    )
)


class Total(NamedTuple):
    dimension: Dimension
    day: int
    placement: str
    name: str
    lists: int = 0
    clicks: int = 0
    purchases: int = 0
    revenue: float = 0.0


class Credit(NamedTuple):
    """A click, or a credited purchase, with the place in a list that it is owed to."""

    seq: int
    user_key: int
    time: int
    placement: str
    model: str
    position: int
    item_key: int
    purchase: bool
    revenue: float  # in `UNITS`


def add_totals(transaction: Transaction, totals: Iterable[Total]) -> None:
    ADD.run_for_each(transaction.connection, [one._asdict() for one in totals])


def totals_of_lists(lists: Iterable[Served]) -> Iterator[Total]:
    groups = defaultdict[tuple[int, str], list[Served]](list)
    for one in lists:
        groups[one.time // DAY, one.shown.placement].append(one)
    for (day, placement), own in groups.items():
        positions, items = Counter[int](), Counter(key for one in own for key in one.shown.keys)
        for (offset, size), count in Counter(
            (one.shown.offset, len(one.shown.keys)) for one in own
        ).items():
            positions.update(dict.fromkeys(range(offset + 1, offset + size + 1), count))
        counts: dict[Dimension, Counter[Any]] = {
            "model": Counter(one.shown.model for one in own),
            "position": positions,
            "item": items,
        }
        for dimension, by_name in counts.items():
            yield from (
                Total(dimension, day, placement, str(name), n) for name, n in by_name.items()
            )


def totals_of_credits(credits: Iterable[Credit], sign: int) -> Iterator[Total]:
    for one in credits:
        figures = (0, sign * (not one.purchase), sign * one.purchase, sign * one.revenue)
        day, placement = one.time // DAY, one.placement
        yield Total("model", day, placement, one.model, *figures)
        yield Total("position", day, placement, str(one.position), *figures)
        yield Total("item", day, placement, str(one.item_key), *figures)


def summed(
    transaction: Transaction, by: Grouping, days: range, placement: str | None, most: int
) -> list[tuple[Any, int, int, int, float]]:
    """Each name with its lists, clicks, purchases and revenue. Items go by their keys."""
    dimension = {"positions": "position", "items": "item"}.get(by, "model")
    name = {"placements": _columns.placement, "days": _columns.day}.get(by, _columns.name)
    lists, clicks, _, revenue = sums = list(map(func.sum, FIGURES))
    query = select(name, *sums).group_by(name).limit(most)
    query = query.where(
        _columns.dimension == dimension, _columns.day.between(days.start, days.stop - 1)
    )
    query = query if placement is None else query.where(_columns.placement == placement)
    order: dict[Grouping, list[Any]] = {"days": [name], "positions": [cast(name, Integer)]}
    query = query.order_by(*order.get(by, [revenue.desc(), clicks.desc(), lists.desc(), name]))
    rows = transaction.connection.execute(query)
    return [(row[0], int(row[1]), int(row[2]), int(row[3]), row[4] / UNITS) for row in rows]


def all_totals(transaction: Transaction) -> Iterator[Total]:
    """Items go by their ids."""
    query = select(daily_results).order_by(*daily_results.primary_key)
    for rows in transaction.connection.execute(
        query.execution_options(yield_per=10_000)
    ).partitions():
        ids = item_ids_of(transaction, {int(row.name) for row in rows if row.dimension == "item"})
        for one in map(Total._make, rows):
            yield one._replace(name=ids[int(one.name)]) if one.dimension == "item" else one


def restore_total(transaction: Transaction, total: Total) -> bool:
    """False if there is one for that day already, so that a second import adds nothing."""
    connection = transaction.connection
    insert = upserts(daily_results, lambda insert: insert.on_conflict_do_nothing())
    adding = insert[connection.dialect.name].returning(_columns.day)
    return connection.execute(adding, total._asdict()).first() is not None
