"""The mechanism as an operator: the search tunes it in rehearsals, and the release runs it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from anonopt.engine.operator import Operator, Plan
from anonopt.operators.synthetic.curator import Curator
from anonopt.operators.synthetic.known import Known
from anonopt.operators.synthetic.options import SynthesizeOptions
from anonopt.operators.synthetic.publishing import Publisher
from anonopt.operators.synthetic.rehearsal import Rehearsal
from anonopt.operators.synthetic.rounds import Settings, finish, first_rows, play_rounds
from anonopt.operators.synthetic.survey import survey
from anonopt.release.release import Release
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes, Real, Space
from anonopt.tables.values import strings

_GENES = (
    Real("choice_share", 0.04, 0.25, log=True),
    Real("growth", 0.5, 4, log=True),
    Real("rounds", 0.6, 1.7, log=True),
    Real("bins", 0.5, 2, log=True),
    Real("caution", 0.2, 0.8, log=True),
    Real("temperature", 2, 8, log=True),
)
_TARGET_GENE = Real("target_weight", 1, 2, log=True)
#: Without enough public rows, this share of the rounds is played first, to make a stand-in.
_EARLY_SHARE, _FEWEST_PUBLIC_ROWS = 0.35, 2000
#: One rehearsal is a noisy guide. A plan at the far ends of all genes must gain this share over
#: the usual settings, and the finalists are tried again with other noise.
_RELUCTANCE, _SEARCH_SEED, _CONFIRMING_SEEDS = 0.1, 0, (1,)


class Synthesis(Operator):
    """Making one spends the first part of the budget: on the survey, and on early rounds."""

    objective_name = "marginal error in rehearsal"
    finalists, confirm_may_refuse = 2, False

    def __init__(
        self,
        options: SynthesizeOptions,
        curator: Curator,
        known: Mapping[str, Known],
        target: str | None,
        public: pd.DataFrame,
        notes: Sequence[str] = (),
    ) -> None:
        self.space = Space([*_GENES, _TARGET_GENE] if target else _GENES)
        self.size = options.rows
        self.target = list(known).index(target) if target else None
        self.survey = survey(curator, known)
        self.publisher = Publisher(options, curator, known, self.survey, notes)
        self.publisher.refuse_if_nothing_shows()
        domains, rho = self.survey.domains, curator.ledger.left
        rng = np.random.default_rng(options.seed)
        self.private, self.rows = curator.coded(domains), first_rows(self.survey, rng)
        if len(public) >= _FEWEST_PUBLIC_ROWS and public.shape[1] == len(known):
            stand_in = np.array([own.codes(strings(public[n])) for n, own in domains.items()])
        else:
            play_rounds(self.rows, self.survey, self.private, Settings(), self.target, _EARLY_SHARE)
            stand_in = self.rows.table
        self.rehearsal = Rehearsal.of(self.survey, stand_in, rho, curator.cap, self.target, rng)

    def __getstate__(self) -> dict[str, object]:
        """A cluster's workers only rehearse, so they are sent no private rows."""
        return {"space": self.space, "rehearsal": self.rehearsal}

    def starts(self) -> Genomes:
        return self.space.encode(asdict(Settings()))[None]

    def evaluate(self, genomes: Genomes) -> Scores:
        return self._scores(genomes, (_SEARCH_SEED,))

    def confirm(self, genomes: Genomes) -> Scores:
        return self._scores(genomes, _CONFIRMING_SEEDS)

    def _scores(self, genomes: Genomes, seeds: tuple[int, ...]) -> Scores:
        errors = [
            np.mean([self.rehearsal.error(Settings(**self.space.decode(own)), s) for s in seeds])
            for own in genomes
        ]
        away = (2 * (genomes - self.starts()) / (self.space.high - self.space.low)) ** 2
        return Scores(np.array(errors) * (1 + _RELUCTANCE * away.mean(axis=1)))

    def release(self, plan: Plan) -> Release:
        settings = Settings(**self.space.decode(plan.genome))
        play_rounds(self.rows, self.survey, self.private, settings, self.target)
        finish(self.rows, self.survey, self.size or round(self.survey.total))
        return self.publisher.release(self.rows, self.private, settings)
