"""The only code that sees the private rows. Its answers all go through the ledger.

Nothing here may raise, warn or choose by what the rows hold: that would be an answer too.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from anonopt.operators.synthetic.domain import Domain
from anonopt.operators.synthetic.marginals import Codes, Layout, Marginal, Measurement
from anonopt.privacy.zcdp import Ledger, deviation
from anonopt.tables.coded import Coded
from anonopt.tables.values import people_of

#: The caps on a person's rows that are chosen among.
CAPS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128])
#: The cap is the least that keeps all the rows of this share of the people.
_WHOLLY_KEPT = 0.9


class Curator:
    """Answers questions about columns of text.

    cap:      the most rows of one person that are counted
    counted:  which rows those are
    """

    def __init__(self, frame: pd.DataFrame, names: Sequence[str], ledger: Ledger) -> None:
        self.ledger, self.names, self.cap = ledger, names, 1
        self.person: str | None = None
        self._columns = {name: Coded.of(frame[name]) for name in names}
        self.counted = self._one_each = np.ones(len(frame), bool)

    def cap_people(self, ids: pd.Series, cap: int | None, rho: float) -> None:
        """Count at most `cap` rows of each person, drawn at random. `rho` pays for choosing a cap.

        A row that names nobody could be anyone's, so it is not counted.
        """
        self.person, coded = str(ids.name), Coded.of(ids)
        spelt = people_of(coded.values)
        people = pd.factorize(spelt.mask(spelt == ""))[0][coded.codes]
        order = np.lexsort((self.ledger.randomness.uniform(len(people)), people))
        turn = np.empty(len(people), np.int64)
        turn[order] = np.arange(len(people)) - np.searchsorted(people[order], people[order])
        self.cap = cap or self._chosen_cap(np.bincount(people[people >= 0]), rho)
        self.counted, self._one_each = ((people >= 0) & (turn < most) for most in (self.cap, 1))

    def _chosen_cap(self, rows_each: NDArray[np.int64], rho: float) -> int:
        exact = np.bincount(np.searchsorted(CAPS[:-1], rows_each), minlength=len(CAPS))
        noisy = self.ledger.counts("the people by their number of rows", exact, rho, None)
        reached = np.cumsum(np.where(noisy > 3 * deviation(rho, 1), noisy, 0))
        return int(CAPS[np.argmax(reached >= _WHOLLY_KEPT * reached[-1])])

    def histogram(
        self, name: str, what: str, cell_of: Callable[[pa.Array], np.ndarray], size: int, rho: float
    ) -> tuple[NDArray[np.float64], float]:
        """Noisy counts in `size` cells, and their σ. `cell_of` must read each text alone."""
        column = self._columns[name]
        exact = np.bincount(cell_of(column.values)[column.codes[self.counted]], minlength=size)
        noisy = self.ledger.counts(f"the {what} of {name}", exact, rho, self.cap)
        return noisy.astype(float), deviation(rho, self.cap)

    def rows(self, rho: float) -> tuple[float, float]:
        """The noisy number of rows, and its σ."""
        exact = np.array([np.count_nonzero(self.counted)])
        [noisy] = self.ledger.counts("the number of rows", exact, rho, self.cap)
        return float(noisy), deviation(rho, self.cap)

    def common_values(
        self, name: str, eligible: Callable[[pa.Array], np.ndarray], rho: float, delta: float
    ) -> dict[str, int]:
        """The eligible values that many people hold, with noisy counts of those people."""
        column = self._columns[name]
        holders = np.bincount(column.codes[self._one_each], minlength=len(column.values))
        chosen = eligible(column.values)
        counts = zip(
            column.values.filter(chosen).to_pylist(), holders[chosen].tolist(), strict=True
        )
        return self.ledger.values(name, dict(counts), rho, delta)

    def coded(self, domains: Mapping[str, Domain]) -> CodedRows:
        table = np.empty((len(domains), np.count_nonzero(self.counted)), np.uint16)
        for line, (name, domain) in zip(table, domains.items(), strict=True):
            column = self._columns[name]
            line[:] = domain.codes(column.values)[column.codes[self.counted]]
        return CodedRows(table, list(domains), self.ledger, self.cap)


class CodedRows:
    """Answers questions about marginals. In a rehearsal each row stands for `weight` rows."""

    def __init__(
        self, table: Codes, names: Sequence[str], ledger: Ledger, cap: int, weight: float = 1
    ) -> None:
        self._table, self._weight = table, weight
        self.names, self.ledger, self.cap = names, ledger, cap
        self._exact: dict[Marginal, np.ndarray] = {}

    def measure(self, marginal: Marginal, rho: float) -> Measurement:
        about = f"the counts of {', '.join(self.names[axis.column] for axis in marginal)}"
        noisy = self.ledger.counts(about, self._counts([marginal]), rho, self.cap)
        return Measurement(marginal, noisy.astype(float), deviation(rho, self.cap))

    def worst_fitted(
        self,
        layout: Layout,
        fitted: np.ndarray,
        allowances: np.ndarray,
        weights: np.ndarray,
        rho: float,
    ) -> Marginal:
        """A marginal whose fitted counts are far out, beyond its allowance and times its weight.

        All three are whole numbers, so that a row moves a score by its weight at the very most.
        """
        errors = layout.sums(np.abs(self._counts(layout.marginals) - fitted))
        scores, sensitivity = weights * (errors - allowances), int(weights.max()) * self.cap
        return layout.marginals[self.ledger.choice("a marginal", scores, rho, sensitivity)]

    def exact_error(self, marginals: Sequence[Marginal], table: Codes) -> float:
        """The mean total-variation distance. It is not paid for, and is for the owner alone."""
        real = self._counts(marginals) / max(self._table.shape[1], 1)
        gaps = np.abs(Layout(marginals).count(table) / table.shape[1] - real)
        return float(gaps.sum()) / 2 / len(marginals)

    def _counts(self, marginals: Sequence[Marginal]) -> NDArray[np.int64]:
        if new := [marginal for marginal in marginals if marginal not in self._exact]:
            layout = Layout(new)
            counts = np.rint(layout.count(self._table) * self._weight).astype(np.int64)
            self._exact.update(layout.split(counts))
        return np.concatenate([self._exact[marginal] for marginal in marginals])
