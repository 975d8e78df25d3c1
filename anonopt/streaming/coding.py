"""A large table under differential privacy: one pass turns the used columns into codes.

Rows are not merged, since a mechanism may need to tell whose they are, but a cell then takes only
a byte or a few. As in memory, each cell is read without regard to other rows.
"""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa

from anonopt.errors import InputError
from anonopt.streaming.sources import Source
from anonopt.streaming.spelling import examples_of, padded
from anonopt.tables.cellwise import Cellwise
from anonopt.tables.coded import Coded
from anonopt.tables.frames import clean_frame
from anonopt.tables.needs import Needs
from anonopt.tables.people.sieve import Sieve, Tally
from anonopt.tables.people.stretches import Stretch
from anonopt.tables.reading import LoadedTable


def read_coded(source: Source, needs: Needs) -> LoadedTable:
    names, roles = source.names, needs.resolve(source.names)
    held: dict[str, list[Coded]] = {name: [] for own in roles.values() for name in own}
    examples: dict[str, list[str]] = {name: [] for name in names}
    lengths = []

    def keep(people: Iterator[Stretch]) -> None:
        for stretch in people:
            lengths.append(len(stretch[0].codes))
            for name, column in zip(names, stretch, strict=True):
                examples[name] = examples_of(examples[name], column.values)
                if name in held:
                    held[name].append(column)

    # This sieve drops no row, so it never asks for a file to be kept a second time.
    sieve = Sieve(source.header, source.name, source.layout is not None, drops_none=True)
    tally = sum((sieve.sift(piece, keep)[1] for piece in source.pieces), Tally())
    if not lengths:
        raise InputError(f"There are {len(names)} columns and 0 rows of data in {source.name}.")
    cellwise, one_locale = Cellwise(source.decimal, list(held)), source.has_one_locale
    # Only for its refusal of amounts that depend on a decimal mark which was not given.
    clean_frame(
        names, padded([*examples.values()]), source.name, source.decimal, one_locale, cellwise
    )
    cells = dict.fromkeys(names, pd.arrays.ArrowExtensionArray(pa.nulls(sum(lengths))))
    for name in list(held):
        column = Coded.joined(held.pop(name))
        cells[name] = column.respelt(cellwise.alone(column.values, one_locale)).categorical()
    notes = [*(source.layout.notes if source.layout else ()), *sieve.notes(tally)]
    return LoadedTable(pd.DataFrame(cells, copy=False), notes=notes)
