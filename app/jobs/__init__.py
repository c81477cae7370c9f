"""Training from the database, by hand or on a schedule."""
