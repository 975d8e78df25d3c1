"""What a file's format, or a DataFrame's types, say of a column."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Declared:
    """Values are spelt as the cells are.

    kind:     one of the schema's kinds, or None where the format does not tell
    order:    the values from first to last, if they have an order of their own
    missing:  the values that mark a gap
    codes:    the number behind each value label
    """

    kind: str | None = None
    label: str | None = None
    order: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    codes: Mapping[str, float] = field(default_factory=dict)
