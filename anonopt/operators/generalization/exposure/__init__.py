"""Exact counts of what a generalized table still gives away, beyond its classes' sizes."""
