"""Events, the histories that follow from them, and popularity."""
