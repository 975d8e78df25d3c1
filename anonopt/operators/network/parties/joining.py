"""The method behind `anonopt network join`, and the terms that a party reads first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from anonopt.engine.method import Method
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError
from anonopt.operators.network.base import cap_warnings
from anonopt.operators.network.parties.identity import fingerprint, read_certificate
from anonopt.operators.network.parties.ledger import Ledger
from anonopt.operators.network.parties.links import Links
from anonopt.operators.network.parties.options import JoinOptions
from anonopt.operators.network.parties.protocol import Side, is_due
from anonopt.operators.network.parties.study_file import StudyFile
from anonopt.operators.network.routes import Floats
from anonopt.operators.network.statistics import Descent, Sum
from anonopt.operators.network.users import Users
from anonopt.parallel.faults import FaultError
from anonopt.privacy.network.claims import NetworkBudget, Provenance
from anonopt.privacy.network.transcript import Draws
from anonopt.privacy.network.verify import verify_transcript
from anonopt.release.release import Figure, Release
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs
from anonopt.tables.schema import with_plain_numbers

_AGAIN = "Run the same command again to go on: no more ε is spent, and no step is answered anew."


@dataclass(frozen=True)
class Join(Method[JoinOptions]):
    study: StudyFile
    command, options = "network join", JoinOptions

    def needs(self, options: JoinOptions) -> Needs:
        roles = {"columns": self.study.statistic.columns, "user": self.study.user}
        return Needs(
            roles, as_named=True, copied=("user",), spends_epsilon=True, key_file=options.key
        )

    def arguments(self, options: JoinOptions) -> None:
        return None

    def terms(self, options: JoinOptions) -> list[str]:
        study, ledger, me = self.study, self._ledger(options), self._place(options)
        guarantee, (epsilon, delta) = self._claim(study.pool.draws()).guarantee(), ledger.total()
        statistic = study.statistic
        cost = "has already spent" if ledger.has_spent else "spends"
        expected = (
            f"The standard error will be {study.pool.standard_error():,.4g}, besides any bias. A "
            f"{study.protect} counts as {statistic.rows_per_user:,} of its rows at most."
            if not isinstance(statistic, Descent)
            else f"The drafter says of the model: {study.forecast or 'nothing.'}"
        )
        return [
            f"Study {study.fingerprint[:16]}: every party gets, and may publish, "
            f"{statistic.description}.",
            guarantee.statement,
            f"  This δ allows one {study.protect} in {1 / study.delta:,.0f} to be exposed.",
            *(f"  It assumes: {sentence}" for sentence in guarantee.assumptions),
            *(f"  Its limits: {sentence}" for sentence in guarantee.limits),
            expected,
            *(
                f"  {party.name:<16}{party.address:<24}certificate "
                f"{fingerprint(party.certificate)}{'  (you)' if place == me else ''}"
                for place, party in enumerate(study.parties)
            ),
            f"This study {cost} ε = {study.epsilon:g}, δ = {study.delta:g}. With it, the ledger "
            f"{ledger.path} comes to ε = {epsilon:g}, δ = {delta:g}.",
            "  That total is no stronger than its weakest study: if one took each row for a "
            "person, it holds for one row, and if one withstood no colluders, neither does it.",
        ]

    def solve(self, options: JoinOptions, data: Dataset, tuner: Tuner) -> Release:
        study, pool, ledger = self.study, self.study.pool, self._ledger(options)
        statistic, me, draws = study.statistic, self._place(options), pool.draws()
        people = Users.within(data.frame, study.user)
        if study.protect == "party":
            people = Users(np.zeros(data.rows, np.int64), 1)
        step = statistic.step(with_plain_numbers(data.frame, data.schema), people)
        table = data.checksum(data.columns(*data.roles))

        def turn(totals: Sequence[Floats]) -> list[int]:
            ledger.spend(table)
            contribution = pool.contribution(me, step(totals), draws)
            if me in pool.noisers:  # Checked now, since what has been sent cannot be taken back.
                draws.expected += statistic.width
                verify_transcript(pool.study, pool.account, {}, draws)
            return contribution

        warnings = (
            [] if isinstance(statistic, Descent) else cap_warnings(people, statistic.rows_per_user)
        )
        links = Links(ledger, me, options.key, options.wait, partial(is_due, pool, me))
        with (
            ledger.held(table, options.budget),
            links.opened(options.listen or study.parties[me].address),
        ):
            side = Side(pool, me, links, ledger)
            try:
                side.roll_call()
                totals = side.totals(turn)
            except FaultError as error:
                error.add_note(_AGAIN if ledger.has_spent else "No ε has been spent.")
                raise
            try:
                links.flush()
            except FaultError as error:
                warnings.append(f"Others may still lack the result. {error} {_AGAIN}")
        claim, error_of_each = self._claim(draws), pool.standard_error()
        document = statistic.document(totals, error_of_each) | {"study": study.fingerprint}
        figures = (
            []
            if isinstance(statistic, Descent)
            else [Figure("Standard error", f"{error_of_each:.4g}")]
        )
        if isinstance(statistic, Sum):
            figures.insert(0, Figure("Sum", f"{document['value']:,.8g}"))
        return Release(
            claims=[claim],
            documents=claim.documents(statistic.task, document),
            columns=dict.fromkeys(statistic.columns, "pooled with the other parties', with noise"),
            plan={"operator": f"network {statistic.task}", "study": study.model_dump()},
            measures={"rows": data.rows, "ledger_epsilon": ledger.total()[0]},
            figures=tuple(figures),
            warnings=tuple(warnings),
        )

    def _claim(self, draws: Draws) -> NetworkBudget:
        study, pool = self.study, self.study.pool
        is_by_row = study.protect == "person" and study.user is None
        provenance = Provenance(study.tuning, dealt=is_by_row, real=True, user=study.user)
        names: tuple[str, str] = study.statistic.task, "estimate.json"
        if isinstance(study.statistic, Descent):
            names = "model", "model.json"
        return NetworkBudget(pool.study, pool.account, draws, provenance, *names)

    def _ledger(self, options: JoinOptions) -> Ledger:
        return Ledger(options.ledger or options.key.resolve().with_suffix(".ledger"), self.study)

    def _place(self, options: JoinOptions) -> int:
        if (place := self.study.place_of(read_certificate(options.key))) is None:
            raise InputError(
                f"The certificate of {options.key} is not in this study. Use the key whose "
                "certificate the drafter had, or ask for a new study."
            )
        return place
