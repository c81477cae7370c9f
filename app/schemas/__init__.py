"""Validated values: ids, events, items, roles, filters and lists."""
