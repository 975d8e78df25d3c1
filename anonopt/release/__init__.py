"""A release, and the gate that it must pass."""
