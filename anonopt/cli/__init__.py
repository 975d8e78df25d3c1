"""The `anonopt` command. Anything heavy is imported inside a command, so that help is quick."""

from __future__ import annotations

import atexit
import gc
import os
import signal
import sys
import warnings
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from anonopt.cli import commands
from anonopt.cli.flags import add_command
from anonopt.cli.reproduce import reproduce
from anonopt.cli.streams import forgiving_streams
from anonopt.commands import registry
from anonopt.errors import AnonoptError, AnonoptWarning
from anonopt.options.groups import RunOptions
from anonopt.report.text import printable

_DEBUG = "ANONOPT_TRACEBACK"


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        help="Find the most useful release of a table that meets a privacy requirement.",
        no_args_is_help=True,
        add_completion=False,
        # A traceback's local variables would hold personal data.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_common)
    commands.add_built_in(app)
    app.command()(reproduce)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print("anonopt", version("anonopt"))
        raise typer.Exit


def _common(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Typer takes a group's own flags from its callback."""


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        _unwind_when_killed()
        _tune_memory()
    if arguments is None and not os.environ.get(_DEBUG):
        # After a full disk, a library's half-written file fails once more as it is collected.
        sys.unraisablehook = lambda _: None
    with forgiving_streams(), warnings.catch_warnings():
        warnings.simplefilter("default", AnonoptWarning)
        warnings.showwarning = _show_warning
        build_app()(arguments, prog_name="anonopt")


def _tune_memory() -> None:
    """Settings for the whole process, which a command may make and a library may not."""
    # Arrow's own allocator keeps what it has freed, where numpy and DuckDB cannot use it.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # The libraries' million objects live until the end: looking through them is time lost.
    gc.set_threshold(10_000)
    atexit.register(gc.freeze)


class _Killed(KeyboardInterrupt):
    """Its argument is the signal's number."""


def _unwind_when_killed() -> None:
    """By default these signals end the process at once, and leave private temporary files."""

    def unwind(number: int, _: object) -> None:
        raise _Killed(number)

    for number in (getattr(signal, name, signal.SIGTERM) for name in ("SIGTERM", "SIGHUP")):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, unwind)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print("Warning:", printable(str(message)), file=sys.stderr)


class _Commands(TyperGroup):
    """Ends each failure with a sentence and an exit status, before typer can drop its notes."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(dict.fromkeys([*self.commands, *registry.plug_ins()]))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """A plug-in is loaded only when it is asked for, so that a broken one stops no other."""
        if cmd_name in self.commands or cmd_name not in registry.plug_ins():
            return self.commands.get(cmd_name)
        app, run = (
            typer.Typer(add_completion=False, rich_markup_mode=None),
            commands.runner(cmd_name),
        )
        try:
            add_command(app, cmd_name, run, registry.options_of(cmd_name))
        except AnonoptError as error:  # Running it raises this again.
            run.__doc__ = printable(str(error))
            add_command(app, cmd_name, run, RunOptions)
        return typer.main.get_command(app)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (Exception, KeyboardInterrupt) as error:
            if type(error).__module__.startswith(("typer", "click")) or os.environ.get(_DEBUG):
                raise
            message, status = _explained(error)
            lines = [*message.split("\n"), *getattr(error, "__notes__", ())]
            print("\n".join(map(printable, lines)), file=sys.stderr)
            sys.exit(status)


def _explained(error: BaseException) -> tuple[str, int]:
    if isinstance(error, AnonoptError):
        return f"Error: {error}", error.exit_status
    if isinstance(error, _Killed):
        return "Killed.", 128 + error.args[0]
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted.", 130
    if isinstance(error, MemoryError):
        return "Error: Out of memory. Free some, lower --jobs, or use a larger machine.", 2
    if isinstance(error, OSError) and error.strerror:
        return f"Error: {error.strerror}{f': {error.filename}' * bool(error.filename)}.", 2
    hint = f"To see where it came from, run again with {_DEBUG}=1."
    return f"Error: Unexpected {type(error).__name__}: {error}\n{hint}", 3
