"""Stores the roles of event types, and lets the trend count people instead of events."""

from collections import Counter

import sqlalchemy as sa
from alembic import op

from app.schemas.roles import USUAL_SCALE, Roles, is_usual, scale_for, type_key

revision = "0004"
down_revision = "0003"
Long = sa.BigInteger().with_variant(sa.Integer, "sqlite")
DAY, SHIFT, UNTIMED_DAY = 86_400_000_000, 100_000, -(2**31)


def upgrade() -> None:
    op.add_column("state", sa.Column("roles_changed", Long, nullable=False, server_default="0"))
    op.add_column(
        "models", sa.Column("forced", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.drop_index("ix_interactions_user")
    op.create_index(
        "ix_interactions_user", "interactions", ["user_key", "item_key", "fingerprint"], unique=True
    )
    _count_events()
    _keep_roles()
    _count_attributes()


def _count_events() -> None:
    op.drop_table("daily_counts")
    op.create_table(
        "daily_counts",
        sa.Column("type", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("negative", sa.Boolean, primary_key=True),
        sa.Column("events", Long, nullable=False),
        sqlite_with_rowid=False,
    )
    day = f"coalesce((time + {SHIFT * DAY}) / {DAY} - {SHIFT}, {UNTIMED_DAY})"
    op.execute(
        f"INSERT INTO daily_counts SELECT coalesce(type, ''), {day}, coalesce(value, 0) < 0, "
        "count(*) FROM interactions GROUP BY 1, 2, 3"
    )


def _keep_roles() -> None:
    """A type with no usual role used to count as consumed. Stored ratings give their scale."""
    table = op.create_table(
        "type_roles",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("role", sa.Text),
        sa.Column("scale", sa.Double),
    )
    query = "SELECT type, max(value) FROM interactions WHERE type IS NOT NULL GROUP BY type"
    found, rows = op.get_bind().exec_driver_sql(query).all(), {}
    for name, highest in sorted(found, key=lambda row: row[1] or 0):
        row = {"key": type_key(name), "name": name, "role": None, "scale": None}
        if not is_usual(name):
            rows[row["key"]] = row | {"role": "consumed"}
        elif Roles({}).of(name) == "rated" and highest is not None:
            scale = scale_for(highest) or highest
            rows[row["key"]] = row | {"scale": None if scale == USUAL_SCALE else scale}
    op.bulk_insert(table, [row for row in rows.values() if row["role"] or row["scale"]])


def _count_attributes() -> None:
    table = op.create_table(
        "attribute_names",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("items", Long, nullable=False),
    )
    attributes = sa.column("attributes", sa.JSON)
    query = sa.select(attributes).select_from(sa.table("items")).where(attributes.is_not(None))
    with op.get_bind().scalars(query.execution_options(yield_per=10_000)) as stored:
        counts = Counter(name for names in stored for name in names or ())
    op.bulk_insert(table, [{"name": name, "items": count} for name, count in counts.items()])
