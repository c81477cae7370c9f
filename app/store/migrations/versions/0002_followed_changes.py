"""Lets a server see from `state` alone what has changed, and read the counts a day at a time."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"
Long = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    for name in ("items_changed", "users_changed"):
        op.add_column("state", sa.Column(name, Long, nullable=False, server_default="0"))
    op.execute("UPDATE state SET items_changed = revision, users_changed = revision")
    op.create_table(
        "counts",
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("type", sa.Text, primary_key=True),
        sa.Column("item_key", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("events", Long, nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute("INSERT INTO counts SELECT day, type, item_key, events FROM daily_counts")
    op.drop_table("daily_counts")
    op.rename_table("counts", "daily_counts")
