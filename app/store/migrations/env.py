"""Runs on a connection that the service has opened, inside its transaction and its lock."""

from alembic import context

from app.store.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
