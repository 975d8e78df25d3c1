"""The claim of a synthetic table, checked against the ledger of the noise that was drawn."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from anonopt.privacy.claims import Written
from anonopt.privacy.guarantee import Guarantee
from anonopt.privacy.noise import SystemRandomness
from anonopt.privacy.separation import ACCEPTED_INPUT
from anonopt.privacy.verifier import rejected
from anonopt.privacy.zcdp import Ledger, epsilon_for
from anonopt.tables.dataset import Dataset
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import people_of, strings

#: Stands for any category that is neither public nor common enough to be named.
OTHER = "(other)"
#: Past this, the odds that the guarantee bounds are over 20,000 to 1.
WEAK_EPSILON = 10


@dataclass(frozen=True, eq=False)
class SyntheticRows:
    """The table was made from the ledger's noisy answers, which cost at most (ε, δ).

    rows:     how many were made
    public:   for each published column, the values that were public beforehand
    scales:   how to read the columns that hold numbers, dates or times
    counted:  which of the input's rows the answers were about
    given:    in words, what was taken to be public
    """

    epsilon: float
    delta: float
    ledger: Ledger = field(repr=False)
    rows: int
    public: Mapping[str, Collection[str]]
    scales: Mapping[str, ColumnSchema]
    counted: NDArray[np.bool_] = field(repr=False)
    person: str | None = None
    given: tuple[str, ...] = ()

    def guarantee(self) -> Guarantee:
        unit = "person, with all their rows," if self.person else "row"
        limits = [
            "Every row is artificial. One that matches a real person does so by chance, or because "
            "such rows are common.",
            "What is true of many people shows, as it is meant to, and may suggest things about "
            "any one of them.",
            "Only counts over one, two or three columns were measured, with noise. Other "
            "relations, rare values and extremes are weakened or lost, and standard errors "
            "computed as if these rows were real are too small.",
            "The number of rows is a noisy count, or else was set by the job.",
        ]
        if self.person:
            limits.append(
                "Rows are not linked into people, and people with very many rows count for fewer."
            )
        if self.epsilon > WEAK_EPSILON:
            limits.insert(0, f"An ε of {self.epsilon:g} promises very little.")
        return Guarantee(
            kind="differential",
            statement=(
                f"Synthetic rows, ({self.epsilon:g}, {self.delta:g})-differentially private: "
                f"adding or removing any one {unit} changes the chance of any outcome by a factor "
                f"of at most e^{self.epsilon:g}, plus {self.delta:g}."
            ),
            parameters={
                "epsilon": self.epsilon,
                "delta": self.delta,
                "rho": self.ledger.rho,
                "unit": "person" if self.person else "row",
                "neighbours": "add or remove",
            },
            covers=tuple(self.public),
            assumptions=(
                f"Rows with the same {self.person}, in any letter case, are one person, and no "
                "person has two ids."
                if self.person
                else "One row is one person.",
                "This is the only run on these people that is published or chosen among. Each "
                "further run spends the budget again.",
                "The job's options and the columns' names were not chosen by looking at the rows.",
                *self.given,
                ACCEPTED_INPUT,
                "The columns' names are a header, and not the values of the file's first person.",
                "Noise and choices were drawn exactly, in whole numbers, from the operating "
                "system's randomness, so there is no floating-point noise to attack.",
            ),
            limits=tuple(limits),
        )

    def check(self, written: Written, data: Dataset) -> None:
        self._check_budget()
        self._check_sensitivity(data)
        if list(written.table) != list(self.public) or len(written.table) != self.rows:
            raise rejected("its columns and rows are not those that were synthesized")
        for name, public in self.public.items():
            allowed = {*public, *self.ledger.named.get(name, ()), "", OTHER}
            rest = strings([cell for cell in written.table[name].unique() if cell not in allowed])
            scale = self.scales.get(name)
            if len(rest) and (scale is None or np.isnan(scale.ends(rest)[0]).any()):
                raise rejected(f"{name!r} holds a value that is neither public nor paid for")

    def _check_budget(self) -> None:
        if type(self.ledger.randomness) is not SystemRandomness:
            raise rejected("its noise did not come from the operating system")
        # Earlier answers steered what was spent, so the proof needs the totals that were fixed.
        draws, rho, delta = self.ledger.draws, self.ledger.rho, self.ledger.delta
        if not (
            0 < math.fsum(own.rho for own in draws) <= rho
            and math.fsum(own.delta for own in draws) <= delta < self.delta
            and epsilon_for(rho, self.delta - delta) <= self.epsilon
        ):
            raise rejected(f"the noise that was drawn does not give ε = {self.epsilon:g}")

    def _check_sensitivity(self, data: Dataset) -> None:
        most = 1
        if self.person:
            ids = data.frame[self.person][self.counted].value_counts()
            people = ids.groupby(pd.Index(people_of(ids.index.astype(str)))).sum()
            if people.get("", 0):
                raise rejected("rows that name nobody were counted")
            most = np.max(people.to_numpy(), initial=1)
        if any(own.sensitivity < most for own in self.ledger.draws if not own.of_people):
            raise rejected("a person has more rows than the noise allows for")
