"""Records each import, so that it can be undone."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"
Long = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    op.add_column(
        "items", sa.Column("orphaned", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "imports",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("started", Long, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("stored", Long, nullable=False),
    )
    op.create_table(
        "import_parts",
        sa.Column("import_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("part", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("first_new", Long, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
