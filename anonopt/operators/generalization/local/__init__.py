"""Local recoding: each class of rows gets its own tightest labels."""

from anonopt.operators.generalization.local.recoding import LocalRecoding

__all__ = ["LocalRecoding"]
