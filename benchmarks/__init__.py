"""Measurements on real and synthetic data. Run one as `python -m benchmarks.NAME`."""
