"""The training loop, and how it runs: devices, processes, progress and resuming."""
