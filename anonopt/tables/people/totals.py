"""Rows of totals and subtotals.

A label alone proves nothing, since Total is an employer and a kind of hip replacement. So the rows
that have one sort of label in one column are judged together, by their sums and their blanks.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.tables.columns import a_few
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.tables.header import Row
from anonopt.tables.people.stretches import Stretch, all_passing, length, passing, rows_at
from anonopt.tables.values import is_missing, matches

_WORD = "totals?|sum|summe|gesamt|totale|totaal|suma"
_CERTAIN = "sub[- ]?totals?|grand totals?|sous-total|zwischensumme|gesamtergebnis|subtotaal"
_AVERAGE = "average|mean|mittelwert|moyenne"
_PHRASE = f"(?:.{{1,40}} )?(?:{_WORD}|{_CERTAIN}|ergebnis|average)(?:[ :].{{1,40}})?"
TOTAL = re.compile(f"(?i)({_WORD}|{_CERTAIN}):?")
_ALONE = f"(?i)(?:{_WORD}|{_CERTAIN}|{_AVERAGE}|all|overall|insgesamt):?"
_LABEL = f"{_ALONE}|{_PHRASE}:?"
_AMOUNT = r"[-$€£ ]*[0-9][0-9.,' ]*[$€£]?"

#: A column, and a label in lower case, or one of the two below.
Group = tuple[int, str]
_PHRASED, _UNLABELLED = "a phrase such as North Total", "no label"


def labelled_rows(stretch: Stretch) -> dict[Group, np.ndarray]:
    """The rows that may hold totals. One that has several labels goes by its first."""
    found, taken = {}, np.zeros(length(stretch), bool)
    # All columns at once, since Arrow compiles this long pattern again for each call.
    is_label = matches(pa.concat_arrays([column.values for column in stretch]), _LABEL)
    by_column = np.split(is_label, np.cumsum([len(column.values) for column in stretch]))
    for place, (codes, values) in enumerate(stretch):
        by_label = defaultdict(list)
        labels = np.flatnonzero(by_column[place])
        for code, text in zip(labels, values.take(labels).to_pylist(), strict=True):
            by_label[text.lower() if re.fullmatch(_ALONE, text) else _PHRASED].append(code)
        for label, own in by_label.items():
            found[place, label] = np.isin(codes, own) & ~taken
            taken |= found[place, label]
    figures = [_is_amount_or_blank] * (len(stretch) - 1)
    found[0, _UNLABELLED] = all_passing(stretch, [is_missing, *figures])
    return {group: np.flatnonzero(rows) for group, rows in found.items() if rows.any()}


def _is_amount_or_blank(values: pa.Array) -> np.ndarray:
    return is_missing(values) | matches(values, _AMOUNT)


@dataclass
class _Evidence:
    """`rows` counts the group's rows by the terms of their sum, up to 3, and by their blanks."""

    example: Row
    rows: Counter[tuple[int, tuple[int, ...]]] = field(default_factory=Counter)


def find_totals(stretches: Iterable[Stretch], source: str) -> set[Group]:
    """The groups whose rows all hold sums. Those that only look like totals are refused."""
    evidence: dict[Group, _Evidence] = {}
    sums, blanks, people, last = _Sums(), 0, 0, None
    for stretch in stretches:
        groups, is_person = labelled_rows(stretch), np.ones(length(stretch), bool)
        for rows in groups.values():
            is_person[rows] = False
        blank = np.column_stack([passing(column, is_missing) for column in stretch])
        blanks, people = blanks + blank[is_person].sum(axis=0), people + int(is_person.sum())
        for group, terms in sums.terms(stretch, groups, is_person).items():
            rows = groups[group]
            own = evidence.setdefault(group, _Evidence(rows_at(stretch, rows[:1])[0]))
            facts = np.column_stack([np.minimum(terms, 3), blank[rows]]).astype(np.int8)
            alike = number_rows(facts.T, len(rows))
            for fact, count in zip(facts[first_rows(alike)], np.bincount(alike), strict=True):
                own.rows[int(fact[0]), tuple(np.flatnonzero(fact[1:]).tolist())] += int(count)
        last = next((group for group in groups if groups[group][-1] == len(blank) - 1), None)
    if not people:
        return set()
    shares = np.asarray(blanks) / people
    return {g for g, own in evidence.items() if _are_totals(g, own, shares, g == last, source)}


def _are_totals(
    group: Group, own: _Evidence, blank_share: np.ndarray, is_last: bool, source: str
) -> bool:
    (place, label), count = group, own.rows.total()
    # The sum of one figure is that figure, which a person could share.
    several = sum(rows for (terms, _), rows in own.rows.items() if terms > 1)
    least = 3 if label == _UNLABELLED else 1 if 2 * several > count else 2
    summing = sum(rows for (terms, _), rows in own.rows.items() if terms >= least)
    if summing == count and label != _UNLABELLED:
        return True
    usually_filled = set(np.flatnonzero(blank_share < 0.5).tolist()) - {place}

    def is_odd(gaps: tuple[int, ...]) -> bool:
        mostly_blank = 2 * len(usually_filled.intersection(gaps)) > len(usually_filled)
        return mostly_blank or any(blank_share[gap] == 0 for gap in gaps)

    odd = sum(rows for (terms, gaps), rows in own.rows.items() if terms >= least or is_odd(gaps))
    if label == _UNLABELLED:
        odd = summing
    elif re.fullmatch(f"(?:{_CERTAIN}):?", label):
        odd = count
    elif is_last and count == 1 and TOTAL.fullmatch(label):
        odd = max(odd, int(is_missing(own.example).any()))
    elif is_last and count == 1 and re.fullmatch(f"(?:{_AVERAGE}):?", label):
        odd = max(odd, int((~matches(own.example, f"{_AMOUNT}|")).sum() == 1))
    if 2 * odd > count:
        name = "with no label" if label == _UNLABELLED else f"labelled {own.example[place]!r}"
        raise InputError(
            f"In {source}, a row {name} ({a_few(filter(None, own.example))}) seems to hold totals, "
            "and does not look like a person. Remove every such row."
        )
    return False


class _Sums:
    """Running sums of each column, under either decimal mark, each with its number of terms."""

    def __init__(self) -> None:
        self.carried: dict[tuple[object, ...], np.ndarray] = defaultdict(lambda: np.zeros(2))

    def terms(
        self, stretch: Stretch, groups: dict[Group, np.ndarray], is_person: np.ndarray
    ) -> dict[Group, np.ndarray]:
        """For each labelled row, the most figures that one of its cells is the sum of.

        Those are of all rows above it, or of the unlabelled ones: from the top, from the last
        labelled row, or from the last of its own group.
        """
        found = {group: np.zeros(len(rows)) for group, rows in groups.items()}
        labelled = np.flatnonzero(~is_person)
        for place, (codes, values) in enumerate(stretch):
            for mark, amounts in _amounts(values).items():
                numbers, key = amounts[codes], (place, mark)
                every = self._above((*key, "every"), numbers)
                people = self._above((*key, "people"), np.where(is_person, numbers, 0))
                since_any = self._since((*key, "labelled"), people[labelled])
                for group, rows in groups.items():
                    runs = [every[rows], people[rows], self._since((*key, group), people[rows])]
                    for sums, terms in (
                        r.T for r in (*runs, since_any[labelled.searchsorted(rows)])
                    ):
                        agrees = np.isclose(sums, numbers[rows], rtol=1e-7) & (numbers[rows] != 0)
                        found[group] = np.maximum(found[group], np.where(agrees, terms, 0))
        return found

    def _above(self, key: tuple[object, ...], numbers: np.ndarray) -> np.ndarray:
        running = np.vstack([self.carried[key], np.column_stack([numbers, numbers != 0])]).cumsum(0)
        self.carried[key] = running[-1].copy()
        return running[:-1]

    def _since(self, key: tuple[object, ...], running: np.ndarray) -> np.ndarray:
        marks = np.vstack([self.carried[key], running])
        self.carried[key] = marks[-1].copy()
        return np.diff(marks, axis=0)


def _amounts(values: pa.Array) -> dict[str, np.ndarray]:
    """By decimal mark, each value as a number or else 0. Nothing for a column without any."""
    are_amounts = matches(values, _AMOUNT)
    bare = pc.replace_substring_regex(values.filter(are_amounts), "[^-0-9.,]", "")
    found = {}
    for mark, other in (".,", ",.") if len(bare) else ():
        plain = pc.replace_substring(pc.replace_substring(bare, other, ""), mark, ".")
        plain = pc.if_else(matches(plain, r"-?[0-9]{1,18}(\.[0-9]+)?"), plain, "0")
        found[mark] = np.zeros(len(values))
        found[mark][are_amounts] = plain.cast(pa.float64()).to_numpy()
    return found
