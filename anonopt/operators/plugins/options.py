"""The options with which a plug-in gets the stock objectives."""

from __future__ import annotations

from typing import Any

from anonopt.options.base import option
from anonopt.options.groups import DateOptions, RunOptions
from anonopt.options.kinds import Name, Names, TableSource


class TaskOptions(RunOptions, DateOptions):
    """Release a table by the mechanism of a plug-in."""

    qi: Names = option((), "Quasi-identifiers: what an outsider may know of a person.", "a,b,c")
    target: Name | None = option(None, "The column that the release should still predict.", "COL")
    objective: str | dict[str, float] | None = option(
        None,
        "loss, discernibility, classification, accuracy, cosine, marginals, or a mix such as "
        "accuracy:2,cosine:1. Default: loss; with a target, accuracy,cosine.",
        "SPEC",
    )
    classifier: Any = option("boosting", "The model whose accuracy is reported.", "NAME", rare=True)
    public: TableSource | None = option(
        None, "Similar rows that are not private, to tune on in place of the table's.", "TABLE"
    )


class TuneOptions(TaskOptions):
    spends_epsilon: bool = option(False, "The release draws the noise of differential privacy.")
