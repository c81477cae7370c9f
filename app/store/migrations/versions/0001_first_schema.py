"""The first schema."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Long = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    state = op.create_table(
        "state",
        sa.Column("database_id", sa.Text, primary_key=True),
        sa.Column("erasure_key", sa.Text, nullable=False),
        sa.Column("revision", Long, nullable=False),
        sa.Column("removals", Long, nullable=False),
        sa.Column("last_interaction", Long, nullable=False),
        sa.Column("next_user", sa.Integer, nullable=False),
        sa.Column("next_item", sa.Integer, nullable=False),
        sa.Column("active_model", sa.Text),
    )
    counters = ("revision", "removals", "last_interaction", "next_user", "next_item")
    identity = {"database_id": secrets.token_hex(8), "erasure_key": secrets.token_hex(32)}
    op.bulk_insert(state, [dict.fromkeys(counters, 0) | identity])
    op.create_table(
        "users",
        sa.Column("key", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("owner", sa.Integer, nullable=False, index=True),
        sa.Column("revision", Long, nullable=False),
    )
    op.create_table(
        "items",
        sa.Column("key", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("title", sa.Text),
        sa.Column("categories", sa.JSON),
        sa.Column("attributes", sa.JSON),
        sa.Column("available", sa.Boolean, nullable=False, server_default=sa.true()),
        sa.Column("deleted", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("revision", Long, nullable=False, index=True),
    )
    op.create_table(
        "interactions",
        sa.Column("seq", Long, primary_key=True, autoincrement=False),
        sa.Column("user_key", sa.Integer, nullable=False),
        sa.Column("item_key", sa.Integer, nullable=False),
        sa.Column("type", sa.Text),
        sa.Column("time", Long),
        sa.Column("value", sa.Double),
        sa.Column("event_id", sa.Text),
        sa.Column("ordered", sa.Boolean, nullable=False),
        sa.Column("fingerprint", Long, nullable=False),
    )
    op.create_index(
        "ix_interactions_user", "interactions", ["user_key", "fingerprint"], unique=True
    )
    has_event_id = sa.text("event_id IS NOT NULL")
    op.create_index(
        "ix_interactions_event_id",
        "interactions",
        ["event_id"],
        unique=True,
        sqlite_where=has_event_id,
        postgresql_where=has_event_id,
    )
    op.create_table(
        "daily_counts",
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("item_key", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("type", sa.Text, primary_key=True),
        sa.Column("events", Long, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "erasures",
        sa.Column("hash_key", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("time", Long, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("version", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("created", Long, nullable=False),
        sa.Column("last_interaction", Long, nullable=False),
        sa.Column("scores", sa.JSON, nullable=False),
        sa.Column("refusal", sa.Text),
        sa.Column("previous", sa.Text),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("last_interaction", Long, nullable=False),
        sa.Column("created", Long, nullable=False, index=True),
        sa.Column("worker", sa.Text),
        sa.Column("heartbeat", Long),
        sa.Column("progress", sa.JSON),
        sa.Column("finished", Long),
        sa.Column("version", sa.Text),
        sa.Column("message", sa.Text),
    )
