"""Labels that can be read without a hierarchy."""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal

from anonopt.tables.values import NUMBER

ROOT = "*"
_NUMBER = re.compile(NUMBER)
_ESCAPES = str.maketrans({"\\": "\\\\", "|": "\\|", "}": "\\}"})


def interval_label(lo_text: str, hi_text: str) -> str:
    """The closed interval `[lo, hi]`. Numbers lose their exponent and plus sign, never a digit."""
    return f"[{_plain(lo_text)}, {_plain(hi_text)}]"


def _plain(text: str) -> str:
    return f"{Decimal(text):f}" if _NUMBER.fullmatch(text) else text


def set_label(members: Iterable[str]) -> str:
    """The set `{a|b}`, in the order given. A backslash escapes `|`, `}` and itself."""
    return "{" + "|".join(member.translate(_ESCAPES) for member in members) + "}"
