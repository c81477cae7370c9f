"""The models: histories in, scores out. Nothing here knows SQL or HTTP."""
