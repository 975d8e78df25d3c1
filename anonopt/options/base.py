"""An option's one declaration, from which its flag, its job key and its keyword all come."""

from __future__ import annotations

import difflib
import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from anonopt.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Flag:
    """How an option looks on the command line.

    metavar:   what stands for its value in `--help`
    short:     a second spelling, such as `-k`
    rare:      it is listed apart, after the options that most users need
    repeated:  each use of the flag is one item of a list, which may itself hold commas
    """

    metavar: str = "VALUE"
    short: str | None = None
    rare: bool = False
    repeated: bool = False


def option(default: Any, help: str, metavar: str = "VALUE", **more: Any) -> Any:
    """Declare a field of an `Options` class. A default of `...` makes it required.

    `more` holds `short`, `rare` and `repeated`, and pydantic's limits, such as `ge=1`.
    """
    looks = {name: more.pop(name) for name in ("short", "rare", "repeated") if name in more}
    # Before pydantic 2.10, its plug-in for mypy takes `**more` for a second default.
    declare: Callable[..., Any] = Field
    field = declare(default, description=help, **more)
    field.metadata.append(Flag(metavar, **looks))
    return field


def option_name(spelling: str) -> str:
    return spelling.strip().lower().replace("-", "_")


class Options(BaseModel):
    """A command's options. A subclass's docstring is the command's line in `--help`."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        defer_build=True,  # `--help` needs the fields of every command, and no validator.
    )
    #: Fields with no flag: the command's arguments, and keys that only stored jobs still hold.
    without_flag: ClassVar[frozenset[str]] = frozenset({"table"})

    @classmethod
    def parse(cls, options: Mapping[str, Any], command: str = "The job") -> Self:
        """Read options that are spelt as flags or as keywords. None stands for the default."""
        given: dict[str, Any] = {}
        for spelling, value in options.items():
            name = option_name(spelling)
            if f"{name}_" in cls.model_fields:  # pydantic keeps the name `schema` for itself.
                name += "_"
            if name not in cls.model_fields:
                nearest = difflib.get_close_matches(name, cls.model_fields, n=1, cutoff=0.5)
                hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
                raise InputError(f"{command} has no option {spelling!r}.{hint}")
            if name in given:
                raise InputError(f"The option {name!r} is given twice.")
            if value is not None:
                given[name] = value
        try:
            return cls(**given)
        except ValidationError as error:
            raise InputError(_explain(error.errors()[0])) from None


def _explain(problem: Mapping[str, Any]) -> str:
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    name = problem["loc"][0]
    if problem["type"] == "missing":
        return f"The option {name} is required."
    rule = problem["msg"].removeprefix("Input ")
    given = problem["input"]
    is_typed_number = isinstance(given, str) and re.fullmatch(r"[-+.\de]+", given)
    return (
        f"{name} is {given if is_typed_number else repr(given)}, but {rule[0].lower()}{rule[1:]}."
    )


def listing_keywords(keywords: type) -> Callable[[Function], Function]:
    """Show the keys of a TypedDict in the signature of a function that takes them as `**`."""

    def listed(function: Function) -> Function:
        signature, kind = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        *own, rest = signature.parameters.values()
        more = (inspect.Parameter(name, kind, default=None) for name in keywords.__annotations__)
        vars(function)["__signature__"] = signature.replace(parameters=[*own, *more, rest])
        return function

    return listed
