"""The HTTP interface. A route parses, calls one function, and returns."""
