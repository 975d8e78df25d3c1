"""Microaggregation: rows that lie near one another form a group, and publish its means."""
