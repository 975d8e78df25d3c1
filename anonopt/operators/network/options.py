"""The options of `anonopt network sum`, `histogram` and `sgd`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from anonopt.errors import InputError
from anonopt.options.base import option
from anonopt.options.groups import RunOptions
from anonopt.options.kinds import AnyCase, Names, TableSource

MOST_ROWS_PER_USER = 10_000
MOST_ROUNDS, MOST_SITES = 200, 1000
MOST_HOPS = 10_000_000
#: Larger numbers are read as this, so that sums and squares stay finite.
GREATEST_NUMBER = 1e100


def parse_bounds(value: Any) -> tuple[float, float]:
    parts = value.strip("[]() ").replace(":", ",").split(",") if isinstance(value, str) else value
    try:
        low, high = map(float, parts)
    except (TypeError, ValueError):
        raise InputError(f"bounds is {value!r}, but it must be two numbers, as in 0,100.") from None
    if not -GREATEST_NUMBER <= low < high <= GREATEST_NUMBER or high - low < 1 / GREATEST_NUMBER:
        raise InputError(f"bounds is {value!r}, but it needs two finite numbers, the lower first.")
    return low, high


def _topology(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        raise InputError("topology must be ring, complete, or the path of a file of edges.")
    # A job file's paths arrive joined to its folder, and so do the two words.
    word = Path(value).name.strip().lower()
    is_word = word in ("ring", "complete") and (
        str(value).strip().lower() == word or not Path(value).exists()
    )
    return word if is_word else Path(value)


def _bins(value: Any) -> Any:
    return (str(value),) if isinstance(value, Real) else value


def _feature_bounds(value: Any) -> Any:
    if isinstance(value, str) and "=" in value:
        pairs = (item.rpartition("=") for item in value.split(","))
        value = {name.strip(): bounds for name, _, bounds in pairs}
    if isinstance(value, Mapping):
        return {str(name): parse_bounds(bounds) for name, bounds in value.items()}
    return parse_bounds(value)


def _label(value: Any) -> Any:
    return value if isinstance(value, Iterable) else str(value)


class StudyOptions(RunOptions):
    without_flag = frozenset({"table", "keep_order", "format", "typed", "attack", "max_membership"})

    epsilon: float = option(..., "The privacy budget for all the rows of one user.", "E")
    delta: float = option(..., "The chance that it fails; well below 1 / users, such as 1e-6.", "D")
    user: str | None = option(None, "The column that tells whose each row is.", "COL")
    users: int | None = option(None, "Deal the rows out to N made-up users instead.", "N")
    site: str | None = option(
        None, "The column that tells which site holds a row; people are then protected.", "COL"
    )
    people: int | None = option(
        None,
        "About how many people the sites hold, as a public figure.",
        "N",
        rare=True,
        ge=1,
        le=10**10,
    )
    rows_per_user: int | None = option(
        None, "The most rows that count for one user.", "K", ge=1, le=MOST_ROWS_PER_USER
    )
    topology: Annotated[Literal["ring", "complete"] | Path, BeforeValidator(_topology)] | None = (
        option(None, "Who may pass the token to whom.", "ring|complete|EDGES.csv")
    )
    trust: Annotated[Literal["network", "local", "central"], AnyCase] = option(
        "network", "Who sees what."
    )
    colluders: int = option(1, "The most users who pool what they see; 1 is no pooling.", "C", ge=0)
    public: TableSource | None = option(
        None, "Similar rows that are not private, to scale and tune on.", "TABLE"
    )
    tune_on_private: bool = option(False, "Tune on the private rows; ε excludes that.", rare=True)
    hops: int | None = option(
        None, "The length of a walk. Default: tuned.", "T", rare=True, ge=1, le=MOST_HOPS
    )
    visits: int | None = option(
        None,
        "The most contributions by one user, or a ring's rounds.",
        "K",
        rare=True,
        ge=1,
        le=MOST_ROWS_PER_USER,
    )
    closing_hops: int | None = option(
        None,
        "Noise-only hops before publishing. Default: tuned.",
        "R",
        rare=True,
        ge=0,
        le=MOST_HOPS // 10,
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        from anonopt.privacy.gaussian import check_budget

        check_budget(self.epsilon, self.delta)
        if self.site is None and self.people is not None:
            raise InputError("people counts those whom the sites hold, so it needs --site.")
        if self.site is not None and self.users is not None:
            raise InputError("With --site, name the people with --user; otherwise each row is one.")
        if self.site is None and (self.user is None) == (self.users is None):
            raise InputError(
                "Say who the users are, in one way: --user COL names the column that tells whose "
                "a row is, and --users N deals the rows out to N made-up users."
            )
        if self.tune_on_private and self.public is not None:
            raise InputError("Give --public or --tune-on-private, not both.")
        return self


class SumOptions(StudyOptions):
    """Estimate the sum of a column."""

    without_flag = StudyOptions.without_flag | {"keep", "keep_rest"}

    column: str = option(..., "The column to add up or count.", "x")
    bounds: Annotated[tuple[float, float], BeforeValidator(parse_bounds)] | None = option(
        None, "The range of a value, known without the private rows.", "LO,HI"
    )

    @model_validator(mode="after")
    def _one_column(self) -> Self:
        if self.keep or self.keep_rest:
            raise InputError("A sum or a histogram is one result, so it can keep no columns.")
        return self


class HistogramOptions(SumOptions):
    """Estimate how many rows fall in each bin of a column."""

    without_flag = SumOptions.without_flag | {"visits", "closing_hops"}

    bins: Annotated[Names, BeforeValidator(_bins)] = option(
        (), "10 equal bins, edges as in 0,18,65, or names as in a,b.", "N|EDGES|NAMES"
    )
    categories: Names = option(
        (), "Values to count as they are, even if they are numbers.", "a,b,c"
    )
    hierarchies: Path | Mapping[str, Any] | None = option(
        None, "Search the cuts of COLUMN.csv in this folder for bins.", "DIR"
    )


class SgdOptions(StudyOptions):
    """Train a logistic regression by private gradient descent."""

    target: str = option(..., "The binary column to predict.", "y")
    positive: Annotated[str, BeforeValidator(_label)] | None = option(
        None, "Its class that a score above 0 stands for."
    )
    bounds: (
        Annotated[
            tuple[float, float] | dict[str, tuple[float, float]], BeforeValidator(_feature_bounds)
        ]
        | None
    ) = option(None, "The features' ranges, to scale without --public.", "LO,HI|a=LO:HI,...")
    clip: float | None = option(
        None,
        "The greatest norm of a gradient, up to 1. Default: tuned.",
        "C",
        rare=True,
        ge=1e-6,
        le=1,
    )
    step_size: float | None = option(
        None, "The constant step size. Default: tuned.", "ETA", rare=True, ge=1e-12, le=1e6
    )
    radius: float | None = option(
        None,
        "How far the model may move from its start. Default: tuned.",
        "R",
        rare=True,
        ge=1e-6,
        le=1e12,
    )
    method: Annotated[Literal["walk", "rounds"] | None, AnyCase] = option(
        None,
        "A step at each user in turn, or rounds of pooled gradients. Default: the better.",
        rare=True,
    )
    rounds: int | None = option(
        None,
        "The rounds of pooled gradients. Default: tuned.",
        "R",
        rare=True,
        ge=1,
        le=MOST_ROUNDS,
    )
    go_on: bool = option(
        False, "Spend ε even on a model that is not expected to beat the majority guess.", rare=True
    )
    warm_start: bool = option(
        False, "Start from a model of the public rows, not from zero.", rare=True
    )
