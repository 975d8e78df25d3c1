"""`anonopt reproduce`."""

from __future__ import annotations

import pkgutil
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from anonopt.errors import InputError
from anonopt.report.text import printable


class Experiment(StrEnum):
    HYBRID = "hybrid"
    PROJECTION = "projection"
    NETWORK = "network"


def reproduce(
    experiment: Annotated[Experiment, typer.Argument(case_sensitive=False)],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where tables and plots go. Default: under runs/."),
    ] = None,
    table: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="For projection: your copy of the hospital table."),
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="A small version, to see that it works.")
    ] = False,
) -> None:
    """Run a paper's experiment, and show its figures beside ours."""
    if table and experiment is not Experiment.PROJECTION:
        raise InputError("Only the projection experiment takes a table.")
    out = out or Path("runs", f"{datetime.now():%Y%m%d-%H%M%S}-{experiment}")
    run = pkgutil.resolve_name(f"anonopt.reproduce.{experiment}:reproduce")
    try:
        out.mkdir(parents=True, exist_ok=True)
        if any(out.iterdir()):
            raise InputError(f"{out} is already in use. Name a new or empty folder.")
        print(run(out, quick=quick, **({"table": table} if table else {})))
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}.") from None
    print(printable(f"Tables and plots are in {out}."))
