"""Reading for differential privacy, where no row may change what another row's cells mean.

Nothing is guessed from the rows. Where the usual guess would read a cell otherwise, the table is
refused, so a table that is accepted has the same cells whichever other rows it holds.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.errors import InputError
from anonopt.tables import cleaning
from anonopt.tables.columns import a_few, folded
from anonopt.tables.values import parse_numbers, strings

NO_GUESSES = "Under differential privacy that is not guessed from the rows."


def unclear_encoding(source: str) -> InputError:
    return InputError(
        f"{source} is not UTF-8 throughout, so its encoding is unclear. {NO_GUESSES} "
        "Give --encoding, such as cp1252."
    )


@dataclass(frozen=True)
class Cellwise:
    """`used` names the columns that are computed on; None stands for all."""

    decimal: str | None = None
    used: Sequence[str] | None = None

    def alone(self, distinct: pa.Array, one_locale: bool) -> pa.Array:
        tidy = cleaning.tidy(distinct)
        return cleaning.respelt_alone(tidy, self.decimal, one_locale) if self.decimal else tidy

    def column(self, typed: pa.Array, guessed: pd.Series, one_locale: bool) -> pa.Array:
        """The cells, each read alone. `guessed` is what the other rows would make of them."""
        distinct = pc.unique(typed)
        cells = strings(self.alone(distinct, one_locale).take(pc.index_in(typed, distinct)))
        name = str(guessed.name)
        if self.used is not None and folded(name) not in map(folded, self.used):
            return cells
        differing = strings(typed).filter(pc.not_equal(cells, strings(guessed)))
        if len(differing) and parse_numbers(guessed) is not None:
            raise self._refusal(name, a_few([differing[0].as_py()]))
        return cells

    def _refusal(self, name: str, example: str) -> InputError:
        if self.decimal:
            return InputError(
                f"In the column {name!r}, {example} is not clearly a number with the decimal mark "
                f"{self.decimal!r}. Check --decimal, or write the column as plain numbers."
            )
        return InputError(
            f"In the column {name!r}, what {example} means depends on the decimal mark. "
            f"{NO_GUESSES} Give --decimal . or --decimal ,"
        )
