"""Model versions: their checkpoints, the gate, and which one is active."""
