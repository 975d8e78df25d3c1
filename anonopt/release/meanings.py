"""What a published label means, from what is public: its text, and a supplied hierarchy."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from anonopt.hierarchy import Hierarchy
from anonopt.hierarchy.labels import ROOT
from anonopt.privacy.cells import set_members
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import NUMBER, is_missing

#: Any of `values`, `minimum`, `maximum`, their exclusive forms, `prefix` and `unnamed`.
Meaning = dict[str, Any]

_END = rf"{NUMBER}|[0-9]{{4}}-[-0-9Q]+|[0-9]{{2}}:[0-9:.]+"
_INTERVAL = re.compile(rf"([\[(\]]) *({_END}) *[,;] *({_END}) *([\])\[])")
_BAND = re.compile(rf"([\[(\]]?) *({NUMBER}) *(?:-|–|~|to|\.\.) *({NUMBER}) *([\])\[]?)")
_PERIOD = re.compile(r"([0-9]{4})(?:-([0-9]{4})|-Q([1-4])|-(0[1-9]|1[0-2]))?")
_MASK = re.compile(r"([^*]+)\*+")


class Glossary:
    """The meanings of one column's labels."""

    def __init__(self, column: ColumnSchema, hierarchy: Hierarchy | None = None) -> None:
        self.column = column
        self.under: dict[str, dict[str, None]] = defaultdict(dict)
        # The leaves of a built hierarchy are the private column's values.
        for chain in hierarchy.chains if hierarchy and not hierarchy.built else ():
            for word in chain:
                self.under[word][chain[0]] = None

    def meanings(self, cells: Sequence[str]) -> dict[str, Meaning]:
        """Those of the cells that are labels. A cell that is one value needs no entry."""
        found = zip(cells, self._is_value(cells), strict=True)
        meanings = {cell: self._meaning(cell) for cell, is_value in found if not is_value}
        return {cell: meaning for cell, meaning in meanings.items() if meaning}

    def _is_value(self, cells: Sequence[str]) -> np.ndarray:
        if not self.column.is_scale:
            return is_missing(cells)
        ends, sides = self.column.ends(cells)
        return is_missing(cells) | (~np.isnan(ends) & (sides == 0))

    def _meaning(self, label: str) -> Meaning:
        if label == ROOT:
            return {"unnamed": True}
        if members := set_members(label):
            return self._set(members)
        if mask := _MASK.fullmatch(label):
            return {"prefix": mask[1]}
        if span := self._span(label):
            return span
        if (leaves := list(self.under.get(label, ()))) in ([], [label]):
            return {}
        return self._range_of(leaves) or {"values": leaves}

    def _set(self, members: list[str]) -> Meaning:
        """A set holds at most one interval, beside single values."""
        meaning: Meaning = {}
        for member, is_value in zip(members, self._is_value(members), strict=True):
            if member == ROOT:
                meaning["unnamed"] = True
            elif not is_value and meaning.keys() <= {"values"} and (span := self._span(member)):
                meaning |= span
            else:
                meaning.setdefault("values", []).append(member)
        return meaning

    def _span(self, label: str) -> Meaning:
        kind = self.column.kind
        if not self.column.is_scale and kind is not None:
            return {}
        if found := _INTERVAL.fullmatch(label) or (kind == "number" and _BAND.fullmatch(label)):
            opening, low, high, closing = found.groups()
            return {
                "exclusiveMinimum" if opening in ("(", "]") else "minimum": _end(low),
                "exclusiveMaximum" if closing in (")", "[") else "maximum": _end(high),
            }
        if kind == "date" and (period := _PERIOD.fullmatch(label)):
            return _days_of(*period.groups())
        if kind is None or not (side := self.column.sides([label])[0]):
            return {}
        bound = "minimum" if side > 0 else "maximum"
        is_strict = re.match("(?i)[<>](?!=)|under|below|less|over|above|more", label)
        key = f"exclusive{bound.title()}" if is_strict else bound
        return {key: _end(self.column.plain([label])[0])}

    def _range_of(self, leaves: list[str]) -> Meaning:
        """A hierarchy of numbers is often made from the table, so only its ends are repeated."""
        if not self.column.is_scale:
            return {}
        numbers = self.column.ends(leaves)[0]
        if np.isnan(numbers).all():
            return {}
        low, high = self.column.plain(
            [leaves[np.nanargmin(numbers)], leaves[np.nanargmax(numbers)]]
        )
        return {"minimum": _end(low), "maximum": _end(high)}


def _end(text: str) -> int | float | str:
    if not re.fullmatch(NUMBER, text):
        return text
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _days_of(year: str, last_year: str | None, quarter: str | None, month: str | None) -> Meaning:
    first = np.datetime64(year, "M") + (3 * int(quarter) - 3 if quarter else int(month or 1) - 1)
    months = 3 if quarter else 1 if month else 12 * (int(last_year or year) - int(year) + 1)
    start, stop = np.array([first, first + months], "datetime64[D]")
    return {"minimum": str(start), "maximum": str(stop - 1)}
