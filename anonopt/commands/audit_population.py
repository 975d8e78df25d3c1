"""An audit's figures and checks against the table of the whole population."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from anonopt.commands.audit_result import Check
from anonopt.commands.options import AuditOptions
from anonopt.errors import InputError
from anonopt.hierarchy import hierarchies_for
from anonopt.privacy.models import TOLERANCE
from anonopt.privacy.surveys.population import presence
from anonopt.release.codebook import short_names_beside
from anonopt.release.short_names import renamed
from anonopt.runs.job import named_table
from anonopt.runs.loading import load
from anonopt.tables.columns import folded
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs


def against_population(
    job: AuditOptions, table: pd.DataFrame
) -> tuple[dict[str, Any], list[Check], tuple[str, ...]]:
    """The figures, the checks and the reader's notes. `table` has just the quasi-identifiers."""
    qi = list(table)
    population = _read(job, qi)
    trees = hierarchies_for(population.frame, qi, job.hierarchies, schema=population.schema)
    spelt_out = renamed(table, short_names_beside(job.table) if job.table else {})
    found = presence(spelt_out, population, trees)
    k, is_unique, checks = int(found.people.min()), found.rows == 1, []
    chances = None if found.chances is None else np.quantile(found.chances, [0, 1]).tolist()
    if job.k_map is not None:
        small = int((found.people < job.k_map).sum())
        words = f"a class fits as few as {k:,} in the population"
        if small:
            words += f"; {small:,} of {len(found.people):,} classes fit too few"
        checks.append(Check(f"{job.k_map}-map", not small, words))
    if job.delta_presence is not None:
        checks.append(_presence_check(*job.delta_presence, chances))
    figures = {
        "population_size": population.rows,
        "expected_reidentifications": float((found.rows / found.people).sum()),
        "population_uniques": int((found.people == 1).sum()),
        "expected_matches": float((1 / found.people[is_unique]).sum()),
        "k_map": k,
        "least_presence": chances and chances[0],
        "greatest_presence": chances and chances[1],
    }
    return figures, checks, population.notes


def _presence_check(least: float, most: float, chances: list[float] | None) -> Check:
    name = f"({least:g}, {most:g})-presence"
    if chances is None:
        return Check(name, False, "it cannot be shown, since some people fit several classes")
    low, high = chances
    holds = least - TOLERANCE <= low and high <= most + TOLERANCE
    return Check(name, holds, f"a person's chance of being in the table is {low:.6g} to {high:.6g}")


def _read(job: AuditOptions, qi: list[str]) -> Dataset:
    """As `anonymize` would read it, since labels are true of such cells. Its layout is its own."""
    names = set(map(folded, qi))
    declared = {name: own for name, own in job.schema_.items() if folded(name) in names}
    reading = AuditOptions(qi=job.qi, decimal=job.decimal, schema_=declared)
    try:
        options, frame = named_table(reading, job.population)
        return load(options, Needs({"qi": qi}, as_named=True), frame)
    except InputError as error:
        raise InputError(f"The population table cannot be used. {error}") from None
