"""What the recommendations earn: attribution, reports and experiments."""
