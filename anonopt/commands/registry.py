"""The methods that a job can name: those built in, and those that other packages offer."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anonopt.errors import InputError
from anonopt.options.base import Options

if TYPE_CHECKING:
    from anonopt.engine.method import Method
    from anonopt.runs.job import Job

GROUP = "anonopt.methods"
# Each method, and its options apart from it: `--help` needs those, and must not wait for pandas.
BUILT_IN = {
    "anonymize": ("operators.joint.method:Anonymize", "operators.joint.options:AnonymizeOptions"),
    "compare": ("commands.comparison.method:Compare", "commands.comparison.options:CompareOptions"),
    "front": ("commands.front:FrontMethod", "commands.options:FrontOptions"),
    "project": (
        "operators.projection.method:Project",
        "operators.projection.options:ProjectOptions",
    ),
    "synthesize": (
        "operators.synthetic.method:Synthesize",
        "operators.synthetic.options:SynthesizeOptions",
    ),
    "network sum": ("operators.network.methods:NetworkSum", "operators.network.options:SumOptions"),
    "network histogram": (
        "operators.network.methods:NetworkHistogram",
        "operators.network.options:HistogramOptions",
    ),
    "network sgd": ("operators.network.methods:NetworkSgd", "operators.network.options:SgdOptions"),
}


def plug_ins() -> list[str]:
    """The commands that installed packages offer. None takes the place of a built-in one."""
    return sorted(entry_points(group=GROUP).names - BUILT_IN.keys())


def method(command: str) -> Method[Any]:
    if command in BUILT_IN:
        return pkgutil.resolve_name(f"anonopt.{BUILT_IN[command][0]}")()
    if command not in plug_ins():
        known = ", ".join([*BUILT_IN, *plug_ins()])
        raise InputError(f"A job's command is one of {known}; {command!r} is not.")
    entry = entry_points(group=GROUP)[command]
    try:
        found = entry.load()()
        own_name = found.command
    except Exception as error:
        raise InputError(f"The plug-in {entry.value} cannot be loaded: {error!r}.") from error
    if own_name != command:
        raise InputError(f"The plug-in {command!r} calls itself {own_name!r}; the two must agree.")
    return found


def options_of(command: str) -> type[Options]:
    if command in BUILT_IN:
        return pkgutil.resolve_name(f"anonopt.{BUILT_IN[command][1]}")
    return method(command).options


def method_of_plan(plan: Mapping[str, Any]) -> Method[Any]:
    operator = str(plan.get("operator"))
    if operator in plug_ins():
        return method(operator)
    for own in map(method, BUILT_IN):
        if operator in (own.plans or [own.command]):
            return own
    raise InputError(f"The plan's operator is {operator!r}, and no installed method has that name.")


def make_job(command: str, options: Mapping[str, Any]) -> Job:
    from anonopt.runs.job import Job

    return Job.parse(method(command), options)


def read_job(
    path: Path, command: str | None = None, overrides: Mapping[str, Any] | None = None
) -> Job:
    """The job in a file, with `overrides` in place of its own options."""
    from anonopt.runs import jobfile

    return jobfile.read_job(path, method, command, overrides)
