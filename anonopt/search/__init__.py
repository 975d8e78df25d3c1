"""Optimizers over mixed spaces, behind `ask` and `tell`. They know nothing about privacy."""
