"""`anonopt network key`, `draft` and `join`: a study among real parties."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from anonopt.cli.execute import announce
from anonopt.cli.flags import add_command
from anonopt.operators.network.parties.options import DRAFTS, JoinOptions
from anonopt.report.text import printable


def add_commands(network: typer.Typer) -> None:
    drafts = typer.Typer(help="Draft a study for real parties to join.", no_args_is_help=True)
    for task, options in DRAFTS.items():
        add_command(drafts, task, _drafter(task), options)
    network.add_typer(drafts, name="draft")
    network.command()(key)
    add_command(network, "join", join, JoinOptions)


def key(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The party's name.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where its files go.")] = Path(),
) -> None:
    """Make a party's secret key, and the certificate to send to whoever drafts a study."""
    from anonopt.operators.network.parties.identity import fingerprint, make_identity

    mark, file = fingerprint(make_identity(name, out)), out / name
    print(printable(f"Keep {file}.key secret, and send {file}.crt. Its fingerprint is {mark}."))


def _drafter(task: str) -> Callable[..., None]:
    def draft(**given: Any) -> None:
        from anonopt.commands.network import draft_study

        options = DRAFTS[task].parse(given, f"network draft {task}")
        study, file = draft_study(task, options), options.out / "study.json"
        lines = [f"Drafted study {study.fingerprint[:16]}. {study.forecast}"]
        if options.public is not None:
            lines.append(
                "The study holds figures of the --public table, without noise. Nothing checks that "
                "it is of other people: if it has a party's rows, the guarantee does not hold."
            )
        if options.certificates is None:
            lines.append(
                f"Give each party its own key from {options.out}, and delete your copy: whoever "
                "has a party's key can take its place. Better, let each run `anonopt network key`."
            )
        lines.append(
            f"Each party runs: anonopt network join {shlex.quote(str(file))} TABLE --key NAME.key"
        )
        print(*map(printable, lines), sep="\n")

    return draft


def join(
    study: Annotated[Path, typer.Argument(metavar="STUDY", help="The study's file.")],
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="This party's own rows.")],
    quiet: Annotated[
        bool, typer.Option("--quiet", help="With --accept, do not print the terms.")
    ] = False,
    **given: Any,
) -> None:
    from anonopt.operators.network.parties.joining import Join
    from anonopt.operators.network.parties.study_file import StudyFile
    from anonopt.runs.job import Job
    from anonopt.runs.ownership import refuse_if_taken
    from anonopt.runs.pipeline import run

    method = Join(StudyFile.read(study))
    job = Job.parse(method, given | {"study": study, "table": table})
    if not (quiet and job.options.accept):
        print(*map(printable, method.terms(job.options)), sep="\n", flush=True)
    if not job.options.accept:
        print("Nothing was sent. To take part on these terms, add --accept.")
        return
    # The folder is made last, so that the same command can be run again after a crash.
    if out := job.options.out:
        refuse_if_taken(out)
    result = run(job.changed(out=None))
    announce(result, result.save(out), quiet)
