"""Everything that is stored. SQL lives here alone."""
