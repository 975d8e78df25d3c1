"""Sums, histograms and SGD among users who pass a token, with local and central baselines.

`sums`, `histograms` and `sgd` are the protocols; each `*_operator` tunes one and releases it.
"""
