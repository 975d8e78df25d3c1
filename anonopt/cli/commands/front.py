"""`anonopt front` and `pick`."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from anonopt.cli.commands.anonymize import GENERALIZATION, ROLES
from anonopt.cli.commands.apply import KEY, publish
from anonopt.cli.execute import announce, job_from, progress_bar
from anonopt.cli.options import OUTPUT, SEARCH, TABLE, Flags, Source, flag, with_flags
from anonopt.runs.summary import printable

FRONT: Flags = {
    "k": flag(str, "LO..HI", "The range of k. Default: 2..100.", "-k", "--k"),
    "min_accuracy": flag(str, "A", "Release the greatest k whose validation accuracy is this."),
}
PICK: Flags = {
    "k": flag(int, "K", "The least k; the best point that has it is released.", "-k", "--k"),
    "table": flag(Path, "FILE", "The front's table, if it has moved.", "--table"),
}


def register(app: typer.Typer) -> None:
    @app.command()
    @with_flags(ROLES, FRONT, GENERALIZATION, TABLE, SEARCH)
    def front(source: Source, **options: Any) -> None:
        """Find the most useful release for each k in a range, in one search."""
        from anonopt.runs.folder import RunFolder
        from anonopt.runs.front import FrontJob, solve_front
        from anonopt.runs.run import load

        job, frame = load(job_from("front", source, options))
        assert isinstance(job, FrontJob)
        operator, quiet = job.operator(frame), bool(options.get("quiet"))
        with RunFolder.create(options.get("out"), job) as folder:
            with progress_bar(operator.objective_name, quiet) as watch:
                found = solve_front(job, operator, watch)
            found._write(folder)
        if found.result is not None:
            announce(found.result, folder.path, quiet)
            return
        if not quiet:
            print(repr(found))
            command = f"anonopt pick {shlex.quote(str(folder.path))} -k K --out DIR"
            print(printable(f"Nothing is released yet. To release one point: {command}"))
        for warning in found.warnings:
            print("Warning:", printable(warning), file=sys.stderr)

    @app.command()
    @with_flags(PICK, KEY, TABLE, OUTPUT)
    def pick(
        run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of `anonopt front`.")],
        **options: Any,
    ) -> None:
        """Release one point of a front, without searching again."""
        from anonopt.runs.pick import PickJob, picked

        publish(PickJob, picked, options | {"run": run})
