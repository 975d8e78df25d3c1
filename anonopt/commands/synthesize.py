"""The Python function `synthesize`."""

from __future__ import annotations

from typing import Unpack

from anonopt.commands.keywords import SynthesizeKeywords
from anonopt.operators.synthetic.method import Synthesize
from anonopt.runs.job import Table
from anonopt.runs.pipeline import call
from anonopt.runs.result import Result


def synthesize(
    table: Table, epsilon: float, delta: float, **options: Unpack[SynthesizeKeywords]
) -> Result:
    """Make artificial rows that resemble the table, with (ε, δ)-differential privacy.

    `table` is a DataFrame or a path. The options are the flags of `anonopt synthesize`, with
    underscores. The most used:

    keep, keep_rest:      the columns to synthesize; one of the two is needed
    target:               a column whose relations to the others matter most
    hierarchies, public:  public sources of the columns' values, which otherwise cost some of ε
    person:               the column that says whose a row is, if people have several
    rows:                 how many to make; by default a noisy count of the table's

    Every call spends the budget again. Raises InputError for bad input, and RequirementError if
    the noise hides every column.
    """
    return call(Synthesize(), table, {"epsilon": epsilon, "delta": delta, **options})
