"""From a table's cells to ids, numbers, times and events."""
