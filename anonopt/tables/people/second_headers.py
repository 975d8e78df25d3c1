"""Rows of headings below the header: a survey's questions, or the start of another table."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.tables.columns import a_few, folded
from anonopt.tables.header import FIGURE, Row
from anonopt.tables.people.stretches import Stretch, all_passing, length, passing
from anonopt.tables.values import MISSING, is_missing, strings

#: No person's row is made of these: Qualtrics' ids, HXL's tags, and a rule under the header.
_MARKUP = re.compile(r'\{"ImportId":.*|#[a-z]\w*( ?\+\w+)*|:?[-=_]{3,}:?')
#: What people answer in place of a number.
_NO_ANSWER = re.compile(
    r"(?i)un(known|sure|k)|not? .*|none|missing|refused|declined|do ?n.?t know|prefer not.*|other"
)
_DIGITS = "[0-9]+"
_MOST_HEADERS = 4


def _shape(cell: str) -> str:
    return re.sub(_DIGITS, "9", cell)


class Usual:
    """What each column holds in some rows of people. Runs of digits all count as one."""

    def __init__(self, header: Row, rows: Iterable[Row] = ()) -> None:
        self.header = [folded(name) for name in header]
        # Names as short as A and B may well be values too.
        self.names = {name for name in self.header if len(name) > 2}
        self.shapes = [Counter[str]() for _ in header]
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        for shapes, cell in zip(self.shapes, row, strict=True):
            if cell not in MISSING:
                shapes[_shape(cell)] += 1

    def holds_figures(self, place: int) -> bool:
        shapes = self.shapes[place]
        figures = sum(count for shape, count in shapes.items() if FIGURE.fullmatch(shape))
        return figures > 0.8 * shapes.total()

    def is_foreign_word(self, place: int, cell: str) -> bool:
        """Whether it is a word in a column of numbers or dates, and no way to give no answer."""
        return cell[0].isalpha() and not _NO_ANSWER.fullmatch(cell) and self.holds_figures(place)

    def signs_of_headings(self, row: Row) -> tuple[int, int]:
        """How many strong and weak signs there are that the row holds headings.

        One cell of a kind that its column has already clears the row. A new category is only a
        weak sign, since a person who is unique has those too.
        """
        cells = [(place, cell) for place, cell in enumerate(row) if cell not in MISSING]
        if any(_shape(cell) in self.shapes[p] or FIGURE.fullmatch(cell) for p, cell in cells):
            return 0, 0
        strong = weak = echoes = 0
        # The same word throughout, such as `pending`, is one sign and not many.
        for cell, place in {cell: place for place, cell in cells}.items():
            shapes, words, name = self.shapes[place], folded(cell), self.header[place]
            if words in self.names or self.is_foreign_word(place, cell):
                strong += 1
            elif 2 * len(shapes) <= shapes.total() > 0 and not _NO_ANSWER.fullmatch(cell):
                weak += 1
            if name in self.names and name != words and f" {name} " in f" {words} ":
                echoes += 1
            # All that is left of a header whose other names could not be stored as numbers.
            if len(cells) == 1 and name == words and shapes:
                weak += 1
        # One label that repeats its column's name may be a value, as `non smoker` is.
        return strong + (echoes > 1), weak + echoes

    def suspects(self, stretch: Stretch, after_gap: np.ndarray) -> np.ndarray:
        """The few rows that are worth a look by `refuse_headings`."""
        unusual = all_passing(stretch, (partial(_is_new, shapes) for shapes in self.shapes))
        rows = np.flatnonzero(unusual)
        worth = after_gap[rows]
        for place, column in enumerate(stretch if len(rows) else ()):
            test = _is_known if self.holds_figures(place) else self._is_a_name
            worth |= passing(column.take(rows), test)
        return rows[worth]

    def _is_a_name(self, values: pa.Array) -> np.ndarray:
        return np.array(pc.is_in(pc.utf8_lower(values), strings(self.names)), dtype=bool)

    def refuse_headings(self, row: Row, after_gap: bool, source: str) -> None:
        strong, weak = self.signs_of_headings(row)
        # A stray word and a rare category alone are no more than an unusual person.
        is_set_off = after_gap or not self.names.isdisjoint(map(folded, row))
        if strong < 2 and (strong + weak < 2 if is_set_off else not strong or weak < 2):
            return
        if sorted(map(folded, row)) == sorted(self.header):
            raise InputError(
                f"In {source}, the header is repeated with the columns in another order, so the "
                "rows below it would be misread. Save every part with the same order."
            )
        raise InputError(
            f"In {source}, the row {a_few(filter(None, row))} looks like the header of a second "
            "table, not like a person. Save each table by itself, with one header."
        )


def like_the_next(stretch: Stretch, rows: np.ndarray) -> np.ndarray:
    """Which rows share a value with the next. In a sorted table, such a row only starts a class."""
    alike, below = np.zeros(len(rows), bool), np.minimum(rows + 1, length(stretch) - 1)
    for codes, values in stretch:
        alike |= (codes[rows] == codes[below]) & ~is_missing(values.take(codes[rows]))
    return alike & (below > rows)


def _is_new(shapes: Counter[str], values: pa.Array) -> np.ndarray:
    own = pc.replace_substring_regex(values, _DIGITS, "9")
    return ~np.array(pc.is_in(own, strings(shapes)), dtype=bool)


def _is_known(values: pa.Array) -> np.ndarray:
    return ~is_missing(values)


def count_second_headers(header: Row, rows: Sequence[Row], source: str) -> int:
    """How many of the first rows are further rows of the header."""
    marked = (n for n, row in enumerate(rows[:_MOST_HEADERS], 1) if _is_markup(row))
    count = max(marked, default=0)
    while count < min(_MOST_HEADERS, len(rows) - 1) and not any(map(FIGURE.fullmatch, rows[count])):
        # The next rows may be headings too, so they say nothing of what is usual.
        below = rows[min(count + _MOST_HEADERS, (count + len(rows) + 1) // 2) :]
        row = rows[count]
        strong, weak = Usual(header, below).signs_of_headings(row)
        questions = sum(cell.endswith("?") and " " in cell for cell in row)
        if not strong + weak or strong + weak + questions < 2 or not strong + questions:
            break
        if Usual(header, rows[count + 1 :]).signs_of_headings(row) == (0, 0):
            break
        if strong + questions < 2:
            raise InputError(
                f"In {source}, the row {a_few(filter(None, row))} looks like a second row of the "
                "header. Remove it or, if it is a person, move it to the end."
            )
        count += 1
    return count


def _is_markup(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return len(cells) > 1 and all(map(_MARKUP.fullmatch, cells))
