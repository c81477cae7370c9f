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
    op.create_table(
        "placements",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("saved", Long, nullable=False),
        sa.Column("definition", sa.JSON(none_as_null=True), nullable=False),
    )
    op.add_column(
        "state", sa.Column("placements_changed", Long, nullable=False, server_default="0")
    )
    op.add_column("interactions", sa.Column("list_id", sa.Text))
