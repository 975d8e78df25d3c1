"""Flags, made from a command's options.

A flag hands its text to the option's own parser, so it takes whatever a job file takes. One that
was not typed is not passed on: the defaults are the options', and a job file's value then holds.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo
from typer.core import TyperCommand

from anonopt.options.base import Flag, Options

_RARE = "Rarely needed"


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": [], _RARE: []}
        for parameter in self.get_params(ctx):
            usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if record := parameter.get_help_record(ctx):
                sections[getattr(parameter, "rich_help_panel", None) or usual].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def add_command(
    app: typer.Typer,
    name: str,
    command: Callable[..., None],
    options: type[Options],
    only: Collection[str] | None = None,
) -> None:
    """The flags of `options`, or `only` some of them, reach `command` through its `**given`."""
    signature = inspect.signature(command, eval_str=True)
    own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    hidden = {*options.without_flag, "schema_"}  # A table of tables has no flag, but its keys do.
    names = only or [name for name in options.model_fields if name not in hidden]
    fields = {name: options.model_fields[name] for name in names}
    flags = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_flag(name, field)
        )
        for name, field in fields.items()
    ]

    def typed_only(**given: Any) -> None:
        for name, field in fields.items():
            if (value := given.pop(name)) not in (None, []):
                given[name] = ",".join(value) if _is_joined(field) else value
        command(**given)

    vars(typed_only)["__signature__"] = signature.replace(parameters=[*own, *flags])
    typed_only.__annotations__ = {p.name: p.annotation for p in (*own, *flags)}
    app.command(name, cls=GroupedHelp, help=command.__doc__ or options.__doc__)(typed_only)


def _flag(name: str, field: FieldInfo) -> Any:
    looks, spelling, text = _looks(field), f"--{name.replace('_', '-')}", field.description or ""
    panel = _RARE if looks.rare else None
    if field.annotation in (bool, bool | None):
        if field.default is not False:
            spelling += f"/--no-{spelling[2:]}"
        return Annotated[bool | None, typer.Option(spelling, help=text, rich_help_panel=panel)]
    if isinstance(field.default, str | int | float):
        text += f" Default: {field.default}."
    words = "|".join(_words(field.annotation))
    metavar = words if words and looks.metavar == Flag.metavar else looks.metavar
    spellings = [looks.short, spelling] if looks.short else [spelling]
    kind = list[str] if looks.repeated or _is_joined(field) else str
    flag = typer.Option(*spellings, metavar=metavar, help=text, rich_help_panel=panel)
    return Annotated[kind | None, flag]


def _looks(field: FieldInfo) -> Flag:
    return next((own for own in field.metadata if isinstance(own, Flag)), Flag())


def _is_joined(field: FieldInfo) -> bool:
    """A list with commas. Repeating the flag adds to it: a dropped column could go out raw."""
    kinds = [field.annotation, *get_args(field.annotation)]
    kinds += [get_args(kind)[0] for kind in kinds if get_origin(kind) is Annotated]
    is_list = tuple[str, ...] in kinds or get_origin(field.annotation) is dict
    return is_list and not _looks(field).repeated


def _words(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [word for inner in get_args(annotation) for word in _words(inner)]
