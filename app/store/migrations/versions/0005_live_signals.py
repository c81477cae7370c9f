"""Gives items their dates, and lets a server follow merges and erasures one user at a time."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"
Long = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    for name in ("published", "expires", "added"):
        op.add_column("items", sa.Column(name, Long))
    op.execute(
        f"UPDATE items SET added = {time.time_ns() // 1000} WHERE NOT deleted AND (title IS NOT "
        "NULL OR categories IS NOT NULL OR attributes IS NOT NULL OR NOT available)"
    )
    op.create_table(
        "user_changes",
        sa.Column("key", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("revision", Long, nullable=False, index=True),
    )
