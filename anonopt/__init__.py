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
    from anonopt.commands.anonymize import anonymize
    from anonopt.commands.apply import apply
    from anonopt.commands.attack import attack
    from anonopt.commands.audit import audit
    from anonopt.commands.comparison.method import compare
    from anonopt.commands.estimator import AnonymizedModel
    from anonopt.commands.front import front
    from anonopt.commands.inspect import inspect
    from anonopt.commands.network import network_histogram, network_sgd, network_sum
    from anonopt.commands.project import project
    from anonopt.commands.resume import resume
    from anonopt.commands.synthesize import synthesize
    from anonopt.release.reading import read_release
    from anonopt.runs.result import Result

__version__ = "0.1.0"

# Loaded on first use, so that `anonopt --help` does not wait for pandas.
_HOMES = {
    "AnonymizedModel": "commands.estimator",
    "Result": "runs.result",
    "anonymize": "commands.anonymize",
    "apply": "commands.apply",
    "attack": "commands.attack",
    "audit": "commands.audit",
    "compare": "commands.comparison.method",
    "front": "commands.front",
    "inspect": "commands.inspect",
    "network_histogram": "commands.network",
    "network_sgd": "commands.network",
    "network_sum": "commands.network",
    "project": "commands.project",
    "read_release": "release.reading",
    "resume": "commands.resume",
    "synthesize": "commands.synthesize",
}

__all__ = [
    "AnonoptError",
    "AnonoptWarning",
    "AnonymizedModel",
    "InputError",
    "RequirementError",
    "Result",
    "VerificationError",
    "anonymize",
    "apply",
    "attack",
    "audit",
    "compare",
    "front",
    "inspect",
    "network_histogram",
    "network_sgd",
    "network_sum",
    "project",
    "read_release",
    "resume",
    "synthesize",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'anonopt' has no attribute {name!r}")
    return pkgutil.resolve_name(f"anonopt.{_HOMES[name]}:{name}")


def __dir__() -> list[str]:
    return __all__
