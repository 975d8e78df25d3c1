"""Every name, argument and flag that has been released is still there, in its place."""

import importlib
import inspect
from typing import get_origin

import typer

from anonopt.cli import build_app
from tests.paths import SAMPLES
from tools import keywords

MODULES = ["anonopt", "anonopt.extend", "anonopt.projection", "anonopt.datasets"]
RELEASED = SAMPLES / "public-api.txt"


def python_names():
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}"
            yield from arguments(f"{module.__name__}.{name}", getattr(module, name))


def arguments(name, thing):
    if get_origin(thing) or (inspect.isclass(thing) and issubclass(thing, BaseException)):
        return
    if hasattr(thing, "model_rebuild"):  # Until it is built, a model shows only `**data`.
        thing.model_rebuild()
    for place, parameter in enumerate(inspect.signature(thing).parameters.values()):
        positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        yield f"{name}({parameter.name}{f' at {place}' * positional})"


def flags(name, command):
    for parameter in command.params:
        spellings = (*parameter.opts, *parameter.secondary_opts)
        yield from (f"{name} {flag}" for flag in spellings if flag.startswith("-"))
    for word, inner in getattr(command, "commands", {}).items():
        yield from flags(f"{name} {word}", inner)


def offered():
    return {*python_names(), *flags("anonopt", typer.main.get_command(build_app()))}


def test_nothing_released_has_gone():
    assert set(RELEASED.read_text().splitlines()) - offered() == set()


def test_what_is_new_has_been_recorded():
    assert offered() - set(RELEASED.read_text().splitlines()) == set()


def test_the_typed_keywords_are_those_of_the_options():
    assert keywords.FILE.read_text() == keywords.text(), "Run `make keywords`."
