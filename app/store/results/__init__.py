"""Recorded lists, their credits and totals, and experiments."""
