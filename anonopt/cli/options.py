"""Flags that several commands share.

A flag defaults to None, which means "not given": the real defaults live in the job classes, and a
flag overrides a job file only when it was typed.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

Flags = Mapping[str, Any]
_JOINED = "joined with commas"
Source = Annotated[
    Path, typer.Argument(metavar="TABLE|JOB.toml", help="A table, or a job file that names one.")
]


def flag(kind: Any, metavar: str, text: str, *spellings: str) -> Any:
    """An optional flag that takes a value."""
    return Annotated[kind | None, typer.Option(*spellings, metavar=metavar, help=text)]


def listing(metavar: str, text: str) -> Any:
    """A list with commas. Repeating the flag adds to it: a dropped column could go out raw."""
    return Annotated[flag(list[str], metavar, text), _JOINED]


def switch(spelling: str, text: str) -> Any:
    return Annotated[bool | None, typer.Option(spelling, help=text)]


TABLE: Flags = {
    "encoding": flag(str, "E", "The file's text encoding, if the guess is wrong."),
    "separator": flag(str, "S", "What separates its cells, if the guess is wrong."),
    "columns": listing("a,b,c", "Column names, for a file with no header."),
    "sheet": flag(str, "NAME", "The sheet of a workbook."),
    "decimal": flag(str, ".|,", "The decimal mark, where 1,234 could be read either way."),
}
OUTPUT: Flags = {
    "format": flag(str, "csv|xlsx|parquet", "The published table's format. Default: csv."),
    "keep_order": switch("--keep-order", "Also write in-order.csv, which is not for publishing."),
    "out": flag(Path, "DIR", "The run folder. Default: a new one under runs/."),
    "quiet": switch("--quiet", "Print nothing but warnings and errors."),
}
SEARCH: Flags = {
    "keep": listing("c,d", "Other columns to use; a column with no role is left out."),
    "keep_rest": switch("--keep-rest", "Keep every column that has no role."),
    "search": flag(str, "NAME", "hybrid (default), ga, pso, clpso, random or exact."),
    "preset": flag(str, "paper", "The settings of the hybrid GA-PSO paper."),
    "time": flag(float, "SECONDS", "Time for the search. Default: until it has converged."),
    "evaluations": flag(int, "N", "Plans to score. With --seed, this makes a run repeatable."),
    "seed": flag(int, "N", "The search's seed; never that of privacy noise. Default: 0."),
    "jobs": flag(int, "N", "Threads. Default: one per core, up to 8."),
    "scheduler": flag(str, "ADDRESS", "Score plans on this Dask scheduler, or on 'local'."),
    **OUTPUT,
}


def with_flags(*groups: Flags) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags. Those that were typed reach it through its `**options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command, eval_str=True)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        added = {name: kind for group in groups for name, kind in group.items()}
        keywords = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in added.items()
        ]

        def typed_only(**given: Any) -> None:
            for name, kind in added.items():
                if given[name] and _JOINED in kind.__metadata__:
                    given[name] = ",".join(given[name])
            command(**{k: v for k, v in given.items() if k not in added or v not in (None, [])})

        vars(typed_only)["__signature__"] = signature.replace(parameters=[*own, *keywords])
        typed_only.__annotations__ = {p.name: p.annotation for p in (*own, *keywords)}
        typed_only.__name__, typed_only.__doc__ = command.__name__, command.__doc__
        return typed_only

    return decorate
