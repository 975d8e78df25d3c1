"""What the three network operators share: their setting, a walk's genes, and the release."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from anonopt.engine.operator import Operator, Plan
from anonopt.operators.network import routes
from anonopt.operators.network.pooling import Pool
from anonopt.operators.network.routes import Floats, Values
from anonopt.operators.network.statistics import Statistic
from anonopt.operators.network.users import Users
from anonopt.privacy.network.claims import NetworkBudget, Provenance
from anonopt.privacy.network.published import comparison
from anonopt.privacy.network.study import Account, Study, Trust
from anonopt.privacy.network.transcript import Draws, Transcript
from anonopt.privacy.noise import SimulatedRandomness
from anonopt.release.release import Figure, Release
from anonopt.search.scores import Scores
from anonopt.search.space import Gene, Genomes, Integer, Real, Space

CLOSING_HOPS = (0, 3, 10, 30, 100, 300, 1000)
#: Unless told otherwise, a walk asks about this many turns of a user at most.
MOST_MEAN_VISITS = 20
# Real genes are logarithms. Finer steps than this only chase the noise in a score.
_GRAIN = 0.1


@dataclass(frozen=True)
class Setting:
    """The requirement, whose the private rows are, and the options that were given, not tuned.

    users:   those who are protected: the study's users, or the people at its sites
    people:  how many those are, as far as that is public
    """

    study: Study
    frame: pd.DataFrame
    users: Users
    people: int
    provenance: Provenance = field(default_factory=Provenance)
    hops: int | None = None
    visits: int | None = None
    closing: int | None = None
    seed: int = 0

    @property
    def walks(self) -> bool:
        study = self.study
        return (study.trust, study.unit) == ("network", "user") and study.topology != "ring"


def scale(name: str, low: float, high: float, given: float | None = None) -> Real:
    """A gene on a logarithmic scale, which has no room to move if its value was given."""
    return Real(name, given or low, given or high, log=True)


def walk_genes(setting: Setting, most_hops: int) -> list[Gene]:
    """The hops, the cap as a multiple of a user's mean visits, and the closing hops."""
    users = setting.study.users
    most = min(users * (3 * setting.visits if setting.visits else MOST_MEAN_VISITS), most_hops)
    closes = setting.walks and setting.closing is None
    return [
        scale("hops", min(users, most / 4), most, setting.hops),
        scale("slack", 0.5, 3, 1 if setting.visits else None),
        Integer("closing", 0, len(CLOSING_HOPS) - 1 if closes else 0),
    ]


def walk_shape(setting: Setting, values: Values) -> dict[str, int]:
    hops = max(round(values["hops"]), 1)
    visits = setting.visits or max(round(values["slack"] * hops / setting.study.users), 1)
    closing = CLOSING_HOPS[values["closing"]] if setting.closing is None else setting.closing
    return {"hops": hops, "visits": visits, "closing": closing}


class NetworkOperator(Operator):
    """σ is solved from ε for each plan, so every plan is feasible and only its error differs."""

    task: ClassVar[str]
    result_name: ClassVar[str]
    file_name: ClassVar[str] = "estimate.json"
    patience = 300

    def __init__(self, setting: Setting, genes: Sequence[Gene]) -> None:
        self.setting, self.study, self.space = setting, setting.study, Space(genes)
        self._covering_hops: dict[int, int] = {}

    @abstractmethod
    def error(self, values: Values) -> float:
        """The error that these genes would give, judged without the private rows."""

    @abstractmethod
    def statistic(self, values: Values) -> Statistic:
        """What these genes compute, if it is done by pooling totals."""

    def pooled(self, pool: Pool) -> tuple[dict[str, Any], Draws, list[Floats]]:
        """One run on the private rows: its document, its noise, and each round's total."""
        statistic, draws = pool.statistic, pool.draws()
        totals = pool.simulate(statistic.step(self.setting.frame, self.setting.users), draws)
        return statistic.document(totals, pool.standard_error()), draws, totals

    def forecast(self, plan: Plan) -> str:
        error = self.error(self.space.decode(plan.genome))
        return f"The error to expect is about {error:,.6g} in all."

    def evaluate(self, genomes: Genomes) -> Scores:
        return Scores([self.error(self.space.decode(genome)) for genome in genomes])

    def warm_up(self) -> None:
        self.evaluate(self.starts()[:1])

    def repair(self, genomes: Genomes) -> Genomes:
        top = self.space.high
        coarse = top - np.rint((top - genomes) / _GRAIN) * _GRAIN
        return self.space.snap(np.where(self.space.is_real, coarse, genomes))

    def genomes(self, *guesses: Values) -> Genomes:
        """The legal genomes nearest to these values. A gene that is not named is at its top."""
        tops = self.space.decode(self.space.high)
        encoded = [self.space.encode(tops | dict(guess)) for guess in guesses]
        return self.repair(self.space.snap(np.array(encoded)))

    def covering_hops(self, visits: int) -> int:
        """About how many hops reach every user of a given graph `visits` times."""
        if visits not in self._covering_hops:
            randomness = SimulatedRandomness(self.setting.seed)
            holders = routes.counting_route(self.study, Account("walk", visits), randomness)
            self._covering_hops[visits] = len(holders)
        return self._covering_hops[visits]

    def baselines(self) -> dict[str, Study]:
        trusts: tuple[Trust, ...] = ("central", "local")
        return {t: replace(self.study, trust=t, topology="complete", colluders=1) for t in trusts}

    def publish(
        self,
        account: Account,
        transcript: Transcript | Draws,
        document: Mapping[str, Any],
        *,
        columns: Mapping[str, str],
        settings: Mapping[str, Any],
        measures: Mapping[str, Any],
        figures: Sequence[Figure],
        warnings: Sequence[str],
        limits: Sequence[str] = (),
    ) -> Release:
        study, provenance = self.study, self.setting.provenance
        claim = NetworkBudget(
            study, account, transcript, provenance, self.result_name, self.file_name
        )
        promise = claim.guarantee()
        published = None if account.noisers else comparison(study, account, self.task)
        note = "These are for the data's owner. They use the private rows and are not covered by ε."
        return Release(
            guarantee=replace(promise, limits=(*promise.limits, *limits)),
            claims=[claim],
            documents=claim.documents(self.task, document),
            columns=columns,
            plan={"operator": f"network {self.task}", **settings, **asdict(account)},
            measures={"note": note, **measures, "published_bound": published},
            figures=tuple(figures),
            warnings=(*warnings, *self._cautions(account)),
        )

    def _cautions(self, account: Account) -> list[str]:
        cautions = []
        if account.fallback:
            cautions.append(f"The noise is that of local privacy, because {account.fallback}.")
        if self.setting.provenance.tuning == "private":
            cautions.append("The settings were tuned on the private rows, and ε excludes that.")
        if self.study.delta * self.setting.people >= 1:
            cautions.append(
                f"delta is {self.study.delta:g}, which would allow one of {self.setting.people:,} "
                "users to be exposed outright. Choose it well below 1 / users."
            )
        return cautions


def cap_warnings(users: Users, cap: int) -> list[str]:
    if not (over := users.over(cap)):
        return []
    return [
        f"Each user counts for at most {cap:,} of its rows, which leaves out {over:,} of "
        f"{len(users.owners):,}. To count more, give --rows-per-user a limit that is public."
    ]


def baseline_report(error: float, baselines: Mapping[str, float]) -> tuple[list[Figure], list[str]]:
    """The standard error beside the baselines', and a warning if local trust would do better."""
    figures = [Figure("Standard error", f"{error:.4g}")]
    figures += [Figure(f"  under {trust} trust", f"{e:.4g}") for trust, e in baselines.items()]
    if error <= baselines["local"] * 1.01:
        return figures, []
    return figures, [
        f"--trust local would be more accurate here (standard error {baselines['local']:.4g} "
        f"against {error:.4g}), and it trusts nobody."
    ]
