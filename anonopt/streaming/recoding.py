"""The chosen plan on disk, in a form that any worker can apply to a part."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from anonopt.streaming.spill import create
from anonopt.streaming.spool import Part
from anonopt.tables import encode
from anonopt.tables.coded import Coded
from anonopt.tables.distinct import first_rows, number_rows


@dataclass(frozen=True)
class Recoding:
    """A line is a distinct published row, less its carried columns. Each merged row has one.

    names:  the published columns, of which `carried` come from the parts
    runs:   the same columns, with neighbours that are not carried taken together
    """

    folder: Path
    names: tuple[str, ...]
    carried: tuple[str, ...]
    runs: tuple[tuple[str, ...], ...]

    @classmethod
    def store(
        cls, folder: Path, aligned: pd.DataFrame, merged_rows: int, names: Sequence[str]
    ) -> Recoding:
        """`aligned` is the release of the merged rows."""
        columns = {str(name): Coded.of(cells) for name, cells in aligned.items()}
        numbers = number_rows((column.codes for column in columns.values()), len(aligned))
        first, line_of = first_rows(numbers), np.full(merged_rows, -1, dtype=np.int32)
        line_of[aligned.index] = numbers
        columns = {name: column.take(first) for name, column in columns.items()}
        runs: list[tuple[str, ...]] = []
        for in_lines, run in groupby(names, key=columns.__contains__):
            own = tuple(run)
            runs += [own] if in_lines else [(name,) for name in own]
        ranks = {run[0]: _ranks([columns[n] for n in run]) for run in runs if run[0] in columns}
        _store(folder / "line-of.arrow", {"line": line_of})
        _store(folder / "ranks.arrow", ranks)
        _store(folder / "lines.arrow", {name: column.arrow() for name, column in columns.items()})
        return cls(folder, tuple(names), tuple(n for n in names if n not in columns), tuple(runs))

    def lines_of(self, part: Part) -> np.ndarray:
        """Each row's line, or -1 if it is suppressed."""
        return self._mapped("line-of")["line"].to_numpy()[part.merged_rows()]

    def rank(self, run: tuple[str, ...], lines: np.ndarray) -> np.ndarray:
        """Where these lines stand in the order of a run of columns."""
        return self._mapped("ranks")[run[0]].to_numpy()[lines]

    def rows(self, lines: np.ndarray, carried: Mapping[str, Coded]) -> list[Coded]:
        """The published columns of rows with these lines and carried cells."""
        stored = self._mapped("lines")
        return [
            carried[name]
            if name in self.carried
            else Coded(stored[name].indices.to_numpy(), stored[name].dictionary).take(lines)
            for name in self.names
        ]

    def rows_of(self, part: Part, among: np.ndarray) -> tuple[np.ndarray, list[Coded]]:
        """Those of a part's rows `among` that are published, and their columns."""
        lines = self.lines_of(part)
        kept = among[lines[among] >= 0]
        carried = {name: column.take(kept) for name, column in part.read(self.carried).items()}
        return kept, self.rows(lines[kept], carried)

    def _mapped(self, name: str) -> pa.RecordBatch:
        with pa.memory_map(str(self.folder / f"{name}.arrow")) as file:
            return pa.ipc.open_file(file).get_batch(0)


def _store(path: Path, columns: Mapping[str, np.ndarray | pa.Array]) -> None:
    batch = pa.record_batch(dict(columns))
    with create(path) as file, pa.ipc.new_file(file, batch.schema) as writer:
        writer.write_batch(batch)


def _ranks(columns: Sequence[Coded]) -> np.ndarray:
    """Each row's place in the order of `sort_rows`; equal rows share one."""
    keys = [encode(column.values)[0][column.codes] for column in columns]
    order = np.lexsort(keys[::-1])
    ranks = np.empty(len(order), dtype=np.int32)
    ranks[order] = number_rows((key[order] for key in keys), len(order))
    return ranks
