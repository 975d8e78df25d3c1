"""The Python function `project`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from anonopt.commands.keywords import ProjectKeywords
from anonopt.operators.projection.method import Project
from anonopt.runs.job import Table
from anonopt.runs.pipeline import call
from anonopt.runs.result import Result


def project(
    table: Table, private: Sequence[str] | str, target: str, **options: Unpack[ProjectKeywords]
) -> Result:
    """Turn records into vectors that still predict `target`, and tell little of `private`.

    `table` is a DataFrame or a path. The options are the flags of `anonopt project`, with
    underscores. The most used:

    keep, keep_rest:          the other columns to project; any that has no role is left out
    agent:                    the column that says whose record a row is
    max_leak:                 the most R² that an attacker may reach, 0.1 by default
    min_cosine, floor_mode:   a floor on the cosine, which holds as "mean", "gate" or "prefix"
    family, m, sigma:         fix what the search would otherwise tune
    epsilon, delta, public:   differential privacy, fitted on a public table
    time, evaluations, seed:  the search's budget; without one it runs until it has converged

    Without `epsilon` the guarantee is empirical: it names the attackers that were tried.
    Raises InputError for bad input, and RequirementError if no release meets the requirement.
    """
    return call(Project(), table, {"private": private, "target": target, **options})
