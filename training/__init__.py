"""Events in, checkpoint and scores out. Nothing here knows SQL or HTTP."""
