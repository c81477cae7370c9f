"""Gives items a description and a group, events an order and a price, and guests a row."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"
Long = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column("items", sa.Column("description", sa.Text))
    op.add_column("items", sa.Column("group_id", sa.Text))
    op.add_column("items", sa.Column("recommendable", sa.Boolean))
    op.add_column("interactions", sa.Column("order_id", sa.Text))
    op.add_column("interactions", sa.Column("price", sa.Double))
    op.add_column("state", sa.Column("first_model", Long))
    op.execute("UPDATE state SET first_model = (SELECT min(created) FROM models)")
    with op.batch_alter_table("users") as users:
        users.alter_column("id", existing_type=sa.Text, nullable=True)
        users.add_column(sa.Column("guest_order", sa.Text))
    is_guest = sa.text("guest_order IS NOT NULL")
    op.create_index(
        "ix_users_guest_order",
        "users",
        ["guest_order"],
        unique=True,
        sqlite_where=is_guest,
        postgresql_where=is_guest,
    )
