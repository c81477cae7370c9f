"""A server process's caches of the database."""
