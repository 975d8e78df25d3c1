"""Labels that can be read without a hierarchy."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal
from operator import ge, gt, le, lt

from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import NUMBER

ROOT = "*"
#: In a column of more values than this, a set is not spelt out wherever it occurs.
MOST_SPELT_OUT = 200
_NUMBER = re.compile(NUMBER)
_END = r"(-?[0-9][-0-9.:Q]*)"
_SPAN = re.compile(rf"\[{_END}, {_END}\]|>={_END}|<={_END}")
_POOLED = re.compile(r"\{(?:[^\\]|\\.)*\|\*\}", re.DOTALL)
_ESCAPES = str.maketrans({"\\": "\\\\", "|": "\\|", "}": "\\}"})


def interval_label(lo_text: str, hi_text: str) -> str:
    """The closed interval `[lo, hi]`. Numbers lose their exponent and plus sign, never a digit."""
    return f"[{_plain(lo_text)}, {_plain(hi_text)}]"


def open_label(end: str, side: int) -> str:
    """`>=end` for a side above 0, and otherwise `<=end`."""
    return f">={end}" if side > 0 else f"<={end}"


def span_label(low: str, high: str, schema: ColumnSchema, sides: Collection[int] = ()) -> str:
    """The interval from `low` to `high` over values with these `sides`.

    It is open where it holds a value such as `90+`, or reaches into a tail of the column.
    """
    is_open_below, is_open_above = -1 in sides, 1 in sides
    if schema.has_tails:
        bottom, top = schema.tails
        is_open_below |= schema.point(low) < bottom
        is_open_above |= schema.point(high) >= top
    if is_open_below:
        return ROOT if is_open_above else open_label(high, -1)
    return open_label(low, 1) if is_open_above else interval_label(low, high)


def ends_of(label: str) -> tuple[str | None, str | None] | None:
    """The ends of what `span_label` gives, with None for an open one; None for any other label."""
    found = _SPAN.fullmatch(label)
    return (found[1] or found[3], found[2] or found[4]) if found else None


def _plain(text: str) -> str:
    return f"{Decimal(text):f}" if _NUMBER.fullmatch(text) else text


def set_label(members: Iterable[str]) -> str:
    """The set `{a|b}`, in the order given. A backslash escapes `|`, `}` and itself."""
    return "{" + "|".join(member.translate(_ESCAPES) for member in members) + "}"


def is_pooled(label: str) -> bool:
    """Whether the label is `*`, or a set such as `{a|b|*}`, with values too rare to name."""
    return label == ROOT or bool(_POOLED.fullmatch(label))


_FIGURE = r"(-?[0-9]+(?:\.[0-9]+)?)"
_RANGE = re.compile(rf"([\[(\]]?) *{_FIGURE} *(?:-|–|to|\.\.|,|;) *{_FIGURE} *([\])\[]?)")
_BOUND = re.compile(rf"([<>]=?|[≤≥]) *{_FIGURE}|{_FIGURE} *\+")
_MASK = re.compile(r"([^*]+)\*+")
_COMPARISONS = {"<": lt, "<=": le, "≤": le, ">": gt, ">=": ge, "≥": ge}


def untrue_labels(chains: Sequence[Sequence[str]]) -> list[tuple[str, str]]:
    """Each value with the first range or mask above it that plainly leaves it out."""
    labels = {label for chain in chains for label in chain[1:]}
    tests = {label: test for label in labels if (test := claim_of(label))}
    untrue = []
    for value, *above in chains if tests else ():
        wrong = (a for a in above if a != value and a in tests and not tests[a](value))
        if (label := next(wrong, None)) is not None:
            untrue.append((value, label))
    return untrue


def claim_of(label: str) -> Callable[[str], bool] | None:
    """The test that a label such as `15-19`, `[15, 20[`, `80+` or `021**` sets its values."""
    if mask := _MASK.fullmatch(label):
        return lambda value: value.startswith(mask[1])
    if (span := _RANGE.fullmatch(label)) and float(span[2]) <= float(span[3]):
        bounds = [
            (gt if span[1] in ("(", "]") else ge, float(span[2])),
            (lt if span[4] in (")", "[") else le, float(span[3])),
        ]
    elif bound := _BOUND.fullmatch(label):
        bounds = [(_COMPARISONS.get(bound[1], ge), float(bound[2] or bound[3]))]
    else:
        return None
    return lambda value: (
        not _NUMBER.fullmatch(value) or all(holds(float(value), end) for holds, end in bounds)
    )
