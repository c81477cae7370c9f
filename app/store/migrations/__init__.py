"""Alembic migrations, which run on start."""
