"""The options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, NonNegativeFloat, field_validator, model_validator

from anonopt.options.base import Options, option, option_name
from anonopt.options.columns import SchemaOptions
from anonopt.options.kinds import AnyCase, ByColumn, Name, Names, Share, TableSource

_CHANCES = ("individual_risk", "household_risk")
_RISKS = (
    *_CHANCES,
    "expected_reidentifications",
    "household_reidentifications",
    "population_uniques",
    "expected_matches",
)


def _none_by_name(value: Any) -> Any:
    return None if isinstance(value, str) and value.strip().lower() in ("", "none") else value


class ReadingOptions(SchemaOptions):
    table: Path | None = option(None, "The run's table, if it has moved.", "FILE")
    encoding: str | None = option(
        None, "The file's text encoding, if the guess is wrong.", "E", rare=True
    )
    separator: str | None = option(
        None, "What separates its cells, if the guess is wrong.", "S", rare=True
    )
    columns: Names = option((), "Column names, for a file with no header.", "a,b,c", rare=True)
    sheet: str | None = option(None, "The sheet of a workbook.", "NAME", rare=True)
    decimal: Literal[".", ","] | None = option(
        None, "The decimal mark, where 1,234 could be read either way.", rare=True
    )

    def declarations(self) -> dict[str, Any]:
        """The keywords of `Declarations`."""
        date_format = self.date_format if isinstance(self, DateOptions) else None
        return {"columns": self.schema_, "date_format": date_format, "decimal": self.decimal}

    def layout(self) -> dict[str, Any]:
        """The keywords with which the table is read."""
        return self.model_dump(include={"encoding", "separator", "columns", "sheet", "decimal"})


class DateOptions(Options):
    date_format: str | None = option(
        None, "How dates are written, such as %d.%m.%Y.", "FORMAT", rare=True
    )


class OutputOptions(ReadingOptions):
    """The options of a command that writes a run folder."""

    format: Annotated[Literal["csv", "xlsx", "parquet"], AnyCase] = option(
        "csv", "The published table's format."
    )
    typed: bool = option(False, "In Parquet and Excel, write real types and nulls.")
    keep_order: bool = option(False, "Also write in-order.csv, not for publishing.", rare=True)
    out: Path | None = option(None, "The run folder. Default: a new one under runs/.", "DIR")
    purpose: str | None = option(
        None, "For the report: what the release is for.", "TEXT", rare=True
    )
    recipient: str | None = option(None, "For the report: who is to get it.", "TEXT", rare=True)
    author: str | None = option(None, "For the report: who made it.", "TEXT", rare=True)


class SearchOptions(Options):
    search: Annotated[Literal["hybrid", "ga", "pso", "clpso", "random", "exact"], AnyCase] = option(
        "hybrid", "How plans are searched.", rare=True
    )
    preset: Annotated[Literal["paper"] | None, AnyCase] = option(
        None, "The settings of the hybrid GA-PSO paper.", rare=True
    )
    time: float | None = option(
        None, "Time for the search. Default: until it has converged.", "SECONDS", gt=0
    )
    evaluations: int | None = option(
        None, "Plans to score. With --seed, this makes a run repeatable.", "N", rare=True, ge=1
    )
    seed: int = option(0, "The search's seed; never that of privacy noise.", "N", rare=True, ge=0)
    jobs: int | None = option(
        None, "Threads. Default: one per core, up to 8.", "N", rare=True, ge=1, le=1024
    )
    scheduler: Annotated[Any, BeforeValidator(_none_by_name)] = option(
        None, "Score plans on this Dask scheduler, or on 'local'.", "ADDRESS", rare=True
    )


class RehearsalOptions(Options):
    attack: bool = option(False, "Rehearse attacks, and report what the release gives away.")


class RunOptions(RehearsalOptions, SearchOptions, OutputOptions):
    """The options of every method."""

    keep: Names = option((), "Other columns to use; a column with no role is left out.", "c,d")
    keep_rest: bool = option(False, "Keep every column that has no role.")
    max_membership: Share | None = option(
        None, "A limit on how well attackers tell who is in; 0.5 is chance.", "AUC", gt=0.5
    )
    chosen_on_private: bool | None = option(
        None, "These settings were chosen by looking at the table; under ε, say so.", rare=True
    )


def _crosstabs(value: Any) -> Any:
    """One, as `a,b`, or a list of them."""
    return [value] if isinstance(value, str) else value


class CrosstabOptions(Options):
    crosstab: Annotated[tuple[Names, ...], BeforeValidator(_crosstabs)] = option(
        (), "For the report: count by these, before and after.", "a,b", repeated=True, rare=True
    )

    @model_validator(mode="after")
    def _has_two_ways(self) -> Self:
        for names in self.crosstab:
            if len(names) not in (1, 2):
                raise ValueError(
                    f"A crosstab has one column or two, as in region,sex, and not {len(names)}. "
                    "Repeat the option for more tables."
                )
        return self


class StreamOptions(RunOptions, CrosstabOptions):
    """The options of a method that can work on merged rows."""

    stream: bool | None = option(
        None, "Keep the rows on disk. Default: if there are many.", rare=True
    )


class ClassOptions(Options):
    """Which columns form classes, and what each class must meet."""

    qi: Names = option(..., "Quasi-identifiers: what an outsider may know of a person.", "a,b,c")
    sensitive: Names = option((), "Columns whose values the privacy models protect.", "s,t")
    person: Name | None = option(None, "Count distinct values of this column, not rows.", "COL")
    l_diversity: Any = option(
        None, "distinct:3, entropy:4 or recursive:3,4.", "SPEC", repeated=True
    )
    t_closeness: Any = option(None, "0.2, ordered:0.2 or hierarchical:0.2.", "SPEC", repeated=True)
    beta_likeness: Any = option(None, "2 or enhanced:2.", "SPEC", repeated=True, rare=True)
    delta_disclosure: Any = option(
        None, "A limit on |ln(class share / table share)|.", "DELTA", repeated=True, rare=True
    )
    alpha: Any = option(
        None, "The greatest share of one value in a class.", "A", repeated=True, rare=True
    )
    max_average_risk: Share | None = option(
        None, "A limit on the average re-identification risk.", "RISK", rare=True, gt=0
    )

    def models(self) -> dict[str, Any]:
        """The settings of the models of sensitive values."""
        names = ("l_diversity", "t_closeness", "beta_likeness", "delta_disclosure", "alpha")
        return {name: getattr(self, name) for name in names}


class SampleOptions(ClassOptions):
    """How the rows stand for a population, where the table is a survey."""

    sample_weight: Name | None = option(
        None, "How many people each row of a survey stands for.", "COL", rare=True
    )
    household: Name | None = option(None, "The id of each row's household.", "COL", rare=True)
    population_size: int | None = option(
        None, "How many people the table is a sample of.", "N", rare=True, ge=1, le=10**12
    )
    population: TableSource | None = option(
        None, "Everyone whom the table was drawn from, with exact values.", "TABLE", rare=True
    )
    k_map: int | None = option(
        None, "Require that each class fits this many of the population.", "K", rare=True, ge=1
    )
    delta_presence: tuple[Share, Share] | None = option(
        None, "Limits on a person's chance of being in the table.", "LO,HI", rare=True
    )
    max_risk: Annotated[dict[str, NonNegativeFloat], ByColumn] = option(
        {}, f"Limits on a sample's risk: {', '.join(_RISKS)}.", "NAME=LIMIT", rare=True
    )

    @field_validator("max_risk", mode="before")
    @classmethod
    def _has_names(cls, given: Any) -> Any:
        if isinstance(given, int | float | str) and "=" not in str(given):
            raise ValueError(
                f"max_risk is {given!r}, but needs a name, as in individual_risk=0.05."
            )
        return given

    @field_validator("max_risk")
    @classmethod
    def _as_limits(cls, given: dict[str, float]) -> dict[str, float]:
        limits = {option_name(name): limit for name, limit in given.items()}
        for name, limit in limits.items():
            if name not in _RISKS:
                raise ValueError(f"max_risk has no {name!r}. It takes {', '.join(_RISKS)}.")
            if name in _CHANCES and not 0 < limit <= 1:
                raise ValueError(f"{name} is a chance, so its limit is above 0 and at most 1.")
        return limits

    @model_validator(mode="after")
    def _can_estimate_risk(self) -> Self:
        if self.max_risk and (self.person or self.population is not None):
            raise ValueError(
                "max_risk takes each row for one person of a population that is not at hand. Leave "
                "out person and population; with a population's table, use k_map."
            )
        for name in self.max_risk:
            if name.startswith("household") and not self.household:
                raise ValueError(f"A limit on {name} needs household.")
            if not name.startswith("household") and not (
                self.sample_weight or self.population_size
            ):
                raise ValueError(f"A limit on {name} needs sample_weight or population_size.")
        return self

    @field_validator("delta_presence", mode="before")
    @classmethod
    def _as_pair(cls, given: Any) -> Any:
        ends = given.split(",") if isinstance(given, str) else given
        if not isinstance(ends, list | tuple) or len(ends) != 2:
            raise ValueError(f"delta_presence is {given!r}, but needs two shares, as in 0,0.2.")
        return ends

    @model_validator(mode="after")
    def _has_one_population(self) -> Self:
        if self.population is None and self.counts_population:
            raise ValueError("k_map and delta_presence need the table of the population.")
        if self.population is not None and (self.person or self.population_size):
            raise ValueError(
                "With population, each row is one person, and the population is counted. Leave "
                "out person and population_size."
            )
        if self.delta_presence and self.delta_presence[0] > self.delta_presence[1]:
            raise ValueError("delta_presence takes the lower limit first, as in 0,0.2.")
        return self

    @model_validator(mode="after")
    def _has_one_row_each(self) -> Self:
        if self.person and self.population_size:
            raise ValueError(
                "population_size is for estimates of risk, which need one row for each person, so "
                "it does not go with person."
            )
        return self

    @property
    def counts_population(self) -> bool:
        return bool(self.k_map or self.delta_presence)

    @property
    def is_sample(self) -> bool:
        return (self.sample_weight, self.household, self.population_size) != (None, None, None)


class FollowUpOptions(OutputOptions, CrosstabOptions):
    """The options of a command that builds on an earlier run, and searches nothing."""

    run: Path | None = option(None, "The earlier run's folder.")
    key_file: Path | None = option(None, "The pseudonyms' key. Default: the run's own.", "FILE")

    def words(self, *arguments: str) -> list[str] | None:
        """The command's words: these paths, and then each other option not at its default."""
        paths = [getattr(self, name) for name in arguments]
        if None in paths or (flags := self.schema_flags()) is None:
            return None
        words = [str(path.absolute()) for path in paths]
        given = self.model_dump(exclude_defaults=True, exclude={*arguments, "schema_", "crosstab"})
        for name, value in given.items():
            value = value.absolute() if isinstance(value, Path) else value
            words.append(f"--{name.replace('_', '-')}")
            if value is not True:
                words.append(",".join(value) if isinstance(value, tuple) else str(value))
        for names in self.crosstab:
            words += ["--crosstab", ",".join(names)]
        return words + flags


class ApplyOptions(RehearsalOptions, FollowUpOptions, DateOptions):
    """Publish new rows under a saved plan, with its requirement checked again."""

    without_flag = frozenset({"run", "table"})
    max_suppression: Share | None = option(
        None, "Rows that may be left out. Default: as in the plan.", "SHARE"
    )
