"""Scores models on held-out events."""
