"""Write anonopt/commands/keywords.py from the options. `make keywords` runs this.

An editor completes a keyword only if it stands in a TypedDict in the source, so those are made from
the options' declarations, and a test fails when they are out of date.
"""

from __future__ import annotations

import inspect
import pkgutil
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from anonopt.options.base import Options

FILE = Path(__file__).parents[1] / "anonopt" / "commands" / "keywords.py"
#: Each TypedDict: its options, the TypedDict that it extends, and what is passed by position.
KEYWORDS = {
    "Reading": ("options.groups:ReadingOptions", None, ""),
    "Run": ("options.groups:RunOptions", "Reading", ""),
    "Anonymize": ("operators.joint.options:AnonymizeOptions", "Run", "qi k"),
    "Front": ("commands.options:FrontOptions", "Anonymize", "qi k"),
    "Project": ("operators.projection.options:ProjectOptions", "Run", "private target"),
    "Synthesize": ("operators.synthetic.options:SynthesizeOptions", "Run", "epsilon delta"),
    "Study": ("operators.network.options:StudyOptions", "Run", "epsilon delta"),
    "Sum": ("operators.network.options:SumOptions", "Study", "epsilon delta column"),
    "Histogram": ("operators.network.options:HistogramOptions", "Sum", "epsilon delta column"),
    "Sgd": ("operators.network.options:SgdOptions", "Study", "epsilon delta target"),
    "Compare": ("commands.comparison.options:CompareOptions", "Run", "qi"),
    "Tune": ("operators.plugins.options:TuneOptions", "Run", ""),
    "Apply": ("options.groups:ApplyOptions", "Reading", "run"),
    "Audit": ("commands.options:AuditOptions", "Reading", "qi"),
    "Attack": ("commands.options:AttackOptions", "Reading", "members others qi"),
    "Inspect": ("commands.options:InspectOptions", "Reading", ""),
}
HEAD = '''"""The Python functions' keywords. `make keywords` writes this from the options."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal, TypedDict
'''


def text() -> str:
    blocks = [HEAD]
    for name, (_, base, positional) in KEYWORDS.items():
        given = {"table", *positional.split(), *(_options(base).model_fields if base else ())}
        lines = [
            f"class {name}Keywords({base + 'Keywords' if base else 'TypedDict'}, total=False):"
        ]
        for key, field in _options(name).model_fields.items():
            if key not in given:
                types = dict.fromkeys(
                    [*_accepted(Annotated[field.annotation, None, *field.metadata]), "None"]
                )
                lines.append(
                    f"    {key.removesuffix('_')}: {'Any' if 'Any' in types else ' | '.join(types)}"
                )
        blocks.append("\n".join(lines) + "\n")
    return "\n\n".join(blocks)


def _options(name: str) -> type[Options]:
    return pkgutil.resolve_name(f"anonopt.{KEYWORDS[name][0]}")


def _accepted(kind: Any) -> list[str]:
    """The types that a caller may pass for an option of this type."""
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        parsers = {getattr(getattr(mark, "func", None), "__name__", "") for mark in inner[1:]}
        return [*_accepted(inner[0]), *(["str"] if "_share" in parsers else [])]
    if origin is Literal:
        return [f"Literal[{', '.join(repr(word) for word in inner)}]".replace("'", '"')]
    if origin is tuple:
        return ["str", "Iterable[Any]"]
    if inspect.isclass(origin) and origin.__name__ in ("dict", "Mapping"):
        return ["str", "Mapping[str, Any]", "Iterable[str]"]
    if inner:
        return [name for own in inner if own is not type(None) for name in _accepted(own)]
    if kind is Path:
        return ["str", "PathLike[str]"]
    return [kind.__name__ if kind in (bool, int, float, str) else "Any"]


if __name__ == "__main__":
    FILE.write_text(text(), encoding="utf-8")
