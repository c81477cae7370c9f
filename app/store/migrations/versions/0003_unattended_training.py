"""Counts a job's attempts, and remembers a rollback so that the schedule does not undo it."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"
Long = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column("jobs", sa.Column("attempts", sa.Integer, nullable=False, server_default="0"))
    op.add_column("models", sa.Column("restored", Long))
