"""Generalization and projection under one search."""
