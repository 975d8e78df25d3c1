"""Generalization and suppression: k-anonymity and its relatives."""
