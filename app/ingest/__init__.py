"""Data in and out: request bodies, imports and the export."""
