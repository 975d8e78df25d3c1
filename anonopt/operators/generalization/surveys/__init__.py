"""Columns that are published in a new form: a survey's weights and ids, and shifted dates."""
