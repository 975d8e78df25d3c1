"""A table as a method gets it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from anonopt.tables.coded import Coded
from anonopt.tables.needs import Roles
from anonopt.tables.schema import Schema
from anonopt.tables.values import strings

#: The name under which the verifier is given merged rows' weights. No column can have it.
WEIGHT = "\0rows"
# A column that is carried along and is this nearly unique is probably an identifier.
NEARLY_UNIQUE = 0.5


class Stretch(NamedTuple):
    """Some rows of a table: the row of the frame that stands for each, and some of their cells."""

    rows: np.ndarray
    cells: Mapping[str, Coded]


@dataclass(frozen=True)
class Merging:
    """How the frame of a streamed table stands for it.

    weight:   how many of the table's rows each row of the frame stands for
    sampled:  this many rows come first and are not merged; accuracy is measured on them
    carried:  the columns that are published unchanged and that the frame lacks: the cells of
              the sampled rows alone
    values:   how many different values such a column has, unless that is at most half the rows
    read:     the named columns of the whole table, in order, a stretch at a time
    """

    weight: NDArray[np.float64]
    sampled: int
    carried: Mapping[str, pa.Array]
    values: Mapping[str, int]
    read: Callable[[Sequence[str]], Iterator[Stretch]]


@dataclass(frozen=True, eq=False)
class Dataset:
    """
    frame:          every cell as text, read by `schema`, and indexed from 0. With `merging`, each
                    distinct row once
    roles:          the columns of each role that the method named, spelt as in `frame`
    schema:         what each of those columns means
    tables:         the further tables that it named, with those columns spelt the same
    notes:          what the reader skipped or had to guess
    under_epsilon:  it was read so that no row changes what another's cells mean
    """

    frame: pd.DataFrame
    roles: Roles = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    under_epsilon: bool = False
    merging: Merging | None = None
    schema: Schema = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return int(self.merging.weight.sum()) if self.merging else len(self.frame)

    def column(self, role: str) -> str | None:
        """The one column of a role that takes at most one."""
        return next(iter(self.roles.get(role, ())), None)

    def columns(self, *roles: str) -> tuple[str, ...]:
        """The columns of these roles, in the table's order."""
        names = {name for role in roles for name in self.roles.get(role, ())}
        return tuple(name for name in self.frame if name in names)

    def checksum(self, names: Sequence[str]) -> str:
        """Of these columns' cells in order, so that saving in another format changes nothing."""
        digest = hashlib.sha256()
        for name in names:
            cells = strings(self.frame[name])
            digest.update(pc.binary_length(cells).to_numpy().astype("<i8").tobytes())
            digest.update("".join(cells.to_pylist()).encode())
        return digest.hexdigest()

    def discarded_on_failure(self) -> AbstractContextManager[None]:
        """A table that is kept on disk removes its files as soon as the block fails."""
        return nullcontext()
