"""How a column spells its numbers. Only all its values can tell, so examples stand in for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.streaming.sources import Source
from anonopt.tables import cleaning, is_missing
from anonopt.tables.coded import Coded
from anonopt.tables.frames import clean_frame
from anonopt.tables.values import matches, strings


def examples_of(earlier: list[str], values: pa.Array) -> list[str]:
    """A few values from which `cleaning.readings` concludes what it would from them all.

    That is one value that is no numeral, or else the first numeral of each shape: of its digits,
    only a leading zero matters.
    """
    if not matches(earlier[:1], cleaning.NUMERAL).all():
        return earlier
    values = pa.concat_arrays([strings(earlier), values.filter(~is_missing(values))])
    plain = np.array(pc.ascii_is_decimal(values), dtype=bool)
    # Whole numbers are common and often all different, and their shape needs no pattern.
    lengths = pc.binary_length(values).to_numpy() * 2 + np.array(pc.starts_with(values, "0"))
    wanted = ~plain
    wanted[np.flatnonzero(plain)[np.unique(lengths[plain], return_index=True)[1]]] = True
    values = values.filter(wanted)
    for some in (values[:20], values):
        if len(words := some.filter(~matches(some, cleaning.NUMERAL))):
            return [words[0].as_py()]
    shapes = Coded.of(pc.replace_substring_regex(values, r"\B0|[2-9]", "1")).codes
    return values.take(np.unique(shapes, return_index=True)[1]).to_pylist()


@dataclass(frozen=True)
class Respelling:
    """A column's numbers become plain ones, read with the decimal mark `mark`."""

    examples: list[str]
    mark: str

    def __call__(self, column: Coded) -> Coded:
        values = pa.concat_arrays([strings(self.examples), column.values])
        return column.respelt(strings(cleaning.readings(values)[self.mark][len(self.examples) :]))


def padded(examples: Sequence[list[str]]) -> list[Coded]:
    """The columns' examples as a small table."""
    longest = max(map(len, examples))
    return [Coded.of(strings([*own, *[""] * (longest - len(own))])) for own in examples]


def respellings(
    source: Source, examples: Sequence[list[str]]
) -> tuple[dict[str, Respelling], dict[str, str], list[str]]:
    """Those that are needed, the columns whose commas could mean two things, and any guesses."""
    guesses: list[str] = []
    cleaned, unclear = clean_frame(
        source.names,
        padded(examples),
        source.name,
        source.decimal,
        source.has_one_locale,
        notes=guesses,
    )
    found = {}
    for name, own in zip(source.names, examples, strict=True):
        new = cleaned[name].tolist()[: len(own)]
        if new != own:
            marks = (mark for mark, read in cleaning.readings(strings(own)).items() if read == new)
            found[name] = Respelling(own, next(marks))
    return found, unclear, guesses
