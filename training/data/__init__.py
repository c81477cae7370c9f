"""Snapshots, splits and sampling."""
