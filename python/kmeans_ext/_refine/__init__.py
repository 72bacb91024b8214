"""Ways to improve starting centres on all rows."""
