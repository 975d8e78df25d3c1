"""Accountants for network differential privacy (Cyffers & Bellet 2022).

Throughout, z is the noise multiplier: the noise's standard deviation over the most that one
contribution can change. The walk, graph and blanket accountants have had no peer review;
docs/methods/network.md gives their arguments and how they are checked.
"""
