"""`anonopt resume`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from anonopt.cli.execute import announce, progress_bar
from anonopt.cli.options import SEARCH, Flags, flag, with_flags
from anonopt.report.text import printable

RESUME: Flags = {
    "table": flag(Path, "FILE", "The run's table, if it has moved.", "--table"),
    "jobs": flag(int, "N", "Threads. Default: as before."),
    "scheduler": flag(str, "ADDRESS", "A Dask scheduler, 'local' or 'none'. Default: as before."),
    "quiet": SEARCH["quiet"],
}


def register(app: typer.Typer) -> None:
    @app.command()
    @with_flags(RESUME)
    def resume(
        run: Annotated[Path, typer.Argument(metavar="RUN", help="The unfinished run's folder.")],
        **options: Any,
    ) -> None:
        """Go on with a run that was killed, or that a fault ended."""
        from anonopt.commands.resume import resumed

        table, quiet = options.pop("table", None), bool(options.pop("quiet", False))
        found = resumed(run, table, options, partial(progress_bar, quiet=quiet))
        if found is not None:
            announce(found, run, quiet)
        elif not quiet:
            print(printable(f"{run} had already finished; there is nothing to resume."))
