"""Faults: what ends a run although its input and its requirement are sound."""

from __future__ import annotations

from anonopt.errors import AnonoptError


class FaultError(AnonoptError):
    """The machine, the cluster or a classifier failed. The same job may well succeed later."""
