"""What one column holds, and whether it looks like a direct identifier."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.commands.inspection import words
from anonopt.commands.inspection.words import says
from anonopt.errors import InputError
from anonopt.hierarchy.builders import are_codes
from anonopt.tables.dates import parse_dates
from anonopt.tables.values import NUMBER, is_missing, matches, parse_numbers, strings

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
    #: number, date, code, category, text or empty
    kind: str
    codes: np.ndarray
    #: Rows for each code, and which codes are missing markers.
    counts: np.ndarray
    gaps: np.ndarray
    #: What identifying thing it seems to hold, if any.
    identifier: str | None
    #: Why it cannot be used as it stands, and what else its owner should know.
    fault: str | None
    note: str | None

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


def profile(name: str, column: pd.Series, date_format: str | None, fault: str | None) -> Profile:
    coded = strings(column).dictionary_encode()
    codes, gaps = coded.indices.to_numpy(), is_missing(coded.dictionary)
    values, counts = coded.dictionary.filter(~gaps), np.bincount(codes)
    variety = len(values) / max(counts[~gaps].sum(), 1)
    try:
        kind = _kind(name, values, variety, date_format)
    except InputError as error:
        kind, fault = "date", str(error)
    identifier = _identifier(name, kind, values, variety)
    return Profile(name, kind, codes, counts, gaps, identifier, fault, _note(name, kind, values))


def _kind(name: str, values: pa.Array, variety: float, date_format: str | None) -> str:
    if not len(values):
        return "empty"
    if parse_dates(values, column=name, date_format=date_format) is not None:
        return "date"
    if parse_numbers(values) is not None:
        return "code" if says(name, words.POSTAL) else "number"
    if are_codes(values):
        return "code"
    wordy = pc.mean(pc.count_substring(values, " ")).as_py() >= 3
    return (
        "text" if variety > 0.5 or (wordy and (variety > 0.2 or len(values) > 1000)) else "category"
    )


def _identifier(name: str, kind: str, values: pa.Array, variety: float) -> str | None:
    if kind == "empty":
        return None
    for pattern, what in _NAMED:
        if says(name, pattern) and not (pattern is words.CONTACT and _is_area(name, kind)):
            return what
    if kind == "date" or says(name, words.POSTAL):
        return None
    for shape, share, what in _SHAPES:
        if matches(values, shape).mean() > share:
            return what
    if kind == "text" and pc.mean(pc.count_substring(values, " ")).as_py() >= 3:
        return "free text"
    if matches(values, _FULL_NAME).mean() > 0.7 and (variety > 0.1 or len(values) > 100):
        return "names"
    if any(says(name, known) for known in (words.WELL_KNOWN, words.KNOWABLE)):
        return None
    if says(name, words.SENSITIVE) and (kind != "text" or len(values) <= 20):
        return None
    if variety > 0.5:
        return "values that are nearly all different"
    if variety > 0.1 and len(values) > 50 and matches(values, r"\p{Lu}[\pL'-]+").mean() > 0.9:
        return "names"
    return "very many values" if variety > 0.05 and len(values) > 1000 else None


def _is_area(name: str, kind: str) -> bool:
    """`address_zip` is a ZIP code and `contact_date` a date, not a way to reach someone."""
    return kind == "date" or says(name, words.POSTAL)


def _note(name: str, kind: str, values: pa.Array) -> str | None:
    if kind == "number" and says(name, words.DATE):
        numbers = values.cast(pa.float64()).to_numpy()
        if numbers.min() > 3000 and numbers.max() < 80_000:
            return (
                f"The column {name!r} seems to hold a spreadsheet's day numbers, and is read as "
                "numbers. To have dates, format it as dates and save it again."
            )
    if kind in ("category", "text") and 0.7 < (fit := matches(values, NUMBER)).mean() < 1:
        example = values.filter(~fit)[0].as_py()[:40]
        return (
            f"The column {name!r} is read as text because of cells such as {example!r}. "
            "To have ranges of numbers, correct or empty those cells."
        )
    return None
