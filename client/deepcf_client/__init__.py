"""A client for the DeepCF recommendation service."""
