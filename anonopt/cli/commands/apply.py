"""`anonopt apply`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from anonopt.cli.commands.anonymize import GENERALIZATION
from anonopt.cli.execute import announce
from anonopt.cli.options import OUTPUT, TABLE, Flags, flag, with_flags

if TYPE_CHECKING:
    from anonopt.commands.follow_up import FollowUpJob
    from anonopt.runs.result import Result

FollowUp = TypeVar("FollowUp", bound="FollowUpJob")

KEY: Flags = {"key_file": flag(Path, "FILE", "The pseudonyms' key. Default: the run's own.")}
APPLY: Flags = {
    "max_suppression": flag(float, "SHARE", "Rows that may be left out. Default: as in the plan."),
    "date_format": GENERALIZATION["date_format"],
}


def register(app: typer.Typer) -> None:
    @app.command()
    @with_flags(APPLY, KEY, TABLE, OUTPUT)
    def apply(
        run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder, or its plan.json.")],
        table: Annotated[Path, typer.Argument(metavar="TABLE", help="The new rows.")],
        **options: Any,
    ) -> None:
        """Publish new rows under a saved plan, with its requirement checked again."""
        from anonopt.commands.apply import ApplyJob, applied

        publish(ApplyJob, lambda job: applied(job, table), options | {"run": run, "table": table})


def publish(
    kind: type[FollowUp], release: Callable[[FollowUp], Result], options: dict[str, Any]
) -> None:
    """Run a job that follows an earlier run, into a folder of its own."""
    from anonopt.operators.generalization.pseudonyms import refuse_key_inside

    out, quiet = options.pop("out", None), bool(options.pop("quiet", False))
    job = kind.parse(options)
    if out is not None:  # Before a new key is made there.
        refuse_key_inside(job.key_file, out)
    result = release(job)
    announce(result, result.save(out), quiet)
