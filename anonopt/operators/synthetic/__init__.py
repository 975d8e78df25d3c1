"""Synthetic tables under differential privacy: choose marginals, measure them, and fit rows."""
