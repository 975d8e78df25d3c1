"""Find the most useful release of a table that meets a privacy requirement.

>>> result = anonopt.anonymize(frame, qi=["age", "zip"], k=5)  # doctest: +SKIP
>>> result.table, result.guarantee  # doctest: +SKIP
"""

import pkgutil
from typing import TYPE_CHECKING, Any

from anonopt.errors import (
    AnonoptError,
    AnonoptWarning,
    InputError,
    RequirementError,
    VerificationError,
)

if TYPE_CHECKING:
    from anonopt.runs.anonymize import anonymize
    from anonopt.runs.apply import apply
    from anonopt.runs.audit import audit
    from anonopt.runs.front import front
    from anonopt.runs.inspect import inspect
    from anonopt.runs.network import network_histogram, network_sgd, network_sum
    from anonopt.runs.project import project
    from anonopt.runs.result import Result
    from anonopt.runs.resume import resume

# Loaded on first use, so that `anonopt --help` does not wait for pandas.
_HOMES = {
    "Result": "result",
    "anonymize": "anonymize",
    "apply": "apply",
    "audit": "audit",
    "front": "front",
    "inspect": "inspect",
    "network_histogram": "network",
    "network_sgd": "network",
    "network_sum": "network",
    "project": "project",
    "resume": "resume",
}

__all__ = [
    "AnonoptError",
    "AnonoptWarning",
    "InputError",
    "RequirementError",
    "Result",
    "VerificationError",
    "anonymize",
    "apply",
    "audit",
    "front",
    "inspect",
    "network_histogram",
    "network_sgd",
    "network_sum",
    "project",
    "resume",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'anonopt' has no attribute {name!r}")
    return pkgutil.resolve_name(f"anonopt.runs.{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
