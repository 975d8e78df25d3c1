"""The options that every search shares. Flags, job files and keywords all end up here."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    model_validator,
)

from anonopt.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from anonopt.engine.operator import Operator
    from anonopt.runs.checkpoint import Checkpoint
    from anonopt.tables.cellwise import Cellwise


def option_name(spelling: str) -> str:
    return spelling.strip().lower().replace("-", "_")


def _names(value: Any) -> Any:
    if isinstance(value, str):
        return tuple(name.strip() for name in value.split(",") if name.strip())
    return tuple(str(name) for name in value) if hasattr(value, "__iter__") else value


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _none_by_name(value: Any) -> Any:
    return None if isinstance(value, str) and _lower(value) in ("", "none") else value


#: Column names: a list, or one string with commas.
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
#: Put beside a `Literal`, it accepts the words in any letter case.
AnyCase = BeforeValidator(_lower)


class Job(BaseModel):
    """A whole task: the table, the requirement and the search. Each command has a subclass."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True
    )
    command: ClassVar[str]
    #: Whether rows hide one another, so that an empty one must not be counted among them.
    groups_rows: ClassVar[bool] = False

    table: Path | None = None
    encoding: str | None = None
    separator: str | None = None
    columns: Names = ()
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None

    keep: Names = ()
    keep_rest: bool = False
    keep_order: bool = False
    format: Annotated[Literal["csv", "xlsx", "parquet"], AnyCase] = "csv"

    search: Annotated[Literal["hybrid", "ga", "pso", "clpso", "random", "exact"], AnyCase] = (
        "hybrid"
    )
    preset: Annotated[Literal["paper"] | None, AnyCase] = None
    time: float | None = Field(None, gt=0)
    evaluations: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0)
    jobs: int | None = Field(None, ge=1, le=1024)
    scheduler: Annotated[Any, BeforeValidator(_none_by_name)] = None

    #: The run folder. With one, a run from Python keeps checkpoints and publishes there.
    out: Path | None = None
    _checkpoint: Checkpoint | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _out_needs_a_search(self) -> Self:
        if self.out is not None and "search" in getattr(self, "unused", ()):
            raise ValueError(f"{self.command} has no option 'out'. Use result.save(out).")
        return self

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self._checkpoint

    def saving_to(self, checkpoint: Checkpoint) -> Self:
        job = self.model_copy()
        job._checkpoint = checkpoint
        return job

    @property
    def draws_dp_noise(self) -> bool:
        """Whether making the release spends a privacy budget, and so must happen only once."""
        return getattr(self, "epsilon", None) is not None

    @property
    def cellwise(self) -> Cellwise | None:
        """How the table is read where no row may change what another means."""
        from anonopt.tables.cellwise import Cellwise

        if not self.draws_dp_noise:
            return None
        return Cellwise(self.decimal, None if self.keep_rest else self.named_columns())

    def named_columns(self) -> tuple[str, ...]:
        """The columns that the job names. The header is the first row that holds them."""
        return self.keep

    def operator(self, frame: pd.DataFrame) -> Operator:
        """Check the job against the table, whose cells are all text, and set the operator up."""
        raise NotImplementedError

    def read(self, path: Path) -> pd.DataFrame:
        from anonopt.tables import read_table

        return read_table(
            path,
            encoding=self.encoding,
            separator=self.separator,
            columns=self.columns,
            sheet=self.sheet,
            decimal=self.decimal,
            wanted=self.named_columns(),
            cellwise=self.cellwise,
        )

    @classmethod
    def parse(cls, options: Mapping[str, Any]) -> Self:
        """Make a job of options spelt as flags or as keywords. None stands for the default."""
        given: dict[str, Any] = {}
        for spelling, value in options.items():
            name = option_name(spelling)
            if name not in cls.model_fields:
                nearest = difflib.get_close_matches(name, cls.model_fields, n=1, cutoff=0.5)
                hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
                raise InputError(f"{cls.command} has no option {spelling!r}.{hint}")
            if name in given:
                raise InputError(f"The option {name!r} is given twice.")
            if value is not None:
                given[name] = value
        try:
            return cls(**given)
        except ValidationError as error:
            raise InputError(_explain(error.errors()[0])) from None


def _explain(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    name = problem["loc"][0]
    if problem["type"] == "missing":
        return f"The option {name} is required."
    rule = problem["msg"].removeprefix("Input ")
    return f"{name} is {problem['input']!r}, but {rule[0].lower()}{rule[1:]}."
