"""The options of `anonopt compare`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from anonopt.operators.generalization.options import GeneralizationOptions
from anonopt.options.base import option
from anonopt.options.groups import ClassOptions, DateOptions, RunOptions
from anonopt.options.kinds import ByColumn, Name, Names, TableSource


class CompareOptions(RunOptions, DateOptions, ClassOptions):
    """Find the method and settings that are the most useful within a limit on measured risk."""

    without_flag = frozenset({"table", "format", "keep_order", "attack", "chosen_on_private"})

    target: Name | None = option(None, "The column that a model should still predict.", "y")
    max_membership: float | None = option(
        None,
        "The most that an attack may tell members from others; 0.5 is chance.",
        "AUC",
        gt=0.5,
        le=1,
    )
    k: int | None = option(
        None, "Try no k below this, and no method without one.", "K", short="-k", ge=2
    )
    epsilon: float | None = option(
        None, "Try no ε above this, and no method without one.", "E", gt=0
    )
    delta: float = option(1e-9, "The δ of methods that have one.", "D", rare=True, gt=0, lt=1)
    methods: Names = option((), "The methods to try. Default: all that fit the job.", "a,b")
    set: Annotated[dict[str, Any], ByColumn] = option(
        {},
        "A further option of one method, as in local.labels=free.",
        "METHOD.OPTION=V",
        repeated=True,
        rare=True,
    )
    hierarchies: Annotated[
        Path | dict[Any, Path | Any] | None,
        *GeneralizationOptions.model_fields["hierarchies"].metadata,
    ] = option(None, "A folder with COLUMN.csv or *_COLUMN.csv.", "DIR")
    classifier: Any = option("boosting", "The model that scores every release.", "NAME", rare=True)
    public: TableSource | None = option(
        None, "Rows of other people, to compare on in place of the table's.", "TABLE"
    )
    time: float | None = option(
        None, "Time for all the trials. Default: until none promises more.", "SECONDS", gt=0
    )
    evaluations: int | None = option(
        None, "Trials to make before the finals.", "N", rare=True, ge=1
    )
