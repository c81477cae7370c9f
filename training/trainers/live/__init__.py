"""Trains `deepcf-a-live`."""
