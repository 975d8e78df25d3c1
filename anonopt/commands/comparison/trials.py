"""One trial: a method releases part of the rows, and the yardstick and the attacks measure it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from anonopt.commands.comparison.contenders import Contender, Settings, job_of
from anonopt.commands.comparison.options import CompareOptions
from anonopt.commands.comparison.stored import Baselines, Trial
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError
from anonopt.hierarchy.covers import definitions
from anonopt.kernels.compiling import timing_compiler
from anonopt.options.groups import ApplyOptions
from anonopt.release import gate
from anonopt.release.adversary import Adversary
from anonopt.release.attacked import assumed, people_by
from anonopt.release.release import Release
from anonopt.runs.job import Job
from anonopt.runs.loading import load
from anonopt.runs.result import Result
from anonopt.tables.dataset import Dataset
from anonopt.tables.vectors import Rows
from anonopt.utility.classifiers import model_name
from anonopt.utility.yardstick import Measured, Yardstick

LEAST_PEOPLE = 100
# A larger table is sampled: more rows change the figures little, and leave time for few trials.
MOST_ROWS = 80_000
# The upper end of a 95% interval lies this many standard errors above its figure.
_INTERVAL = 1.96


class Stopwatch:
    """It leaves compiling out, as every search does."""

    seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        started = perf_counter()
        compiling: list[float] = []
        try:
            with timing_compiler(compiling.append):
                yield
        finally:
            self.seconds = max(perf_counter() - started - sum(compiling), 0.0)


class Bench:
    """People are dealt into quarters. A heat is made from two and measured on the third; a final is
    made from those three, with another seed, and measured on the fourth."""

    def __init__(self, options: CompareOptions, data: Dataset, scheduler: Any) -> None:
        self.options, self._scheduler, self._qi = options, scheduler, data.roles["qi"]
        self._adversary = Adversary(data, options.seed)
        self._data = data
        owners = people_by(data.frame, data.column("person"))
        if (people := int(owners.max(initial=-1)) + 1) < LEAST_PEOPLE:
            raise InputError(
                f"A comparison holds rows out, so it needs at least {LEAST_PEOPLE} people; there "
                f"are {people:,}. Use anonymize or front."
            )
        place = np.random.default_rng(options.seed).permutation(people)[owners]
        sampled = place < max(people * MOST_ROWS / len(place), LEAST_PEOPLE)
        self._frame = data.frame.loc[sampled, list(data.columns(*data.roles))].reset_index(
            drop=True
        )
        self._quarter = place[sampled] % 4
        self.yardstick = Yardstick(
            self._frame[list(data.columns("qi", "sensitive", "target", "keep"))],
            data.column("target"),
            classifier=options.classifier,
            seed=options.seed,
            schema=data.schema,
        )

    def split(self, final: bool) -> tuple[Rows, Rows]:
        """The members, and the others."""
        held_out = 3 if final else 2
        return np.flatnonzero(self._quarter < held_out), np.flatnonzero(self._quarter == held_out)

    def baselines(self, final: bool) -> Baselines:
        yardstick, (members, others) = self.yardstick, self.split(final)
        fresh = Measured(yardstick, yardstick.frame.iloc[others], members).marginal_error(3)
        if yardstick.prediction is None:
            return Baselines(fresh_sample=fresh)
        return Baselines(
            score=yardstick.score_name,
            classifier=model_name(yardstick.classifier, regression=yardstick.score_name == "r2"),
            raw=yardstick.raw_score(members, others),
            blind_guess=yardstick.blind_score(members, others),
            fresh_sample=fresh,
        )

    def run(self, contender: Contender, settings: Settings, final: bool) -> Trial:
        clock = Stopwatch()
        with clock.running():
            trial = self._measured(contender, settings, final)
        found = {"ruled_out": self._objection(trial), "seconds": clock.seconds}
        return trial.model_copy(update=found)

    def _measured(self, contender: Contender, settings: Settings, final: bool) -> Trial:
        rows = self.split(final)
        members, others = (self._frame.iloc[own].reset_index(drop=True) for own in rows)
        job = job_of(contender.command, settings, self.options)
        job = job.changed(table=None, scheduler=self._scheduler)
        if final:
            job = job.changed(seed=self.options.seed + 1)
        data, tuner = job.load(members), Tuner(job.options)
        # Whether the choice was paid for is said of the comparison as a whole.
        release = replace(job.method.solve(job.options, data, tuner), unpaid=None)
        if release.table is None:
            raise InputError("It publishes no table.")
        guarantee = Result(job, data, release, {}).guarantee
        table, words = gate.as_written(release.table), definitions(release.hierarchies)
        everyone = pd.concat([members, others], ignore_index=True)
        mechanism = job.method.mechanism(release.plan, everyone)
        battery = self._adversary.battery(release, members, others, mechanism)
        measured = Measured(self.yardstick, table, rows[0], not release.artificial, words)
        auc, figures = battery.membership.auc, measured.likeness()
        if self.yardstick.target:
            projected = _applied(job, release, others) if measured.vectors else None
            figures["accuracy"], figures["accuracy_error"] = measured.score(rows[1], projected)
        elif measured.vectors:
            raise InputError("Vectors can be compared only by how well they predict a --target.")
        assumption = {"assumption": assumed(self._data, job.method.beyond_attacks())}
        return Trial.model_validate(
            {
                "method": contender.name,
                "command": contender.command,
                "settings": settings,
                **figures,
                "membership_auc": auc.value,
                "membership_auc_error": (auc.high - auc.value) / _INTERVAL,
                "guarantee": guarantee.kind,
                "verified": guarantee.verified,
                "statement": guarantee.statement,
                "not_covered": guarantee.not_covered,
                "attacks": battery.run().to_json() | assumption if final else None,
            }
        )

    def _objection(self, trial: Trial) -> str | None:
        """An AUC is a mean over people, so alone it would pass a release that exposes a few."""
        assert trial.membership_auc is not None and trial.membership_auc_error is not None
        if trial.guarantee == "none":
            return "it has no guarantee"
        if bare := [name for name in self._qi if name in trial.not_covered]:
            return f"its guarantee does not cover {', '.join(bare)}"
        if trial.attacks and trial.attacks["records_deduced"]:
            return "whole records can be deduced from it"
        limit = self.options.max_membership
        if limit is None or trial.membership_auc + trial.membership_auc_error <= limit:
            return None
        if trial.membership_auc <= limit:
            return f"its membership AUC is within a standard error of the limit of {limit:g}"
        return f"its membership AUC is past the limit of {limit:g}"


def _applied(job: Job, release: Release, rows: pd.DataFrame) -> pd.DataFrame:
    """The held-out rows' vectors, with new noise, as a user of the plan would get them."""
    options = ApplyOptions()
    data = load(options, job.method.needs_to_apply(release.plan, options), rows)
    table = job.method.apply(release.plan, options, data).table
    assert table is not None
    return gate.as_written(table)
