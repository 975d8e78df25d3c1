"""The Python functions for network privacy, and the drafting of a study among real parties."""

from __future__ import annotations

from typing import Unpack, cast

from anonopt.commands import registry
from anonopt.commands.keywords import HistogramKeywords, SgdKeywords, SumKeywords
from anonopt.errors import InputError
from anonopt.operators.network.base import NetworkOperator
from anonopt.operators.network.methods import NetworkHistogram, NetworkSgd, NetworkSum
from anonopt.operators.network.parties import drafting
from anonopt.operators.network.parties.options import DraftOptions
from anonopt.operators.network.parties.study_file import StudyFile
from anonopt.operators.network.setup import plain
from anonopt.runs.job import Job, Table
from anonopt.runs.pipeline import call
from anonopt.runs.result import Result


def network_sum(
    table: Table, *, column: str, epsilon: float, delta: float, **options: Unpack[SumKeywords]
) -> Result:
    """A private sum of `column`, in `result.documents["estimate.json"]`.

    Give `user` (a column) or `users` (a number), and `bounds=(low, high)` or a `public` table.
    The other options are those of `anonopt network sum`, with underscores.

    >>> network_sum(frame, column="pay", user="id", bounds=(0, 9000),  # doctest: +SKIP
    ...             epsilon=1, delta=1e-6)
    """
    return call(
        NetworkSum(), table, {"column": column, "epsilon": epsilon, "delta": delta, **options}
    )


def network_histogram(
    table: Table, *, column: str, epsilon: float, delta: float, **options: Unpack[HistogramKeywords]
) -> Result:
    """A private histogram of `column`, in `result.documents["estimate.json"]`.

    Give `user` or `users`, and one of `bins`, `categories`, `bounds`, `hierarchies` and `public`.
    The other options are those of `anonopt network histogram`, with underscores.
    """
    required = {"column": column, "epsilon": epsilon, "delta": delta}
    return call(NetworkHistogram(), table, {**required, **options})


def network_sgd(
    table: Table, *, target: str, epsilon: float, delta: float, **options: Unpack[SgdKeywords]
) -> Result:
    """A private linear classifier of a binary `target`, in `result.documents["model.json"]`.

    Give `user` or `users`, the features as `keep` or `keep_rest`, and if you can a `public` table
    to scale and tune on. The other options are those of `anonopt network sgd`, with underscores.
    """
    return call(
        NetworkSgd(), table, {"target": target, "epsilon": epsilon, "delta": delta, **options}
    )


def draft_study(task: str, options: DraftOptions) -> StudyFile:
    if options.protect == "party" and (options.user or options.people):
        raise InputError(
            "With --protect party, a party's rows are one user's: leave out --user and --people."
        )
    if options.protect == "party" and task != "sgd" and options.rows_per_user is None:
        raise InputError(
            "With --protect party, say with --rows-per-user how many rows a party may count for."
        )
    if options.protect == "person" and options.people is None:
        raise InputError("Say about how many people the parties hold in all, with --people N.")
    job = Job(registry.method(f"network {task}"), options)
    data = job.load(drafting.stand_in(options, job.needs.named))
    operator = job.method.build(options, plain(data))
    return drafting.draft(cast(NetworkOperator, operator), options)
