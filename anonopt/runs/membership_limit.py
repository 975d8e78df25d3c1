"""Hold a run to `max_membership`: turn a method's dials until a rehearsal passes the attack.

A dial's step runs from 0, the job as it was given, upwards. Every dial is scaled so that the
attacker's advantage falls about as 1 / (1 + step), and the cheap estimate of where to turn it is
that curve, fitted to the rehearsals so far. These all attack with one third of the people. The
step that they suggest is then confirmed with the other thirds, who have guided nothing. If the
real release turns out to tell more than those rehearsals, the dial is turned further.
"""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from anonopt.attacks.battery import Battery
from anonopt.attacks.rates import FALSE_POSITIVES, Rate, most_true_positives
from anonopt.engine.method import Dial
from anonopt.errors import InputError, RequirementError
from anonopt.privacy.risk import narrowing_by_dates
from anonopt.release.rehearsed import Rehearsal
from anonopt.release.release import Figure, Release
from anonopt.runs.rehearsal import Made, Stage
from anonopt.tables.dataset import Dataset
from anonopt.tables.vectors import Flags

_FOLDS, _GUIDES, _CONFIRMATIONS = 3, 4, 6
#: A guide whose excess is this near 1 is the last. A step that fails is raised by at least as much.
_NEAR = 0.15
#: A confirmed step whose excess is no more than this gives up detail for nothing.
_ROOMY = 0.92
#: Shares of the budget. A longer search may leak more, so a confirming one has half of the effort
#: per row that the real one has.
_GUIDING, _REAL = 0.04, 0.4
_CONFIRMING = _REAL / 2 * (1 - 1 / _FOLDS)
#: One fold confirms if it has this many others; else two do.
_ENOUGH_OTHERS = 12_000
#: A rehearsal passes if it is a standard error under the limit, and its 95% interval goes no more
#: than this above. The dial aims lower by the second figure, in standard errors.
_TOLERANCE, _ROOM = 0.003, 0.6
_LEAST_SAMPLE, _GREATEST_STEP = 0.25, 200.0


@dataclass(frozen=True)
class Setting:
    """Changed options, and the share of the people who are drawn."""

    changed: dict[str, Any] = field(default_factory=dict)
    share: float = 1.0


@dataclass
class Trial:
    """A setting's releases, and the attacks on them, with each of these folds as the others.

    drift:  what a real release with this setting added to the AUC, once there has been one
    """

    setting: Setting
    made: Sequence[Made]
    folds: Sequence[int]
    attacks: Sequence[Battery]
    drift: float = 0.0

    @property
    def auc(self) -> Rate:
        return Rate.pooled([own.membership.auc for own in self.attacks]).raised(self.drift)

    @property
    def true_positives(self) -> Rate:
        return Rate.pooled([own.membership.true_positives for own in self.attacks])

    def loss(self, share: float) -> float:
        """With only this share drawn. A row that is left out has lost everything."""
        return 1 - share * (1 - self.made[-1][0].measures.get("loss", 0.0))


class MembershipLimit:
    def __init__(self, stage: Stage, *, may_sample: bool = True) -> None:
        if stage.data.under_epsilon:
            raise InputError(
                "max_membership cannot be used with epsilon: settings that are chosen by attacking "
                "the private rows would spend privacy. Lower epsilon; --attack shows its effect."
            )
        self._stage, self._limit = stage, stage.options.max_membership
        self._sends_rows_alone = stage.method.sends_rows_alone(stage.options)
        # in-order.csv has a line for each row of the table, and a sample has not. Nor would a
        # survey's weights still sum to its population.
        is_weighted = stage.data.column("sample_weight") is not None
        self._may_sample = may_sample and not stage.options.keep_order and not is_weighted
        # Whoever knew the seed could tell who was drawn, so the lots come from the system.
        self._lots = stage.lots(np.random.default_rng(secrets.randbits(128)))
        self._solved: dict[str, tuple[Release, dict[str, Any]]] = {}
        self._trials: list[Trial] = []
        members, others = (max(len(set(stage.people[own])), 1) for own in stage.split(0, _FOLDS))
        self._confirming = (1,) if others >= _ENOUGH_OTHERS else (1, 2)
        error = np.sqrt((1 / members + 1 / others) / 12 / len(self._confirming))
        self._bar = self._limit - max(error, 1.96 * error - _TOLERANCE)
        self._aim = self._bar - _ROOM * error
        if self._aim < 0.5 + error / 2:
            least = np.ceil(100 * (0.5 + error / 2 + self._limit - self._aim)) / 100
            raise RequirementError(
                f"{stage.people.max() + 1:,} people are too few to show that an AUC is at most "
                f"{self._limit:g}: chance alone moves it by {2 * error:.2f}. "
                f"Raise --max-membership to {least:g} or more."
            )

    def release(self) -> tuple[Release, Dataset]:
        """The release, and the rows from which it was made."""
        while True:
            trial = self.confirmed()
            drawn = self._lots < trial.setting.share
            release = self._real(trial, drawn)
            if self._passes(trial):
                break
        stage = replace(self._stage, data=self._stage.part(drawn))
        rehearsal = self.rehearsal(trial, release)
        if not drawn.all() and "loss" in release.measures:
            loss = 1 - drawn.mean() * (1 - release.measures["loss"])
            whole = Figure("Information loss, with the rows not drawn", f"{loss:.4f}", "0")
            figures = tuple(whole if f.label == "Information loss" else f for f in release.figures)
            release = replace(release, measures={**release.measures, "loss": loss}, figures=figures)
        return rehearsal.added_to(replace(release, undrawn=int((~drawn).sum()))), stage.data

    def _real(self, trial: Trial, drawn: Flags) -> Release:
        """The release of these rows with the trial's setting. The trial learns its drift."""
        stage, setting = self._stage, trial.setting
        if self._sends_rows_alone:
            release, record = self._solved[repr(setting)]
            stage.tuner.record.update(record)
            return release
        options = stage.budgeted(_REAL, setting.changed)
        # A resumed run may come to other settings, which a saved search would not fit.
        saved = stage.tuner.saved if setting == Setting() else None
        tuner = replace(stage.tuner, options=options, saved=saved)
        release = stage.method.solve(options, stage.part(drawn), tuner)
        _refuse_telling_dates(release)
        # Those who were not drawn are told no better than by chance.
        of_drawn = 0.5 + (trial.auc.value - trial.drift - 0.5) / setting.share
        trial.drift = setting.share * stage.drift(trial.made, of_drawn, (release, drawn))
        return release

    def confirmed(self) -> Trial:
        """The least lossy setting whose rehearsal passed."""
        passed: list[Trial] = []
        refusals: list[RequirementError] = []
        for dial in [*self._stage.method.dials(self._stage.options), None]:
            if dial is None and not self._is_worth_sampling(passed):
                break
            try:
                passed += self._turn(dial)
            except RequirementError as refusal:
                refusals.append(refusal)
            if passed and passed[0].setting == Setting():
                break
        if passed:
            return min(passed, key=lambda trial: trial.loss(trial.setting.share))
        if self._stage.tuner.stop.is_set() or (not self._trials and self._sends_rows_alone):
            raise refusals[0] if refusals else RequirementError("The run was stopped.")
        if not self._trials:
            raise RequirementError(f"A rehearsal on two thirds of the rows failed. {refusals[0]}")
        best = min(self._trials, key=lambda trial: (self._passes(trial), self._excess(trial)))
        raise RequirementError(
            f"No release was found whose membership AUC is at most {self._limit:g}, with room for "
            f"chance, and that exposes at most {most_true_positives(self._limit):.1%} of members "
            f"at 1% false alarms. The closest has {best.auc.value:.3f} and "
            f"{best.true_positives.value:.1%}. Raise --max-membership, or relax another limit."
            + "".join(
                f" {link} shows which rows belong together, so leaving it out may help."
                for link in best.attacks[0].links
            )
        )

    def rehearsal(self, trial: Trial, release: Release | None = None) -> Rehearsal:
        """All the attacks on the trial that passed, and the words for what they show."""
        found, auc = trial.attacks[0].run(), trial.auc
        changed, share = trial.setting.changed, trial.setting.share
        found = found.with_membership(auc, trial.true_positives)
        drawn = replace(self._stage, data=self._stage.part(self._lots < share))
        deduced = drawn.deduced(release, found.records_deduced) if release else None
        rehearsal = Rehearsal.of(found, self._stage.assumption, deduced)
        words = [f"{name} = {value or 'default'}" for name, value in changed.items()]
        chosen = ", ".join([*words, f"a sample of {share:.0%}"] if share < 1 else words)
        rehearsal.figures[f"Chosen for an AUC of at most {self._limit:g}"] = chosen or "no change"
        rehearsal.measures.update(limit=self._limit, chosen=changed, sampled_share=share)
        measured = (
            "Membership was measured, not proven. These settings were rehearsed on "
            f"{found.members:,} of the people. The best attacker tried, who knew a person's "
            f"{', '.join(found.known)}, told them from the rest with an AUC of {auc.value:.3f} "
            f"(95%: {auc.low:.3f} to {auc.high:.3f}; the limit is {self._limit:g}, and chance is "
            "0.5). That is an average: unusual people are easier to tell, and an attacker who "
            "knows more, or holds a register of everybody, may do better."
        )
        if assumption := rehearsal.measures["assumption"]:
            measured += f" {assumption}"
        if release is None or not self._sends_rows_alone:
            measured += (
                " This release itself was not attacked with real outsiders. It was searched anew, "
                "for longer and on more rows, and may tell more."
            )
        if round(trial.drift, 3):
            measured += f" The AUC includes {trial.drift:.3f} for that, as an estimate."
        sampled = (
            f"Only a secret random {share:.0%} of the people were drawn, so multiply counts by "
            f"{1 / share:.2f}. The membership AUC is about being in the whole table, and relies on "
            "that secret; those who were drawn are more exposed than it says."
        )
        notes = [sampled] if share < 1 else []
        if found.informed and found.informed.value > self._limit:
            notes.append(
                f"The limit of {self._limit:g} does not bind anybody who knows, or can work out, "
                f"a person's {', '.join(found.also_known)}, which the release shows unchanged. An "
                f"attacker who knew that too reached an AUC of {found.informed.value:.3f}."
            )
        return replace(rehearsal, limits=(measured, *notes), warnings=(*rehearsal.warnings, *notes))

    def _turn(self, dial: Dial | None) -> list[Trial]:
        """The trial at which this dial passes, if any. None is the dial that draws a sample."""
        excesses: dict[float, float] = {}
        refuted: dict[float, float] = {}
        # If there has been no trial, the job has no plan as it stands.
        step = 1.0 if dial is None and not self._trials else 0.0
        guides = confirmations = 0
        while confirmations < _CONFIRMATIONS:
            setting = self._setting(dial, step)
            is_stuck = step > 0 and dial is not None and setting == Setting(dial(0.0))
            if is_stuck or setting.share < _LEAST_SAMPLE or step > _GREATEST_STEP:
                break
            # Guides go on until one has come near the aim, from which the estimate is good.
            is_guided = confirmations > 0 or guides >= _GUIDES
            is_guided |= any(abs(np.log(excess)) < _NEAR for excess in excesses.values())
            if not is_guided:
                trial, guides = self._trial(setting, (0,), _GUIDING), guides + 1
                excesses[step] = self._excess(trial)
            # A step that passes is kept if there is none below it, or if each costs a whole run.
            if is_guided or (self._passes(trial) and (step == 0 or self._sends_rows_alone)):
                trial = self._trial(setting, self._confirming, _CONFIRMING)
                if self._passes(trial):
                    return [self._loosened(dial, step, trial)]
                refuted[step], confirmations = self._excess(trial), confirmations + 1
            least = step * (1 + _NEAR * 2 ** (confirmations - 1)) if confirmations else 0.0
            step = max(_next_step(excesses, refuted), least)
            # k is a whole number, so a small turn may change nothing.
            while confirmations and step < _GREATEST_STEP and self._setting(dial, step) == setting:
                step *= 1 + _NEAR
        return []

    def _loosened(self, dial: Dial | None, step: float, passed: Trial) -> Trial:
        """Short guides often overshoot, so below a step with much room one more is tried."""
        excess = self._excess(passed)
        if step == 0 or self._sends_rows_alone or excess > _ROOMY:
            return passed
        lower = max((1 + step) * excess / ((1 + _ROOMY) / 2) - 1, step / 2)
        try:
            trial = self._trial(self._setting(dial, lower), self._confirming, _CONFIRMING)
        except RequirementError:
            return passed
        return trial if self._passes(trial) else passed

    def _setting(self, dial: Dial | None, step: float) -> Setting:
        if dial is not None:
            return Setting(dial(step))
        if step == 0:
            return Setting()
        share = np.floor(100 / (1 + step)).item() / 100
        # A search that estimates the leak itself may allow what the sample will thin out.
        looser = {"max_membership": round(min(0.5 + (self._limit - 0.5) * (1 + step), 1.0), 3)}
        return Setting(looser if self._sends_rows_alone else {}, share)

    def _trial(self, setting: Setting, folds: Sequence[int], effort: float) -> Trial:
        stage, made, attacks = self._stage, [], []
        for known in self._trials:
            if known.setting == setting and known.folds == folds:
                return known
        for fold in folds:
            members, others = stage.split(fold, _FOLDS)
            drawn = self._lots < setting.share
            if self._sends_rows_alone:
                release = self._whole(setting, drawn)
            else:
                drawn &= members
                release = stage.solve(drawn, effort, setting.changed)
            if release.table is None:
                raise InputError("max_membership is for tables, and this method releases none.")
            _refuse_telling_dates(release)
            made.append((release, drawn))
            attacks.append(stage.attack(release, drawn, members, others))
            for spot in attacks[-1].blind_spots():
                raise InputError(f"The limit on membership cannot be checked. {spot}")
        self._trials.append(Trial(setting, made, folds, attacks))
        return self._trials[-1]

    def _whole(self, setting: Setting, drawn: Flags) -> Release:
        """Where rows are sent one by one, the real release is attacked, less the others' rows."""
        if repr(setting) not in self._solved:
            options = self._stage.budgeted(1.0, setting.changed)
            tuner = replace(self._stage.tuner, options=options, saved=None, record={})
            release = self._stage.method.solve(options, self._stage.part(drawn), tuner)
            self._solved[repr(setting)] = release, tuner.record
        return self._solved[repr(setting)][0]

    def _passes(self, trial: Trial) -> bool:
        is_even = trial.true_positives.low <= most_true_positives(self._limit)
        return trial.auc.value <= self._bar and is_even

    def _excess(self, trial: Trial) -> float:
        """The attacker's advantage over that at which the dial aims."""
        exposed = (trial.true_positives.low - FALSE_POSITIVES) / (
            0.9 * (most_true_positives(self._limit) - FALSE_POSITIVES)
        )
        return float(max((trial.auc.value - 0.5) / (self._aim - 0.5), exposed, 0.05))

    def _is_worth_sampling(self, passed: Sequence[Trial]) -> bool:
        if not self._may_sample or self._stage.tuner.stop.is_set():
            return False
        if not passed:
            return True
        plain = self._trials[0]
        loss = plain.loss(min(1 / self._excess(plain), 1.0))
        return loss < min(trial.loss(1.0) for trial in passed) - 0.01


def _refuse_telling_dates(release: Release) -> None:
    """No dial hides an age that a shifted birth date tells, so the user must mend the job."""
    counts = release.measures.get("generalization", release.measures)
    if causes := narrowing_by_dates(counts):
        raise InputError(
            f"The limit on membership cannot be held. {' '.join(causes)} "
            f"Leave {', '.join(counts['narrowed_by_dates'])} out, or name it in --qi instead."
        )


def _next_step(guides: dict[float, float], refuted: dict[float, float]) -> float:
    """Where the excess should be 1. Its inverse is about linear in the step.

    The guides' third of the people may be lucky, so once others have refuted a step, the guides
    give only the slope.
    """
    steps, inverses = np.array([*guides]), 1 / np.array([*guides.values()])
    slope = inverses[0] / (1 + steps[0])
    if len(steps) > 1:
        turns = steps - steps[0]
        fitted = (inverses - inverses[0]) @ turns / (turns @ turns)
        slope = float(np.clip(fitted, slope / 5, slope * 5))
    if refuted:
        steps, inverses = np.array([*refuted]), 1 / np.array([*refuted.values()])
        slope = min(slope, float(np.mean(inverses / (1 + steps))))
    # The line is laid through the trials that came nearest, since the curve bends.
    weights = 1 / (np.log(inverses) ** 2 + 0.02)
    return max(float(np.average(steps + (1 - inverses) / slope, weights=weights)), 0.05)
