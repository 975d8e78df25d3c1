"""The `anonopt` command. Anything heavy is imported inside a command, so that help is quick."""

from __future__ import annotations

import importlib
import pkgutil
import sys

import typer

from anonopt.cli import commands
from anonopt.errors import AnonoptError
from anonopt.runs.summary import printable


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Find the most useful release of a table that meets a privacy requirement.",
        no_args_is_help=True,
        add_completion=False,
        # A traceback's local variables would hold personal data.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main(arguments: list[str] | None = None) -> None:
    try:
        build_app()(arguments, prog_name="anonopt")
    except AnonoptError as error:
        print("Error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(error.exit_status)
