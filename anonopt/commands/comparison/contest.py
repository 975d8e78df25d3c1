"""Spend a comparison's budget: heats for as long as the race has hopes, and then the finals."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from anonopt.commands import registry
from anonopt.commands.comparison.contenders import EFFORT_STEP, Contender
from anonopt.commands.comparison.race import Entry, Mark, Race
from anonopt.commands.comparison.stored import Trial
from anonopt.commands.comparison.trials import Bench, Stopwatch
from anonopt.engine.budget import Budget
from anonopt.engine.outcome import Progress, Watch
from anonopt.engine.state import Arrays
from anonopt.engine.tuner import Tuner
from anonopt.errors import AnonoptError, RequirementError, VerificationError
from anonopt.parallel.faults import is_fault

#: A final has half as many rows again as a heat, and meets every attack.
FINAL_COST = 1.6
MOST_EFFORT, MOST_EFFORT_WITH_NO_BUDGET = 3, 1
MOST_RETREATS = 2
#: Differences in usefulness below this are mostly the luck of the draw.
NOISE = 0.003


class Contest:
    """`heats` and `finals` hold the trials. One that gave no release has only its `ruled_out`."""

    def __init__(self, bench: Bench, contenders: Sequence[Contender], tuner: Tuner) -> None:
        self._bench, self._contenders = bench, {own.name: own for own in contenders}
        self.budget = Budget(tuner.options.time, tuner.options.evaluations, tuner.stop)
        self.heats: dict[Entry, Trial] = {}
        self.finals: dict[Entry, Trial] = {}
        self.skipped: dict[str, str] = {}
        self._file = tuner.saved and tuner.saved.next_file("Contest", "race", contenders)
        self._earlier = (self._file and self._file.restore(_saved_trials)) or {}
        self._watch: Watch | None = None

    @property
    def seconds(self) -> float:
        return sum(own.seconds for own in (*self.heats.values(), *self.finals.values()))

    def run(self, watch: Watch | None) -> None:
        self._watch = watch
        with self.budget.ended_by_ctrl_c():
            race = self._run_heats()
            self._run_finals(race)

    def _run_heats(self) -> Race:
        rungs = {name: len(own.rungs) for name, own in self._contenders.items()}
        effort = MOST_EFFORT if self.budget.is_set else MOST_EFFORT_WITH_NO_BUDGET
        raw = self._bench.baselines(final=False).raw
        race = Race(rungs, 1.0 if raw is None else raw, NOISE, effort)
        while entry := race.ask(partial(self._affords, race)):
            if self.budget.interrupted and race.finalists():
                break
            race.marks[entry] = _mark(self._trial(entry, final=False))
            if entry.method in self.skipped:
                race = replace(race, rungs={n: rungs[n] for n in rungs if n not in self.skipped})
                race.marks = {e: mark for e, mark in race.marks.items() if e.method in race.rungs}
        return race

    def _affords(self, race: Race, entry: Entry) -> bool:
        """Whether there is time for this heat, and then for the finals that are sure to be run."""
        time, trials = self.budget.time, self.budget.evaluations
        if trials is not None and len(self.heats) >= trials:
            return False
        finals = FINAL_COST * sum(map(self._likely_seconds, race.leaders()))
        return time is None or self.seconds + self._likely_seconds(entry) + finals <= time

    def _likely_seconds(self, entry: Entry) -> float:
        """At most half of a trial at the first effort is its search; the rest is measuring."""
        own = [known for known in self.heats if known.method == entry.method]
        nearest = min(
            own, key=lambda known: (abs(known.effort - entry.effort), -self.heats[known].seconds)
        )
        return self.heats[nearest].seconds * (EFFORT_STEP / 2) ** (entry.effort - nearest.effort)

    def _run_finals(self, race: Race) -> None:
        leaders, time = race.leaders(), self.budget.time
        for entry in race.finalists():
            ends_at = self.seconds + FINAL_COST * self._likely_seconds(entry)
            is_late = self.budget.interrupted or (entry not in leaders and time and ends_at > time)
            if not (is_late and self._has_winner):
                self._trial(entry, final=True)
        for entry in leaders:
            if race.marks[entry].is_safe:
                self._retreat(entry)

    def _retreat(self, entry: Entry) -> None:
        """A heat may have been within the limit by luck. Its next stricter rung may still win."""
        for _ in range(min(MOST_RETREATS, entry.rung)):
            final, time = self.finals.get(entry), self.budget.time
            if final is None or final.ruled_out is None or final.membership_auc is None:
                return
            rivals = [own.usefulness for own in self.finals.values() if own.ruled_out is None]
            is_late = self.budget.interrupted or (time and self.seconds + final.seconds > time)
            if rivals and (is_late or max(rivals) >= final.usefulness):
                return
            entry = entry._replace(rung=entry.rung - 1)
            self._trial(entry, final=True)

    @property
    def _has_winner(self) -> bool:
        return any(trial.ruled_out is None for trial in self.finals.values())

    def _trial(self, entry: Entry, *, final: bool) -> Trial:
        key = json.dumps([final, *entry])
        if key not in self._earlier:
            self._earlier[key] = self._attempt(entry, final)
            if self._file:
                self._file.save(lambda: _arrays(self._earlier))
        trial, is_unfit = self._earlier[key]
        (self.finals if final else self.heats)[entry] = trial
        if is_unfit:
            self.skipped[entry.method] = str(trial.ruled_out)
        if self._watch:
            safe = [own.usefulness for own in self.heats.values() if own.ruled_out is None]
            used = self.budget.time and min(self.seconds / self.budget.time, 1.0)
            count = len(self.heats) + len(self.finals)
            self._watch(Progress(count, self.seconds, max(safe, default=None), used))
        return trial

    def _attempt(self, entry: Entry, final: bool) -> tuple[Trial, bool]:
        """The trial, and whether it showed that the method does not fit the job at all."""
        contender, clock = self._contenders[entry.method], Stopwatch()
        settings = contender.settings(entry.rung, entry.effort)
        try:
            with clock.running():
                return self._bench.run(contender, settings, final), False
        except AnonoptError as error:
            if is_fault(error):
                raise
            reason = str(error)
            is_too_strict = isinstance(error, RequirementError) and not isinstance(
                error, VerificationError
            )
        except Exception as error:
            # Another package's bug should not cost the user the other methods.
            if contender.command in registry.BUILT_IN or isinstance(error, OSError | MemoryError):
                raise
            reason, is_too_strict = f"It failed with {error!r}.", False
        failed = Trial(
            method=contender.name,
            command=contender.command,
            settings=settings,
            ruled_out=reason,
            seconds=clock.seconds,
        )
        return failed, not is_too_strict


def _mark(trial: Trial) -> Mark:
    if trial.membership_auc is None:
        return Mark()
    return Mark(trial.usefulness, trial.membership_auc, trial.ruled_out is None)


def _arrays(trials: dict[str, tuple[Trial, bool]]) -> Arrays:
    plain = {key: [trial.model_dump(mode="json"), unfit] for key, (trial, unfit) in trials.items()}
    return {"trials": np.array(json.dumps(plain))}


def _saved_trials(arrays: Arrays) -> dict[str, tuple[Trial, bool]]:
    plain = json.loads(str(arrays["trials"]))
    return {key: (Trial.model_validate(own), bool(unfit)) for key, (own, unfit) in plain.items()}
