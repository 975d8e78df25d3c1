"""`anonopt inspect`."""

from __future__ import annotations

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from anonopt.cli.commands.anonymize import GENERALIZATION, K
from anonopt.cli.options import TABLE, Flags, flag, switch, with_flags
from anonopt.errors import InputError
from anonopt.report.text import printable

INSPECT: Flags = {
    "write": flag(Path, "JOB.toml", "Save a commented job file that runs as it stands."),
    "export_hierarchies": flag(Path, "DIR", "Save built hierarchies, to edit or to use in ARX."),
    **K,
    **{name: GENERALIZATION[name] for name in ("builders", "date_format")},
    "as_json": switch("--json", "Print one JSON object."),
}


def register(app: typer.Typer) -> None:
    @app.command()
    @with_flags(INSPECT, TABLE)
    def inspect(
        table: Annotated[Path, typer.Argument(metavar="TABLE", help="The table to look at.")],
        **options: Any,
    ) -> None:
        """Describe a table's columns, likely identifiers and risk, and draft a job for it."""
        from anonopt.commands.inspect import examine

        job, folder = options.pop("write", None), options.pop("export_hierarchies", None)
        as_json = options.pop("as_json", False)
        found = examine(table, options | {"builders": _builders(options.get("builders", []))})
        print(json.dumps(found.to_json(), indent=2) if as_json else found)
        for warning in found.warnings:
            print("Warning:", printable(warning), file=sys.stderr)
        if job:
            found.write(job, hierarchies=folder)
        elif folder:
            found.export_hierarchies(folder)
        if not as_json:
            print("\n" + printable(_next_step(job)))


def _builders(typed: list[str]) -> dict[str, str]:
    if wrong := [text for text in typed if "=" not in text]:
        raise InputError(f"Write --builders like age=bands:5,10,20, not {wrong[0]!r}.")
    return dict(text.split("=", 1) for text in typed)


def _next_step(job: Path | None) -> str:
    if job is None:
        return "To save these guesses as a job, add --write job.toml."
    return f"Check the guesses in {job}, then run: anonopt anonymize {shlex.quote(str(job))}"
