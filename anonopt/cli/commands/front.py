"""`anonopt front` and `pick`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from anonopt.cli.commands.anonymize import GENERALIZATION, ROLES
from anonopt.cli.commands.apply import KEY, publish
from anonopt.cli.execute import execute
from anonopt.cli.options import OUTPUT, SEARCH, TABLE, Flags, Source, flag, with_flags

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
        execute("front", source, options)

    @app.command()
    @with_flags(PICK, KEY, TABLE, OUTPUT)
    def pick(
        run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of `anonopt front`.")],
        **options: Any,
    ) -> None:
        """Release one point of a front, without searching again."""
        from anonopt.commands.pick import PickJob, picked

        publish(PickJob, picked, options | {"run": run})
