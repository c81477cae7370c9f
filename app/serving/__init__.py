"""From a query to a list: fresh histories, the catalogue and its rules, then the model."""
