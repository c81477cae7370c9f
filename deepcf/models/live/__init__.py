"""`deepcf-a-live`, the default model, which reads a user's history when asked."""
