"""The demo's synthetic shop, and its simulated traffic."""
