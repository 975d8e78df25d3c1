"""The Python function `anonymize`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Unpack

from anonopt.commands.keywords import AnonymizeKeywords
from anonopt.operators.joint.method import Anonymize
from anonopt.runs.job import Table
from anonopt.runs.pipeline import call
from anonopt.runs.result import Result


def anonymize(
    table: Table,
    qi: Sequence[str] | str,
    k: int | None = None,
    **options: Unpack[AnonymizeKeywords],
) -> Result:
    """Find the most useful generalization of `table` that is k-anonymous in the columns `qi`.

    `table` is a DataFrame or a path. The options are the flags of `anonopt anonymize`, with
    underscores. The most used:

    k:                        5 by default, and 1 with k_map or delta_presence
    sensitive, target, keep:  columns to publish unchanged; any other is left out
    max_suppression:          the share of rows that may be left out, 0.05 by default
    l_diversity, t_closeness: further requirements, such as "distinct:3" and 0.2
    hierarchies:              a folder, or by column a path, a DataFrame or a list of lines
    recoding:                 "levels", "cuts" (the default), "local", "cells" to star cells, or
                              "clusters" to publish the means of like rows
    objective:                "loss", "accuracy", "accuracy:2,cosine:1" and so on
    classifier:               a name, or any scikit-learn classifier
    means, medians:           quasi-identifiers to publish as their class's mean or median
    pseudonyms, key_file:     identifiers to publish as keyed pseudonyms; a new key file is made
    stream:                   keep a file's rows on disk, as is done by itself for a large one
    time, evaluations, seed:  the search's budget; without one it runs until it has converged

    The result has been verified. Nothing but a new key file is written until `result.save()`.
    Raises InputError for bad input, and RequirementError if no release meets the requirement.
    """
    return call(Anonymize(), table, {"qi": qi, "k": k, **options})
