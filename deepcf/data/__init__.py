"""Events, and the histories that follow from them."""
