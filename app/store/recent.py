"""The newest part of a user's history, as a person would read it."""

from dataclasses import dataclass

from sqlalchemy import func, select

from app.records import Interaction, ShownInteraction
from app.store.columns import MOMENT
from app.store.database import Transaction
from app.store.keys import find_users
from app.store.listing import INTERACTIONS
from app.store.schema import interactions, items, users

SHOWN = 100


class Titled(ShownInteraction):
    title: str | None


@dataclass(frozen=True)
class Recent:
    total: int
    interactions: list[Titled]


def recent_interactions(transaction: Transaction, user_id: str) -> Recent:
    """Newest first, with those of the ids merged into the user."""
    user = find_users(transaction, [user_id]).get(user_id)
    if user is None:
        return Recent(0, [])
    connection, theirs = transaction.connection, INTERACTIONS.where(users.c.owner == user.owner)
    newest = theirs.add_columns(items.c.title).order_by(MOMENT.desc(), interactions.c.seq.desc())
    return Recent(
        connection.execute(select(func.count()).select_from(theirs.subquery())).scalar_one(),
        [
            {**Interaction(*row[1:-1]).shown(), "title": row.title}
            for row in connection.execute(newest.limit(SHOWN))
        ],
    )
