"""Scorers for the rows of a product page and a cart. They need no training to be of use."""
