"""What kind of column this is, from noisy counts of the forms that its cells have.

The list of forms is fixed, and a cell's form depends on that cell alone.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from anonopt.operators.synthetic.scales import STEPS, Scale, step_places
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import is_missing, matches

#: A noisy count of this many standard deviations is taken to be more than noise.
CLEARLY = 4.0
#: A finer step than the other cells have is ignored if under this share of the cells need it.
_STRAYS = 0.005
_GAP, _WORD, _CODE = range(3)


class Forms:
    """A gap, a word, a code such as `02139`, or a value on one of the scales that could apply."""

    def __init__(self, declared: ColumnSchema) -> None:
        self.declared = declared
        self.scales: list[Scale] = []
        for kind in [declared.kind] if declared.kind else ["date", "time", "number"]:
            own = declared.model_copy(update={"kind": kind})
            variants = _ways_to_read_dates(own) if kind == "date" else [own]
            self.scales += [Scale(each, step) for each in variants for step in STEPS[kind]]

    def __len__(self) -> int:
        return _CODE + 1 + len(self.scales)

    def of(self, texts: pa.Array) -> NDArray[np.int64]:
        forms = np.where(is_missing(texts), _GAP, _WORD)
        for first, scale in enumerate(self.scales, _CODE + 1):
            steps = STEPS[str(scale.schema.kind)]
            if scale.step == steps[0] and len(unread := np.flatnonzero(forms == _WORD)):
                numbers = scale.numbers(texts.take(unread))
                day_first = scale.schema.day_first
                if day_first is not None and self.declared.day_first is None:
                    other = scale.schema.model_copy(update={"day_first": not day_first})
                    # Only a date that the other order cannot read says which order is used.
                    numbers[~np.isnan(Scale(other).numbers(texts.take(unread)))] = np.nan
                fits = ~np.isnan(numbers)
                forms[unread[fits]] = first + step_places(numbers[fits], steps)
        if self.declared.kind is None:
            are_numbers = forms >= len(self) - len(STEPS["number"])
            forms[are_numbers & matches(texts, "0[0-9]+")] = _CODE
        return forms

    def scale(self, noisy: NDArray[np.float64], sigma: float) -> Scale | None:
        """The scale that most cells are on; None for a column of categories."""
        clear = np.where(noisy > CLEARLY * sigma, noisy, 0)
        counts = clear[_CODE + 1 :]
        kinds = np.array([scale.schema.kind for scale in self.scales])
        kind = max(kinds, key=lambda own: counts[kinds == own].sum())
        counts = np.where(kinds == kind, counts, 0)
        if self.declared.kind is None and (clear[_CODE] or counts.sum() <= clear[_WORD]):
            return None
        if not counts.any():
            return next(scale for scale in self.scales if scale.step == 1)
        if kind == "date":
            return self.scales[counts.argmax()]
        return self.scales[np.flatnonzero(counts > _STRAYS * counts.sum())[-1]]

    @staticmethod
    def has_words(noisy: NDArray[np.float64], sigma: float) -> bool:
        return bool(noisy[_WORD] > CLEARLY * sigma)


def _ways_to_read_dates(schema: ColumnSchema) -> list[ColumnSchema]:
    if schema.date_format or schema.unit:
        return [schema]
    ways: list[dict[str, Any]] = [
        {"day_first": True},
        {"day_first": False},
        {},
        {"unit": "month"},
        {"unit": "quarter"},
    ]
    return [schema.model_copy(update=way) for way in ways]
