"""Adds recorded lists, their credits and daily totals, experiments, and past prices."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"
Long = sa.BigInteger().with_variant(sa.Integer, "sqlite")
Json = sa.JSON(none_as_null=True)


def _key(
    name: str, kind: sa.types.TypeEngine[int] | type[sa.Integer] = sa.Integer
) -> sa.Column[int]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def upgrade() -> None:
    op.add_column("users", sa.Column("arms", sa.Text))
    op.create_table(
        "experiments",
        _key("id"),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("definition", Json, nullable=False),
        sa.Column("started", Long, nullable=False),
        sa.Column("stopped", Long),
        sa.Column("adopted", sa.Text),
        sa.Column("cap", sa.Double),
    )
    figures = "bought bought_before revenue revenue_before first_clicks second_clicks"
    op.create_table(
        "exposures",
        _key("experiment"),
        sa.Column("user_id", sa.Text, primary_key=True, index=True),
        sa.Column("arm", sa.Integer, nullable=False),
        sa.Column("time", Long, nullable=False),
        sa.Column("counted", sa.Boolean),
        *(sa.Column(one, sa.Double, nullable=False, server_default="0") for one in figures.split()),
    )
    new = sa.text("counted IS NULL")
    op.create_index(
        "ix_exposures_new", "exposures", ["experiment"], sqlite_where=new, postgresql_where=new
    )
    op.create_table(
        "experiment_days", _key("experiment"), _key("day"), sa.Column("sums", Json, nullable=False)
    )
    marks = "last_interaction users_changed roles_changed pruned_before changes summed"
    op.create_table(
        "results_state",
        _key("id"),
        *(sa.Column(one, Long, nullable=False) for one in marks.split()),
    )
    op.execute("INSERT INTO results_state VALUES (0, 0, 0, 0, 0, 0, 0)")
    op.create_table(
        "recorded_lists",
        _key("id", Long),
        sa.Column("user_hash", Long, index=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "credits",
        _key("seq", Long),
        sa.Column("user_key", sa.Integer, nullable=False, index=True),
        sa.Column("time", Long, nullable=False),
        sa.Column("placement", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("item_key", sa.Integer, nullable=False),
        sa.Column("purchase", sa.Boolean, nullable=False),
        sa.Column("revenue", sa.Double, nullable=False),
    )
    op.create_table(
        "daily_results",
        sa.Column("dimension", sa.Text, primary_key=True),
        _key("day"),
        sa.Column("placement", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        *(sa.Column(one, Long, nullable=False) for one in ("lists", "clicks", "purchases")),
        sa.Column("revenue", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "past_prices",
        _key("item_key"),
        _key("until", Long),
        sa.Column("price", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
