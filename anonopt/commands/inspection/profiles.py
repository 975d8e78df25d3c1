"""What one column holds, and whether it looks like a direct identifier."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.commands.inspection import words
from anonopt.commands.inspection.words import says
from anonopt.tables.schema import ColumnSchema, Tally, notes_on
from anonopt.tables.values import matches, strings

#: A pattern, the share of the distinct values that must fit it, and what the column then holds.
_SHAPES = [
    (r"(?s).*[^@ ]@[^@ ]+\.[A-Za-z]{2,}.*", 0, "e-mail addresses"),
    (r"(?s).*\b[0-9]{3}-[0-9]{2}-[0-9]{4}\b.*", 0, "social security numbers"),
    (r"(?s).*(?:https?://|www\.).*|(?:[0-9]{1,3}\.){3}[0-9]{1,3}", 0.1, "web or IP addresses"),
    (r"\+[0-9][-0-9 ()./]{7,}|\(?[0-9]{2,5}\)?(?:[- ./]+[0-9]{2,8}){2,4}", 0.3, "phone numbers"),
    (r"[-A-Za-z]{0,6}[0-9]{9,}|(?i)[-0-9a-f]{24,}", 0.5, "record numbers"),
]
_NAMED = [
    (words.CONTACT, "contact details or an exact place"),
    (words.RECORD, "record numbers"),
    (words.NAME, "names"),
    (words.REMARKS, "free text"),
]
_FULL_NAME = r"\p{Lu}[\pL'.-]+,?(?: \pL[\pL'.-]*){0,2} \p{Lu}[\pL'.-]+"


@dataclass(frozen=True)
class Profile:
    name: str
    #: The words from which its role is guessed: its name, or its label.
    meaning: str
    schema: ColumnSchema
    #: A kind of the schema, or `empty`.
    kind: str
    values: pa.Array
    codes: np.ndarray
    #: Rows for each code, and which codes count as missing.
    counts: np.ndarray
    gaps: np.ndarray
    #: What identifying thing it seems to hold, if any.
    identifier: str | None
    #: Why it cannot be used as it stands, and what else its owner should know.
    fault: str | None
    notes: tuple[str, ...]

    @property
    def distinct(self) -> int:
        return int((~self.gaps).sum())

    @property
    def missing(self) -> int:
        return int(self.counts[self.gaps].sum())

    @property
    def variety(self) -> float:
        """Distinct values per filled row: 1 if no value repeats."""
        return self.distinct / max(len(self.codes) - self.missing, 1)


def profile(name: str, cells: pd.Series, schema: ColumnSchema, fault: str | None) -> Profile:
    coded, tally = strings(cells).dictionary_encode(), Tally.of(cells)
    meaning = words.meaning_of(name, schema.label)
    if schema.kind == "number" and schema.source("kind") != "job" and says(meaning, words.POSTAL):
        schema = schema.updated("guess", kind="code")
    gaps = schema.is_gap(tally.values) | schema.is_stray(tally.values)
    kind: str = schema.kind if schema.kind and not gaps.all() else "empty"
    if schema.doubt:
        kind, fault = schema.doubt.kind, fault or schema.doubt.message
    known = tally.where(~gaps)
    identifier = None if kind == "empty" else _identifier(meaning, kind, known, len(cells))
    notes = [*notes_on(name, schema, tally), *_day_numbers(name, schema, known.values)]
    return Profile(
        *(name, meaning, schema, kind, tally.values, coded.indices.to_numpy(), tally.counts, gaps),
        identifier=identifier,
        fault=fault,
        notes=() if identifier else tuple(notes),
    )


def _identifier(meaning: str, kind: str, known: Tally, rows: int) -> str | None:
    values, variety = known.values, len(known.values) / known.rows()
    for pattern, what in _NAMED:
        if says(meaning, pattern) and not (pattern is words.CONTACT and _is_area(meaning, kind)):
            return what
    if kind in ("date", "time", "ordered") or says(meaning, words.POSTAL):
        return None
    if says(meaning, words.WHO) and len(values) > 20:
        return "record numbers"
    for shape, share, what in _SHAPES:
        if matches(values, shape).mean() > share:
            return what
    wordy = kind == "text" and pc.mean(pc.count_substring(values, " ")).as_py() >= 3
    if wordy or (kind in ("text", "category") and _are_write_ins(meaning, known, rows)):
        return "free text"
    if matches(values, _FULL_NAME).mean() > 0.7 and (variety > 0.1 or len(values) > 100):
        return "names"
    if any(says(meaning, hint) for hint in (words.WELL_KNOWN, words.KNOWABLE)):
        return None
    if says(meaning, words.SENSITIVE) and (kind != "text" or len(values) <= 20):
        return None
    if kind == "number" and not _are_serial_numbers(values, variety):
        return None
    if variety > 0.5:
        return "values that are nearly all different"
    if variety > 0.1 and len(values) > 50 and matches(values, r"\p{Lu}[\pL'-]+").mean() > 0.9:
        return "names"
    return "very many values" if variety > 0.05 and len(values) > 1000 else None


def _are_write_ins(meaning: str, known: Tally, rows: int) -> bool:
    """Most rows are blank or hold one usual answer, and the others each say something else."""
    answers = known.where(known.counts <= rows / 2)
    own = answers.where(answers.counts == 1)
    if answers.rows() > rows / 2 or own.rows() <= answers.rows() / 2:
        return False
    return says(meaning, words.WRITE_IN) or matches(own.values, "(?s).* .*").mean() >= 0.5


def _are_serial_numbers(values: pa.Array, variety: float) -> bool:
    """Whole numbers that were counted off, or long ones of one length. Others are measurements."""
    if not matches(values, "[0-9]{1,18}").all():
        return False
    widths = pc.utf8_length(values).to_numpy()
    counted_off = np.ptp(values.cast(pa.int64()).to_numpy()) < 3 * len(values)
    return widths.min() == widths.max() >= 7 or (
        counted_off and (variety > 0.9 or len(values) > 1000)
    )


def _is_area(meaning: str, kind: str) -> bool:
    """`address_zip` is a ZIP code and `contact_date` a date, not a way to reach someone."""
    return kind == "date" or says(meaning, words.POSTAL)


def _day_numbers(name: str, schema: ColumnSchema, values: pa.Array) -> list[str]:
    numbers = schema.numbers(values) if schema.kind == "number" and says(name, words.DATE) else None
    if numbers is None or not len(numbers) or numbers.min() <= 3000 or numbers.max() >= 80_000:
        return []
    return [
        f"The column {name!r} seems to hold a spreadsheet's day numbers, and is read as "
        "numbers. To have dates, format it as dates and save it again."
    ]
