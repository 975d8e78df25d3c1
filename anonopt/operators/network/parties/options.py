"""The options of `anonopt network draft` and `join`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal

from anonopt.operators.network.options import HistogramOptions, SgdOptions, StudyOptions, SumOptions
from anonopt.options.base import option
from anonopt.options.groups import OutputOptions
from anonopt.options.kinds import AnyCase, Names

_OF_A_SIMULATION = {
    "site",
    "users",
    "trust",
    "tune_on_private",
    "chosen_on_private",
    "keep_rest",
    "hops",
    "visits",
    "closing_hops",
}


class DraftOptions(StudyOptions):
    site: str | None = "(party)"
    parties: Names = option(
        ..., "Their names, each with =HOST:PORT unless all are on this machine.", "a,b,c"
    )
    people: int | None = option(
        None, "About how many people they hold in all, as a public figure.", "N", ge=1, le=10**10
    )
    protect: Annotated[Literal["person", "party"], AnyCase] = option(
        "person", "One person's rows, or all the rows of a party."
    )
    certificates: Path | None = option(
        None, "A folder with each party's NAME.crt. Default: make their keys too.", "DIR"
    )
    port: int = option(
        7400, "The first port of parties that have no address.", "N", rare=True, ge=1, le=65535
    )
    out: Path = option(..., "A new folder for the study.", "DIR")


class DraftSum(DraftOptions, SumOptions):
    """Draft a study of a column's sum."""

    without_flag = SumOptions.without_flag | _OF_A_SIMULATION


class DraftHistogram(DraftOptions, HistogramOptions):
    """Draft a study of how many rows fall in each bin of a column."""

    without_flag = HistogramOptions.without_flag | _OF_A_SIMULATION


class DraftSgd(DraftOptions, SgdOptions):
    """Draft a study that trains a logistic regression."""

    without_flag = SgdOptions.without_flag | _OF_A_SIMULATION | {"method", "radius"}


DRAFTS: dict[str, type[DraftOptions]] = {
    "sum": DraftSum,
    "histogram": DraftHistogram,
    "sgd": DraftSgd,
}


class JoinOptions(OutputOptions):
    """Take part in a study with your own table. Without --accept, only its terms are shown."""

    without_flag = frozenset({"study", "table", "format", "typed", "keep_order"})

    study: Path = option(..., "The study's file.")
    key: Path = option(..., "This party's key.", "FILE")
    accept: bool = option(False, "Agree to the terms, and spend the study's ε.")
    budget: float | None = option(
        None, "The most ε that this party's ledger may come to; δ is then held to 0.001.", "E", gt=0
    )
    wait: float = option(
        600, "How long to wait for a party that is silent.", "SECONDS", gt=0, le=10**6
    )
    ledger: Path | None = option(
        None, "This party's ledger. Default: beside the key.", "DIR", rare=True
    )
    listen: str | None = option(
        None, "Where to listen, if not at the study's address.", "HOST:PORT", rare=True
    )
