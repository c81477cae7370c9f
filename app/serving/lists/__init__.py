"""Builds lists: filters, caps, paging and explanations."""
