"""`anonopt reproduce`."""

from __future__ import annotations

import pkgutil
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from anonopt.cli.options import flag, switch, with_flags
from anonopt.errors import InputError
from anonopt.report.text import printable


class Experiment(StrEnum):
    HYBRID = "hybrid"
    PROJECTION = "projection"
    NETWORK = "network"


FLAGS = {
    "out": flag(Path, "DIR", "Where the tables and plots go. Default: a new folder under runs/."),
    "table": flag(Path, "FILE", "For projection: your own copy of the hospital table."),
    "quick": switch("--quick", "A small version, to see that it works."),
}


def register(app: typer.Typer) -> None:
    @app.command()
    @with_flags(FLAGS)
    def reproduce(
        experiment: Annotated[Experiment, typer.Argument(case_sensitive=False)], **options: Any
    ) -> None:
        """Run a paper's experiment, and show its figures beside ours."""
        if "table" in options and experiment is not Experiment.PROJECTION:
            raise InputError("Only the projection experiment takes a table.")
        out = options.pop("out", None) or Path(
            "runs", f"{datetime.now():%Y%m%d-%H%M%S}-{experiment}"
        )
        try:
            out.mkdir(parents=True, exist_ok=True)
            if any(out.iterdir()):
                raise InputError(f"{out} is already in use. Name a new or empty folder.")
            print(pkgutil.resolve_name(f"anonopt.reproduce.{experiment}:reproduce")(out, **options))
        except OSError as error:
            raise InputError(f"Cannot write to {out}: {error.strerror}.") from None
        print(printable(f"Tables and plots are in {out}."))
