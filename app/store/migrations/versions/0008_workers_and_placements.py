"""Adds the workers' heartbeats, and placements."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"
Long = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "workers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("heartbeat", Long, nullable=False),
        sa.Column("job_id", sa.Text),
    )
