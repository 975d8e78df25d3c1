"""`anonopt network sum`, `histogram` and `sgd`, and their Python functions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from anonopt.errors import InputError
from anonopt.hierarchy import hierarchies_for
from anonopt.operators.network.bins import Binning, Categories, Intervals, TreeBins
from anonopt.operators.network.features import Target, features_of, standardized
from anonopt.operators.network.histogram_operator import HistogramOperator, Tallies
from anonopt.operators.network.options import Bounds, NetworkJob, parse_bounds
from anonopt.operators.network.sgd_operator import Labelled, SgdOperator, Training
from anonopt.operators.network.sum_operator import Amounts, SumOperator
from anonopt.operators.network.users import numbers
from anonopt.privacy.network.study import Study, Topology
from anonopt.runs.job import Names
from anonopt.runs.result import Result
from anonopt.runs.run import Table, run
from anonopt.tables import encode, find_columns, is_missing, parse_numbers

#: A public column with no more distinct numbers than this is counted number by number.
_FEW_NUMBERS = 20


class _ColumnJob(NetworkJob):
    column: str
    bounds: Bounds | None = None

    @model_validator(mode="after")
    def _one_column(self) -> Self:
        if self.keep or self.keep_rest:
            raise InputError(f"{self.command} publishes one result, so it can keep no columns.")
        return self

    def data_columns(self) -> tuple[str, ...]:
        return (self.column,)


class SumJob(_ColumnJob):
    command: ClassVar[str] = "network sum"

    def walk_options(self, study: Study) -> set[str]:
        by_topology = {
            "ring": {"visits"},
            "complete": {"hops", "visits", "closing_hops"},
            "graph": {"visits", "closing_hops"},
        }
        return by_topology[study.topology] if study.trust == "network" else set()

    def operator(self, frame: pd.DataFrame) -> SumOperator:
        setting, (column,) = self.setting(frame), self.own_columns([self.column], frame)
        sample = self.sample(frame, [column])
        caps, owners = self.caps(setting, sample)
        amounts = (
            None if sample is None else Amounts.of(numbers(sample[column], " to tune on"), owners)
        )
        return SumOperator(setting, column, numbers(frame[column]), self.bounds, caps, amounts)


def _bins(value: Any) -> Any:
    return (str(value),) if isinstance(value, int | float | np.number) else value


class HistogramJob(_ColumnJob):
    command: ClassVar[str] = "network histogram"

    bins: Annotated[Names, BeforeValidator(_bins)] = ()
    categories: Names = ()
    hierarchies: Path | Mapping[str, Any] | None = None

    def walk_options(self, study: Study) -> set[str]:
        return {"hops"} if (study.trust, study.topology) == ("network", "complete") else set()

    def operator(self, frame: pd.DataFrame) -> HistogramOperator:
        setting, (column,) = self.setting(frame), self.own_columns([self.column], frame)
        sample = self.sample(frame, [column])
        binning = self._binning(frame, column, None if sample is None else sample[column])
        caps, owners = self.caps(setting, sample)
        tallies = None if sample is None else Tallies.of(binning, sample[column], owners)
        return HistogramOperator(setting, frame[column], binning, caps, tallies)

    def _binning(self, frame: pd.DataFrame, column: str, sample: pd.Series | None) -> Binning:
        if sum(map(bool, (self.bins, self.categories, self.hierarchies))) > 1:
            raise InputError("Give one of --bins, --categories and --hierarchies, not several.")
        if self.hierarchies:
            # Without the rows: fitting a hierarchy to them would add private values as leaves.
            found = hierarchies_for(frame[:0], [column], self.hierarchies)
            if column not in found:
                raise InputError(f"The hierarchies hold none for the column {column!r}.")
            return TreeBins(found[column])
        edges = parse_numbers(self.bins) if self.bins else None
        if self.categories or (self.bins and edges is None):
            return Categories(self.categories or self.bins)
        if edges is not None and len(edges) > 1:
            return Intervals(edges.tolist())
        if edges is not None and not edges[0].is_integer():
            raise InputError(f"bins is {self.bins[0]}, but a number of bins is a whole number.")
        count = None if edges is None else int(edges[0])
        if self.bounds is None:
            return _public_binning(column, sample, count)
        if count is not None:
            return Intervals.equal(*self.bounds, count)
        whole = sample is not None and not (numbers(sample, " to tune on") % 1 > 0).any()
        return Intervals.tunable(*self.bounds, least_width=int(whole))


def _public_binning(column: str, sample: pd.Series | None, count: int | None) -> Binning:
    if sample is None or is_missing(sample).all():
        raise InputError(
            f"A histogram of {column!r} needs bins, which must not come from the private rows. "
            "Give --bins with edges (0,18,65,120) or names (a,b,c), --bounds LO,HI, "
            "--hierarchies, or --public with a table of such values."
        )
    present = sample[~is_missing(sample)]
    distinct = encode(present)[1]
    if count is None and (len(distinct) <= _FEW_NUMBERS or parse_numbers(present) is None):
        return Categories(distinct)
    return Intervals.around(numbers(present, " to tune on"), count)


def _feature_bounds(value: Any) -> Any:
    if isinstance(value, str) and "=" in value:
        pairs = (item.rpartition("=") for item in value.split(","))
        value = {name.strip(): bounds for name, _, bounds in pairs}
    if isinstance(value, Mapping):
        return {str(name): parse_bounds(bounds) for name, bounds in value.items()}
    return parse_bounds(value)


def _label(value: Any) -> Any:
    return value if isinstance(value, Iterable) else str(value)


class SgdJob(NetworkJob):
    command: ClassVar[str] = "network sgd"
    usual_topology: ClassVar[Topology] = "complete"

    target: str
    positive: Annotated[str, BeforeValidator(_label)] | None = None
    bounds: (
        Annotated[
            tuple[float, float] | dict[str, tuple[float, float]], BeforeValidator(_feature_bounds)
        ]
        | None
    ) = None
    clip: float | None = Field(None, ge=1e-6, le=1)
    step_size: float | None = Field(None, ge=1e-12, le=1e6)
    radius: float | None = Field(None, ge=1e-6, le=1e12)
    warm_start: bool = False

    def data_columns(self) -> tuple[str, ...]:
        return (self.target, *self.keep)

    def walk_options(self, study: Study) -> set[str]:
        if study.trust == "central":
            return {"hops"}
        closes = study.trust == "network" and study.topology != "ring"
        return {"hops", "visits"} | ({"closing_hops"} if closes else set())

    def operator(self, frame: pd.DataFrame) -> SgdOperator:
        setting, (name,) = self.setting(frame), self.own_columns([self.target], frame)
        columns = self._features(frame, name)
        sample = self.sample(frame, [name, *columns])
        target = Target.of(frame[name], self.positive, None if sample is None else sample[name])
        if not columns:
            raise InputError("A model needs features: name them with --keep, or give --keep-rest.")
        if self.warm_start and self.public is None:
            raise InputError("--warm-start fits its start to public rows, so it needs --public.")
        features = features_of(columns, sample, self._bounds(frame, columns))

        def labelled(table: pd.DataFrame) -> Labelled:
            return Labelled(standardized(table, features), target.labels(table[name]))

        training = Training(
            self.clip, self.step_size, self.radius, self.rows_per_user, self.warm_start
        )
        tuning = None if sample is None else labelled(sample)
        return SgdOperator(setting, features, target, labelled(frame), tuning, training)

    def _features(self, frame: pd.DataFrame, target: str) -> list[str]:
        kept = self.own_columns(self.keep, frame)
        if target in kept:
            raise InputError(f"The target {target!r} cannot also be a feature.")
        taken = find_columns(self.named_columns(), frame)
        return [*dict.fromkeys(kept), *(c for c in frame if self.keep_rest and c not in taken)]

    def _bounds(self, frame: pd.DataFrame, columns: list[str]) -> dict[str, tuple[float, float]]:
        if isinstance(self.bounds, dict):
            return dict(zip(find_columns(self.bounds, frame), self.bounds.values(), strict=True))
        return dict.fromkeys(columns, self.bounds) if self.bounds else {}


def network_sum(
    table: Table, *, column: str, epsilon: float, delta: float, **options: Any
) -> Result:
    """A private sum of `column`, in `result.documents["estimate.json"]`.

    Give `user` (a column) or `users` (a number), and `bounds=(low, high)` or a `public` table.
    The other options are those of `anonopt network sum`, with underscores.

    >>> network_sum(frame, column="pay", user="id", bounds=(0, 9000),  # doctest: +SKIP
    ...             epsilon=1, delta=1e-6)
    """
    return run(
        SumJob.parse({"column": column, "epsilon": epsilon, "delta": delta, **options}), table
    )


def network_histogram(
    table: Table, *, column: str, epsilon: float, delta: float, **options: Any
) -> Result:
    """A private histogram of `column`, in `result.documents["estimate.json"]`.

    Give `user` or `users`, and one of `bins`, `categories`, `bounds`, `hierarchies` and `public`.
    The other options are those of `anonopt network histogram`, with underscores.
    """
    required = {"column": column, "epsilon": epsilon, "delta": delta}
    return run(HistogramJob.parse(required | options), table)


def network_sgd(
    table: Table, *, target: str, epsilon: float, delta: float, **options: Any
) -> Result:
    """A private linear classifier of a binary `target`, in `result.documents["model.json"]`.

    Give `user` or `users`, the features as `keep` or `keep_rest`, and if you can a `public` table
    to scale and tune on. The other options are those of `anonopt network sgd`, with underscores.
    """
    return run(
        SgdJob.parse({"target": target, "epsilon": epsilon, "delta": delta, **options}), table
    )
