"""What a report knows of a run, besides its release."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Context:
    """
    original:  the input as text; None where its rows are not in memory
    command:   what to type to repeat the run, if anything can
    request:   the job's purpose, recipient and author, by those words; None where not stated
    crosstabs: the columns of each cross-tabulation that the job names
    """

    search: Mapping[str, Any] = field(default_factory=dict)
    original: pd.DataFrame | None = None
    left_out: Sequence[str] = ()
    source: str | None = None
    command: str | None = None
    job_text: str = ""
    request: Mapping[str, str | None] = field(default_factory=dict)
    crosstabs: Sequence[Sequence[str]] = ()
