"""The short strings that name a builder, such as `bands:5,10,20,top=90`."""

from __future__ import annotations

import difflib
import re
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

from anonopt.errors import InputError
from anonopt.hierarchy.tree import check_depth

EXAMPLES = {
    "auto": "auto",
    "bands": "bands:5,10,20,bottom=18,top=90",
    "quantiles": "quantiles:20,10,2,top=200000",
    "dates": "dates",
    "prefix": "prefix:3,1",
    "rare": "rare:20",
    "groups": "groups",
}
_PART = re.compile(r"(?:(top|bottom)=)?(-?[0-9]{1,30}(?:\.[0-9]{1,30})?)")


@dataclass(frozen=True)
class Spec:
    kind: str
    #: One for each level, from the leaves up: widths, numbers of groups or lengths.
    sizes: tuple[Decimal, ...] = ()
    #: Values below `bottom` share one label, and so do those from `top` on.
    bottom: Decimal | None = None
    top: Decimal | None = None

    @property
    def tails(self) -> dict[str, str]:
        """The bottom and the top that are given, as a schema holds them."""
        given = {"bottom": self.bottom, "top": self.top}
        return {name: f"{end:f}" for name, end in given.items() if end is not None}


def check_builder(spec: str) -> str:
    """The builder's name as given; InputError if there is no such builder."""
    parse_spec(spec)
    return spec


def parse_spec(text: str) -> Spec:
    kind, *parts = re.split(r"[:,;\s]+", re.sub(r"\s*=\s*", "=", str(text).strip().lower()))
    if kind not in EXAMPLES:
        nearest = difflib.get_close_matches(kind, EXAMPLES, n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Use {', '.join(EXAMPLES)}."
        raise InputError(f"There is no hierarchy builder {text!r}. {hint}")
    sizes, limits = set(), {}
    for part in filter(None, parts):
        found = _PART.fullmatch(part)
        if not found or (found[1] and kind not in ("bands", "quantiles")):
            raise _refusal(text, kind, f"cannot take {part!r}")
        if found[1]:
            limits[found[1]] = Decimal(found[2])
        else:
            sizes.add(Decimal(found[2]))
    spec = Spec(kind, tuple(sorted(sizes, reverse=kind != "bands")), **limits)
    if trouble := _trouble(spec):
        raise _refusal(text, kind, trouble)
    check_depth(len(sizes) + 2, f"The builder {kind}")
    return spec


def _trouble(spec: Spec) -> str | None:
    if len(spec.sizes) > {"auto": 0, "dates": 0, "groups": 0, "rare": 1}.get(spec.kind, 1000):
        return "has too many numbers"
    if any(size <= 0 for size in spec.sizes):
        return "needs numbers above zero"
    if spec.kind != "bands" and any(size != int(size) for size in spec.sizes):
        return "needs whole numbers"
    if spec.bottom is not None and spec.top is not None and spec.bottom >= spec.top:
        return "needs bottom below top"
    steps = pairwise(sorted(map(Fraction, spec.sizes)))
    if spec.kind in ("bands", "quantiles") and any(large % small for small, large in steps):
        return "needs each number to divide the next larger one, so that the levels nest"
    return None


def _refusal(text: str, kind: str, trouble: str) -> InputError:
    return InputError(f"The builder {text!r} {trouble}. Write it like {EXAMPLES[kind]!r}.")
