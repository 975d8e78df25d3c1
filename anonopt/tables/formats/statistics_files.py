"""The files of Stata and SPSS, with each cell as its own program shows it."""

from __future__ import annotations

import datetime as dt
import re
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from anonopt.errors import InputError
from anonopt.tables import cleaning
from anonopt.tables.frames import cell_text, column_names
from anonopt.tables.schema import UNKNOWN, ColumnSchema
from anonopt.tables.values import strings

STATISTICS_READERS = {".dta": "read_dta", ".sav": "read_sav", ".zsav": "read_sav"}

_STATA_START, _SPSS_START = dt.datetime(1960, 1, 1), dt.datetime(1582, 10, 14)
_PADDED = re.compile(r"N(\d+)(?:\.0)?|%0(\d+)\.0[fg]")


def _stata_period(per_year: int, spelling: str) -> Callable[[float], str]:
    """Stata counts weeks, months, quarters and half-years from the first of 1960."""
    return lambda count: spelling.format(1960 + int(count // per_year), int(count % per_year) + 1)


def _stata_moment(milliseconds: float) -> dt.datetime:
    return _STATA_START + dt.timedelta(milliseconds=round(milliseconds))


def _spss_moment(seconds: float) -> dt.datetime:
    return _SPSS_START + dt.timedelta(milliseconds=round(seconds * 1000))


def _spss_quarter(seconds: float) -> str:
    day = _spss_moment(seconds)
    return f"{day.year}-Q{(day.month + 2) // 3}"


def _clock(seconds: float) -> str:
    """SPSS keeps durations as times, so the hours may pass 24."""
    minutes, rest = divmod(abs(seconds), 60)
    hours, minutes = divmod(int(minutes), 60)
    shown = f"{rest:06.3f}".rstrip("0").rstrip(".")
    return f"{'-' if seconds < 0 else ''}{hours:02}:{minutes:02}:{shown}"


#: Display formats that give a number another meaning: a pattern, its kind or period, and its text.
_FORMATS: list[tuple[str, str | None, Callable[[float], Any]]] = [
    (r"%-?t[cC][HhMSsAaPm:._]+", "time", lambda value: _stata_moment(value).time()),
    (r"%-?t[cC].*", "date", _stata_moment),
    (r"%-?t?d.*", "date", lambda days: (_STATA_START + dt.timedelta(days)).date()),
    (r"%-?tw.*", None, _stata_period(52, "{}-W{:02}")),
    (r"%-?tm.*", "month", _stata_period(12, "{}-{:02}")),
    (r"%-?tq.*", "quarter", _stata_period(4, "{}-Q{}")),
    (r"%-?th.*", None, _stata_period(2, "{}-H{}")),
    (r"([AEJS]?DATE|DATETIME|YMDHMS|WKYR)[\d.]*", "date", _spss_moment),
    (r"MOYR\d*", "month", lambda seconds: _spss_moment(seconds).isoformat()[:7]),
    (r"QYR\d*", "quarter", _spss_quarter),
    (r"[DM]?TIME[\d.]*", None, _clock),
]


def read_statistics(
    path: Path, cellwise: bool = False
) -> tuple[list[str], list[pa.Array], list[ColumnSchema]]:
    """The names, the cells and what the file declares. Different codes stay different cells.

    With `cellwise` a cell is its label alone, since codes and their number are often made from the
    rows, as by Stata's `encode`.
    """
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"Reading {path.name} needs an extra: pip install 'anonopt[stats]'."
        ) from None
    read = getattr(pyreadstat, STATISTICS_READERS[path.suffix.lower()])
    try:
        frame, about = read(str(path), user_missing=True, disable_datetime_conversion=True)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise InputError(f"{path.name} cannot be read: {error}. Save it as CSV.") from None
    columns = [_Variable(str(name), about).read(stored, cellwise) for name, stored in frame.items()]
    names = column_names(list(frame), path.name)
    return names, [cells for cells, _ in columns], [declared for _, declared in columns]


class _Variable:
    def __init__(self, name: str, about: Any) -> None:
        self.label = about.column_names_to_labels.get(name)
        self.value_labels: Mapping[Any, str] = about.variable_value_labels.get(name, {})
        self.missing_ranges = about.missing_ranges.get(name, [])
        self.measure = about.variable_measure.get(name)
        storage = about.readstat_variable_types[name]
        self.is_text = storage == "string"
        self.kind: str | None = None
        self.show: Callable[[float], Any] = np.float32 if storage == "float" else float
        display = about.original_variable_types[name] or ""
        if padded := _PADDED.fullmatch(display):
            width = int(padded[1] or padded[2])
            self.kind, self.show = "code", lambda value: cell_text(value).zfill(width)
        for pattern, kind, show in _FORMATS:
            if re.fullmatch(pattern, display):
                self.kind, self.show = kind, show
                break

    def read(self, stored: pd.Series, cellwise: bool) -> tuple[pa.Array, ColumnSchema]:
        rows, held = pd.factorize(stored)
        codes = held.tolist()
        if cellwise:
            shown, declared = [*map(self._alone, codes)], UNKNOWN.updated("file", label=self.label)
        else:
            # Labelled and missing codes that no row holds are part of the declaration all the same.
            single = (span["lo"] for span in self.missing_ranges if span["lo"] == span["hi"])
            texts = self._texts(list(dict.fromkeys([*codes, *self.value_labels, *single])))
            shown, declared = [texts[code] for code in codes], self._declared(texts)
        return strings([*shown, ""]).take(np.where(rows < 0, len(shown), rows)), declared

    def _texts(self, codes: list[Any]) -> dict[Any, str]:
        """Value labels take the place of their codes. One that two codes share keeps its code."""
        plain = [self._plain(code) for code in codes]
        labels = cleaning.tidy(self.value_labels.get(code, "") for code in codes).to_pylist()
        uses = Counter(label or own for label, own in zip(labels, plain, strict=True))
        return {
            code: f"{label} ({own})" if label and uses[label] > 1 else label or own
            for code, label, own in zip(codes, labels, plain, strict=True)
        }

    def _alone(self, code: Any) -> str:
        return "" if self._is_missing(code) else self.value_labels.get(code) or self._plain(code)

    def _plain(self, code: Any) -> str:
        if isinstance(code, str):
            return code if self.is_text else f".{code}"
        try:
            return cell_text(code if self._is_missing(code) else self.show(code))
        except OverflowError:  # No calendar has this date, and its program shows the number.
            return cell_text(code)

    def _is_missing(self, code: Any) -> bool:
        """In a Stata column of numbers, the letter of `.a` to `.z` comes as text."""
        if isinstance(code, str) and not self.is_text:
            return True
        return any(span["lo"] <= code <= span["hi"] for span in self.missing_ranges)

    def _declared(self, texts: Mapping[Any, str]) -> ColumnSchema:
        missing = tuple(text for code, text in texts.items() if self._is_missing(code))
        known = sorted(code for code in texts if not self._is_missing(code) and texts[code])
        labelled = [code for code in known if code in self.value_labels]
        kind, unit = ("date", self.kind) if self.kind in ("month", "quarter") else (self.kind, None)
        if kind is None and labelled:
            kind = {"ordinal": "ordered", "nominal": "category"}.get(self.measure)
        # Stata has no measure. If every code has a label, the labels themselves must tell.
        if kind is None and labelled and len(labelled) < len(known) and not self.is_text:
            kind = "number"
        # SPSS calls any column nominal until it is told otherwise, an age too.
        if kind == "category" and not self.is_text and len(known) > 2 * len(labelled):
            kind = "number"
        numbers = (code for code in self.value_labels if not isinstance(code, str))
        return UNKNOWN.updated(
            "file",
            kind=kind,
            unit=unit,
            label=self.label,
            order=tuple(texts[code] for code in known) if kind == "ordered" else (),
            missing=missing,
            codes={texts[code]: float(code) for code in numbers},
        )
