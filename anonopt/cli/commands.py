"""The commands: one for each method of the registry, and those that search nothing."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from anonopt.cli import parties
from anonopt.cli.execute import (
    announce,
    compiling_attended,
    execute,
    job_from,
    progress_bar,
    show_warnings,
)
from anonopt.cli.flags import add_command
from anonopt.commands import registry
from anonopt.commands.options import AttackOptions, AuditOptions, InspectOptions, PickOptions
from anonopt.errors import RequirementError
from anonopt.options.groups import ApplyOptions, RunOptions
from anonopt.report.text import printable
from anonopt.storage.bundled import bundled

_GROUPS = {"network": "Private sums, histograms and models with no trusted curator."}
Source = Annotated[
    Path, typer.Argument(metavar="TABLE|JOB.toml", help="A table, or a job file that names one.")
]
Table = Annotated[Path, typer.Argument(metavar="TABLE", help="A table, whoever made it.")]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="The folder of an earlier run.")]
Quiet = Annotated[bool, typer.Option("--quiet", help="Print nothing but warnings and errors.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def add_built_in(app: typer.Typer) -> None:
    groups = {"": app}
    for word, text in _GROUPS.items():
        groups[word] = typer.Typer(help=text, no_args_is_help=True)
        app.add_typer(groups[word], name=word)
    for command in registry.BUILT_IN:
        group, _, word = command.rpartition(" ")
        add_command(groups[group], word, runner(command), registry.options_of(command))
    parties.add_commands(groups["network"])
    add_command(app, "demo", demo, RunOptions, ("out", "keep_order", "time", "seed"))
    add_command(app, "apply", apply, ApplyOptions)
    add_command(app, "pick", pick, PickOptions)
    add_command(app, "audit", audit, AuditOptions)
    add_command(app, "attack", attack, AttackOptions)
    add_command(app, "inspect", inspect, InspectOptions)
    add_command(app, "resume", resume, RunOptions, ("table", "jobs", "scheduler"))


def runner(command: str) -> Callable[..., None]:
    def run(source: Source, quiet: Quiet = False, **given: Any) -> None:
        execute(job_from(command, source, given), quiet)

    return run


def demo(quiet: Quiet = False, **given: Any) -> None:
    """Publish a 5-anonymous version of the bundled Adult census table."""
    execute(job_from("anonymize", bundled("datasets/adult.toml"), given), quiet)


def apply(run: Run, table: Table, quiet: Quiet = False, **given: Any) -> None:
    from anonopt.commands.apply import Apply, read_plan
    from anonopt.runs.job import Job

    execute(Job.parse(Apply(read_plan(run)), given | {"run": run, "table": table}), quiet)


def pick(run: Run, quiet: Quiet = False, **given: Any) -> None:
    from anonopt.commands.pick import pick_job

    execute(pick_job(run, given), quiet)


def resume(run: Run, quiet: Quiet = False, **given: Any) -> None:
    """Go on with a run that was killed, or that a fault ended. Its options stay as they were."""
    from anonopt.commands.resume import resumed

    table = given.pop("table", None)
    with compiling_attended(quiet, given.get("jobs")):
        found = resumed(run, table, given, partial(progress_bar, quiet=quiet))
    if found:
        announce(found, run, quiet)
    elif not quiet:
        print(printable(f"{run} had already finished; there is nothing to resume."))


def audit(table: Table, as_json: Json = False, **given: Any) -> None:
    from anonopt.commands.audit import examine

    result = examine(table, given)
    print(json.dumps(result.to_json(), indent=2, allow_nan=False) if as_json else result)
    show_warnings(result.warnings)
    if result.passed is False:
        raise typer.Exit(RequirementError.exit_status)


def attack(
    release: Annotated[
        Path, typer.Argument(metavar="RELEASE", help="A table, whoever made it, or a run folder.")
    ],
    as_json: Json = False,
    **given: Any,
) -> None:
    from anonopt.commands.attack import examine

    found = examine(release, given)
    print(json.dumps(found.to_json(), indent=2, allow_nan=False) if as_json else found)
    show_warnings(found.warnings)


def inspect(
    table: Table,
    write: Annotated[
        Path | None,
        typer.Option(metavar="JOB.toml", help="Save a commented job file that runs as it stands."),
    ] = None,
    export_hierarchies: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Save built hierarchies, to edit or to use in ARX."),
    ] = None,
    as_json: Json = False,
    **given: Any,
) -> None:
    from anonopt.commands.inspect import examine

    found, step = examine(table, given), "To save these guesses as a job, add --write job.toml."
    print(json.dumps(found.to_json(), indent=2) if as_json else found)
    show_warnings(found.warnings)
    if write:
        found.write(write, hierarchies=export_hierarchies)
        step = (
            f"Check the guesses in {write}, then run: anonopt anonymize {shlex.quote(str(write))}"
        )
    elif export_hierarchies:
        found.export_hierarchies(export_hierarchies)
    if not as_json:
        print("\n" + printable(step))
