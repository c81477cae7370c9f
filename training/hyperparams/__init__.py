"""What a user may set, and the defaults that follow from the data."""
