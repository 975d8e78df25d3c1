"""Faults: what ends a run although its input and its requirement are sound."""

from __future__ import annotations

from anonopt.errors import AnonoptError, InputError, RequirementError


class FaultError(AnonoptError):
    """The machine, the cluster or a classifier failed. The same job may well succeed later."""


def is_fault(error: BaseException) -> bool:
    """Whether going on later may help. It cannot with bad input or an unmeetable requirement."""
    if isinstance(error, InputError):
        # One that words another's failure: a write, a key file, or a user's classifier.
        return error.__cause__ is not None or isinstance(error.__context__, OSError)
    return not isinstance(error, RequirementError)
