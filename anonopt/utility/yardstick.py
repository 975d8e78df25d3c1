"""One measure of usefulness for every table release: generalized, noisy, synthetic or projected.

A value is drawn from under each label, and the rows are then measured as a synthetic table is.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.tables.frames import column_text
from anonopt.tables.schema import UNKNOWN, Schema
from anonopt.tables.vectors import Rows
from anonopt.utility.accuracy import MOST_ROWS, Prediction
from anonopt.utility.cosine import cosines
from anonopt.utility.features import Codes, Feature
from anonopt.utility.marginals import coarse_cells, marginal_error
from anonopt.utility.readings import Cells, Original, Words

SCORE_WORDS = {"accuracy": "accuracy", "r2": "R²"}


class Yardstick:
    """`frame` holds the columns that a release should keep, as text, for all rows."""

    def __init__(
        self,
        frame: pd.DataFrame,
        target: str | None = None,
        *,
        classifier: Any = "boosting",
        seed: int = 0,
        people: Codes | None = None,
        schema: Schema | None = None,
    ) -> None:
        self.frame, self.target, self.classifier, self.seed = frame, target, classifier, seed
        known = schema or {}
        self.columns = {
            name: Original(name, frame[name], known.get(name, UNKNOWN)) for name in frame
        }
        self.cells = {name: coarse_cells(own.feature) for name, own in self.columns.items()}
        #: With a target, its split into tuning rows and test rows.
        self.prediction: Prediction | None = None
        if target is not None:
            feature = self.columns[target].feature
            self.prediction = Prediction(
                {}, feature, classifier=classifier, seed=seed, people=people
            )
            if obstacle := self.prediction.obstacle():
                raise InputError(f"{target!r} cannot be the target: {obstacle}.")

    @property
    def score_name(self) -> str | None:
        """`accuracy`, or `r2` for a numeric target."""
        return self.prediction.target.score_name if self.prediction else None

    def raw_score(self, members: Rows, others: Rows) -> float:
        return Measured(self, self.frame.iloc[members], members).score(others)[0]

    def blind_score(self, members: Rows, others: Rows) -> float:
        """That of always guessing the members' commonest target, or their mean."""
        return Measured(self, self.frame[[self.target]].iloc[members], members).score(others)[0]


@dataclass(frozen=True, eq=False)
class Measured:
    """A release against the yardstick. A column that it lacks counts as `*` throughout.

    members:  the rows of the yardstick's frame from which it was made
    aligned:  whether the table's index gives each row's place among them, as a synthetic one's
              does not
    words:    for each column, the values under each label that is a word
    """

    yardstick: Yardstick
    table: pd.DataFrame
    members: Rows
    aligned: bool = False
    words: Mapping[str, Words] = field(default_factory=dict)

    def likeness(self) -> dict[str, float | None]:
        """The figures that take no target. Vectors have none, and made-up rows no cosine."""
        readable = not self.vectors
        return {
            "pair_error": self.marginal_error(2) if readable else None,
            "marginal_error": self.marginal_error(3) if readable else None,
            "cosine": self.cosine() if readable and self.aligned else None,
        }

    @property
    def vectors(self) -> list[str]:
        """The published columns that the original does not have."""
        return [name for name in self.table if name not in self.yardstick.columns]

    def score(
        self, others: Rows, projected: pd.DataFrame | None = None, classifier: Any = None
    ) -> tuple[float, float]:
        """The accuracy or R², and its standard error, on raw rows of a model of the release.

        A model of vectors can only be asked about vectors: `projected` has those of `others`,
        indexed by their place among them.
        """
        yardstick, rows, features = self.yardstick, len(self.table), {}
        assert yardstick.target is not None
        for name, original in yardstick.columns.items():
            if name in self.table or name == yardstick.target:
                codes = np.concatenate([self._drawn[name], original.feature.codes[others]])
                features[name] = replace(original.feature, codes=codes)
        if projected is not None:
            projected = projected.reindex(range(len(others)))
            for name in self.vectors:
                both = pd.concat([self.table[name], projected[name]], ignore_index=True)
                features[name] = Feature.of(column_text(both))
        target, classifier = features.pop(yardstick.target), classifier or yardstick.classifier
        prediction = Prediction(features, target, classifier=classifier, seed=yardstick.seed)
        train = np.random.default_rng(yardstick.seed).permutation(rows)[:MOST_ROWS]
        return prediction.score(train, rows + np.arange(len(others)))

    def marginal_error(self, order: int) -> float:
        """From 0, the members' own shares, to 1. `order` is 2 for pairs and 3 for triples."""
        if self.table.empty:
            return 1.0
        cells, columns = self.yardstick.cells, self.yardstick.columns
        real = [cells[name][own.feature.codes[self.members]] for name, own in columns.items()]
        return marginal_error(real, [cells[name][self._drawn[name]] for name in columns], order)

    def cosine(self) -> float:
        """The mean over the members. A row that is left out has 0."""
        terms = sum(own.cosine_terms(cells, self._rows) for own, cells in self._features)
        return float(cosines(np.asarray(terms)).sum()) / len(self.members)

    def loss(self) -> float:
        """The mean over the members' cells. Those of a row that is left out lose 1."""
        kept = [(1 - own.losses(cells, self._rows)).sum() for own, cells in self._features]
        return 1 - float(np.mean(kept)) / len(self.members)

    def discernibility(self) -> float:
        """As a share of the square of the number of members."""
        sizes, rows = np.bincount(self._classes[0]), len(self.members)
        return float(sizes @ sizes + (rows - sizes.sum()) * rows) / rows**2

    def classification(self) -> float:
        """The share of members that are left out, or not of their class's commonest target."""
        assert self.yardstick.target is not None
        (classes, rows), target = self._classes, self.yardstick.columns[self.yardstick.target]
        pairs = number_rows([classes, target.feature.codes[rows]], len(rows))
        commonest = np.zeros(len(rows), dtype=np.int64)
        np.maximum.at(commonest, classes[first_rows(pairs)], np.bincount(pairs))
        return 1 - int(commonest.sum()) / len(self.members)

    @cached_property
    def _cells(self) -> dict[str, Cells]:
        hidden = pd.Series("*", index=self.table.index)
        return {
            name: original.read(self.table.get(name, hidden), self.words.get(name, {}))
            for name, original in self.yardstick.columns.items()
        }

    @cached_property
    def _drawn(self) -> dict[str, Codes]:
        rng = np.random.default_rng([self.yardstick.seed, 1])
        return {name: cells.draw(rng) for name, cells in self._cells.items()}

    @property
    def _features(self) -> list[tuple[Original, Cells]]:
        columns, target = self.yardstick.columns, self.yardstick.target
        return [(columns[name], cells) for name, cells in self._cells.items() if name != target]

    @cached_property
    def _rows(self) -> Rows:
        assert self.aligned
        return self.members[self.table.index.to_numpy(dtype=np.intp)]

    @cached_property
    def _classes(self) -> tuple[Rows, Rows]:
        """The class and the row of each member whose cells are true. Noise makes no small class."""
        features, rows = self._features, self._rows
        true = np.all([cells.hold(own.feature.codes[rows]) for own, cells in features], axis=0)
        return number_rows((cells.labels[true] for _, cells in features), true.sum()), rows[true]
