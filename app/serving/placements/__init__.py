"""Fills placements: their rules, pins, exploration and fallback, and several on one page."""
