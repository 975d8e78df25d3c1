"""An audit's figures and checks against the table of the whole population."""

from __future__ import annotations

from typing import Any

import pandas as pd

from anonopt.commands.audit_result import Check
from anonopt.commands.options import AuditOptions
from anonopt.errors import InputError
from anonopt.hierarchy import hierarchies_for
from anonopt.privacy.surveys.population import presence
from anonopt.release.codebook import short_names_beside
from anonopt.release.short_names import renamed
from anonopt.runs.job import named_table
from anonopt.runs.loading import load
from anonopt.tables.columns import folded
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs


def against_population(
    job: AuditOptions, table: pd.DataFrame, suppressed: int
) -> tuple[dict[str, Any], list[Check], tuple[str, ...]]:
    """The figures, the checks and the reader's notes. `table` has just the quasi-identifiers, and
    lacks the `suppressed` rows, which are `*` in all of them."""
    qi = list(table)
    population = _read(job, qi)
    trees = hierarchies_for(population.frame, qi, job.hierarchies, schema=population.schema)
    spelt_out = renamed(table, short_names_beside(job.table) if job.table else {})
    found = presence(spelt_out, population, trees).with_suppressed(suppressed, population.rows)
    checks = []
    if job.k_map is not None:
        checks.append(Check(f"{job.k_map}-map", *found.k_map_verdict(job.k_map)))
    if job.delta_presence is not None:
        least, most = job.delta_presence
        checks.append(
            Check(f"({least:g}, {most:g})-presence", *found.presence_verdict(least, most))
        )
    return found.figures(population.rows), checks, population.notes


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
