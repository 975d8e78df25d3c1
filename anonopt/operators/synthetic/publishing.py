"""Fitted rows as a release: its cells, its claim, and what its readers and its owner are told."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from anonopt.errors import RequirementError
from anonopt.operators.synthetic.candidates import judged
from anonopt.operators.synthetic.curator import CodedRows, Curator
from anonopt.operators.synthetic.fitting import Rows
from anonopt.operators.synthetic.known import Known
from anonopt.operators.synthetic.options import SynthesizeOptions
from anonopt.operators.synthetic.rounds import Settings
from anonopt.operators.synthetic.survey import Survey
from anonopt.privacy.synthetic import OTHER, WEAK_EPSILON, SyntheticRows
from anonopt.release.release import Figure, Release
from anonopt.tables.columns import a_few

#: A column is warned of if this share of its rows have values that could not be named.
_MUCH_UNNAMED = 0.1
#: With fewer rows than this many σ of noise, a table is refused, or warned of.
_DROWNED, _BLURRED = 6, 50
_REMEDY = (
    "List the values with --order, --hierarchies or --public, say what a column holds with --kind, "
    "synthesize fewer columns, or raise --epsilon."
)
_PLURALS = {"number": "numbers", "date": "dates", "time": "times"}


@dataclass(frozen=True)
class Publisher:
    options: SynthesizeOptions
    curator: Curator
    known: Mapping[str, Known]
    survey: Survey
    notes: Sequence[str]

    def refuse_if_nothing_shows(self) -> None:
        if self._clarity < _DROWNED or min(self._unnamed.values()) > 1 - _MUCH_UNNAMED:
            raise RequirementError(
                f"At ε = {self.options.epsilon:g}, the noise hides the values of every column: the "
                f"table has too few rows for that, or too many different values. {_REMEDY}"
            )

    def release(self, rows: Rows, private: CodedRows, settings: Settings) -> Release:
        domains, ledger = self.survey.domains, self.curator.ledger
        cells = zip(domains.items(), rows.table, strict=True)
        table = pd.DataFrame({name: own.drawn(codes, rows.rng) for (name, own), codes in cells})
        measured = [[private.names[axis.column] for axis in own] for own in rows.measurements]
        errors = self._errors(rows, private)
        figures = [Figure("Rows", f"{len(table):,}", f"{len(self.curator.counted):,}")]
        figures += [
            Figure(
                f"Error in {name}",
                f"{own['release']:.3f} (unrelated columns: {own['independent']:.3f})",
            )
            for name, own in errors.items()
        ]
        return Release(
            table=table,
            artificial=True,
            claims=[self._claim(len(table))],
            columns={name: self._treatment(name, measured) for name in domains},
            plan={
                "operator": "synthesize",
                "settings": asdict(settings),
                "rows_per_person": self.curator.cap,
                "marginals": [names for names in measured if len(names) > 1],
            },
            measures={
                "rows": len(table),
                "marginal_error": errors,
                "ledger": [
                    {"kind": own.kind, "about": own.about, "rho": own.rho, "delta": own.delta}
                    for own in ledger.draws
                ],
            },
            figures=tuple(figures),
            warnings=(*self._alarms(), *self.notes, *self._warnings()),
            alarms=tuple(self._alarms()),
        )

    def _claim(self, rows: int) -> SyntheticRows:
        sources = {own.source for own in self.known.values()}
        given = []
        if sources & {"the job", "its hierarchy"}:
            given.append(
                "The values that the job and the hierarchies list are public, and were not taken "
                "from these rows."
            )
        if self.options.public is not None:
            given.append("The public table is about other people, and needs no protection.")
        return SyntheticRows(
            self.options.epsilon,
            self.options.delta,
            self.curator.ledger,
            rows,
            public={name: own.names for name, own in self.known.items()},
            scales={n: own.scale.schema for n, own in self.survey.domains.items() if own.scale},
            counted=self.curator.counted,
            person=self.curator.person,
            given=tuple(given),
        )

    def _treatment(self, name: str, measured: list[list[str]]) -> str:
        domain = self.survey.domains[name]
        what = _PLURALS[str(domain.scale.schema.kind)] if domain.scale else "categories"
        source = self.known[name].source
        text = f"artificial {what}, " + (f"from {source}" if source else "found under ε")
        if self._unnamed[name]:
            text += f"; {OTHER if domain.rest else 'a blank'} is any other value"
        partners = {other for names in measured if name in names for other in names} - {name}
        return f"{text}; measured with {len(partners) or 'none'} of the other columns"

    @property
    def _clarity(self) -> float:
        """The number of rows, in standard deviations of the noise on a column's counts."""
        return self.survey.total / min(own.sigma for own in self.survey.columns.values())

    @property
    def _unnamed(self) -> dict[str, float]:
        """By column, the noisy share of rows whose values the domain lacks."""
        return {n: own[-1] for n, own in zip(self.survey.columns, self.survey.shares, strict=True)}

    def _errors(self, rows: Rows, private: CodedRows) -> dict[str, Any]:
        """These are measured on the private rows with no noise, so they are for the owner alone."""
        independent = rows.rng.permuted(rows.table[:, :100_000], axis=1)
        return {
            name: {
                "release": private.exact_error(marginals, rows.table),
                "independent": private.exact_error(marginals, independent),
            }
            for name, order in (("pairs", 2), ("triples", 3))
            if (marginals := judged(self.survey, order, rows.rng))
        }

    def _alarms(self) -> list[str]:
        options, found = self.options, []
        if options.epsilon > WEAK_EPSILON:
            found.append(f"An ε of {options.epsilon:g} promises very little. 1 is usual.")
        if options.delta * self.survey.total / self.curator.cap > 0.1:
            found.append(
                f"A δ of {options.delta:g} is too large to mean much: it should be far less than 1 "
                "over the number of people."
            )
        return found

    def _warnings(self) -> list[str]:
        found = []
        if self._clarity < _BLURRED:
            found.append(
                f"The table has few rows for this ε: noise moves each share by "
                f"{1 / self._clarity:.0%} of the rows or more. Synthesize fewer columns."
            )
        blank = [n for n, own in self.survey.domains.items() if own.scale]
        lost = [name for name, share in self._unnamed.items() if share > _MUCH_UNNAMED]
        if lost:
            written = " or ".join(dict.fromkeys("blank" if n in blank else OTHER for n in lost))
            found.append(
                f"Many rows of {a_few(lost)} have values that are neither public nor common enough "
                f"to show through the noise, and came out as {written}. {_REMEDY}"
            )
        if left_out := len(self.curator.counted) - int(self.curator.counted.sum()):
            found.append(
                f"{left_out:,} rows were not counted: they have no {self.curator.person}, or are "
                f"past a person's {self.curator.cap:,}. --rows-per-person sets that limit."
            )
        return found
