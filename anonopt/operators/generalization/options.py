"""The options of a generalization."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, NonNegativeFloat, NonNegativeInt, model_validator

from anonopt.options.base import option
from anonopt.options.groups import DateOptions, SampleOptions, StreamOptions
from anonopt.options.kinds import AnyCase, ByColumn, Name, Names, Share

#: Trees that are built to fit the rows would otherwise show more of who is among them.
BUILT_BLENDING = 0.3
#: The recodings in which a label belongs to a class of rows, so that a value has no one label.
BY_CLASS = ("local", "cells", "clusters")


def _sources(value: Any) -> Any:
    """Hierarchies in forms that job.toml can hold: paths that it anchors, and lines of text."""
    import pandas as pd

    from anonopt.tables.frames import cell_text

    def source(given: Any) -> Any:
        if isinstance(given, pd.DataFrame):
            return [[*map(cell_text, line)] for line in given.itertuples(index=False)]
        return Path(given) if isinstance(given, str) else given

    return {k: source(item) for k, item in value.items()} if isinstance(value, Mapping) else value


class BuilderOptions(DateOptions):
    """What `inspect` takes too, for the job that it drafts."""

    k: int = option(5, "The least size of a class.", "K", short="-k", ge=1)
    builders: Annotated[dict[str, str], ByColumn] = option(
        {}, "Build a hierarchy, as in age=bands:5,10,20.", "COL=SPEC", repeated=True, rare=True
    )


class GeneralizationOptions(StreamOptions, BuilderOptions, SampleOptions):
    without_flag = StreamOptions.without_flag | {"any_borders"}

    target: Name | None = option(None, "The column that a model should still predict.", "y")
    max_suppression: Share = option(0.05, "Rows that may be left out.", "SHARE")
    hierarchies: Annotated[Path | dict[Any, Path | Any] | None, BeforeValidator(_sources)] = option(
        None, "A folder with COLUMN.csv or *_COLUMN.csv.", "DIR"
    )
    recoding: Annotated[Literal["levels", "cuts", "local", "cells", "clusters"], AnyCase] = option(
        "cuts",
        "How values may be grouped. cells hides single cells by a *; clusters publishes means.",
    )
    labels: Annotated[Literal["hierarchy", "free"] | None, AnyCase] = option(
        None, "free allows any [lo, hi] and {a|b}. Under local, those give people away."
    )
    any_borders: bool | None = option(None, "To resume a search that parted values anywhere.")
    objective: str | dict[str, float] | None = option(
        None,
        "accuracy, cosine, loss, meaning, discernibility or classification; or a mix, as in "
        "accuracy:2,cosine:1.",
        "NAME",
    )
    classifier: Any = option(
        "boosting", "logistic (linear), boosting, naive-bayes or neural-net.", "NAME", rare=True
    )
    weights: Annotated[dict[str, NonNegativeFloat], ByColumn] = option(
        {}, "How much each column's detail matters. Default: 1.", "a=2,b=1", rare=True
    )
    min_level: Annotated[dict[str, NonNegativeInt], ByColumn] = option(
        {}, "The least generalization of a column, as a hierarchy level.", "a=1", rare=True
    )
    max_level: Annotated[dict[str, NonNegativeInt], ByColumn] = option(
        {}, "The greatest generalization of a column; at 0 it is never changed.", "a=2", rare=True
    )
    blending: float | None = option(
        None,
        "With local or cells: give up detail to hide who is in; 1 halves that leak. "
        f"Default: {BUILT_BLENDING} for local with no --hierarchies or --labels, else 0.",
        "B",
        rare=True,
        ge=0,
        le=1e3,
    )
    means: Names = option(
        (), "Publish a class's mean in place of these columns' intervals.", "a,b", rare=True
    )
    medians: Names = option(
        (), "Publish a class's median in place of these columns' intervals.", "a,b", rare=True
    )
    microaggregate: Names = option(
        (),
        "Publish these amounts as means of k like rows, grouped apart from the quasi-identifiers.",
        "a,b",
        rare=True,
    )
    keep_zeros: Names = option(
        (), "With clusters or --microaggregate: a zero of these columns stays 0.", "a,b", rare=True
    )
    pseudonyms: Names = option(
        (), "Publish keyed pseudonyms of these identifiers.", "a,b", rare=True
    )
    shift_dates: Names = option(
        (), "Publish these dates with one secret shift for each person.", "a,b", rare=True
    )
    key_file: Path | None = option(
        None, "The pseudonyms' secret key; it stays out of the run folder.", "FILE", rare=True
    )

    @model_validator(mode="before")
    @classmethod
    def _population_replaces_k(cls, given: dict[str, Any]) -> dict[str, Any]:
        """k-map and δ-presence are asked for in place of k, unless it is given too."""
        # Microaggregation's groups grow with k, so they keep its usual size.
        if given.get("microaggregate") or not (given.get("k_map") or given.get("delta_presence")):
            return given
        return {"k": 1} | given

    @model_validator(mode="after")
    def _labels_can_be_counted(self) -> Self:
        if self.population is not None and (
            self.means or self.medians or self.recoding == "clusters"
        ):
            raise ValueError(
                "Nobody in the population can be said to fit an average: leave out means, medians "
                "and the recoding clusters."
            )
        if self.counts_population and self.recoding not in ("levels", "cuts"):
            raise ValueError(
                f"k_map and delta_presence need the recoding 'cuts' or 'levels'. Under "
                f"{self.recoding!r} one person may fit several classes, and an attacker can rule "
                "some of them out."
            )
        return self

    def blending_or_default(self) -> float:
        if self.blending is not None:
            return self.blending
        is_given = self.hierarchies or self.labels or self.means or self.medians or self.any_borders
        return 0.0 if is_given or self.recoding != "local" or self.k == 1 else BUILT_BLENDING
