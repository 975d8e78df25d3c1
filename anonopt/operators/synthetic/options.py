"""The options of `anonopt synthesize`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from anonopt.options.base import option
from anonopt.options.groups import DateOptions, StreamOptions
from anonopt.options.kinds import Name, TableSource


class SynthesizeOptions(StreamOptions, DateOptions):
    """Make a table of artificial rows under differential privacy."""

    epsilon: float = option(..., "The privacy budget; 1 is usual, and less is stronger.", "E")
    delta: float = option(..., "Far less than 1 over the number of people, such as 1e-9.", "D")
    target: Name | None = option(None, "A column whose relations matter most.", "y")
    hierarchies: Path | Mapping[str, Any] | None = option(
        None, "A folder of public hierarchies, whose leaves are the columns' values.", "DIR"
    )
    public: TableSource | None = option(
        None, "Rows of other people, which give the columns' values and are tuned on.", "TABLE"
    )
    rows: int | None = option(
        None, "Rows to make. Default: a noisy count of the table's.", "N", ge=1, le=100_000_000
    )
    person: Name | None = option(
        None, "Whose row it is: protect people, not rows. It is not published.", "COL"
    )
    rows_per_person: int | None = option(
        None,
        "The most rows of a person that count. Default: chosen privately.",
        "N",
        rare=True,
        ge=1,
        le=10_000,
    )

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        from anonopt.privacy.gaussian import check_budget

        check_budget(self.epsilon, self.delta)
        if not self.keep and not self.keep_rest:
            raise ValueError("Name the columns to synthesize with --keep a,b, or give --keep-rest.")
        if self.rows_per_person and not self.person:
            raise ValueError(
                "--rows-per-person needs --person, the column that says whose a row is."
            )
        if self.keep_order:
            raise ValueError(
                "Synthetic rows stand for no rows of the table, so they have no order to keep."
            )
        return self
