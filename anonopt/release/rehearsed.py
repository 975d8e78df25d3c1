"""What rehearsed attacks add to a release."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from anonopt.release import gate
from anonopt.release.release import Figure, Release

if TYPE_CHECKING:
    from anonopt.attacks.findings import Attacks

#: An area that is surely above this draws a warning.
_TELLING_AUC = 0.65
#: So does proof that this share of the members are in the table.
_TELLING_PROOF = 0.1
_AGAINST_MEMBERSHIP = (
    "To limit the AUC, give --max-membership or, under differential privacy, a lower epsilon."
)
_AGAINST_PROOF = "Against such proof, raise k, or publish no column that tells people apart."
_AGAINST_DEDUCTION = (
    "Against deduction, leave out --labels free, --medians, --max-level and any hierarchy of "
    "narrow bands."
)
_LEFT_TO_RESULT_JSON = ("Descriptions that single", "People whom exactly")


def deduction_alarm(records: int) -> str:
    return f"{records:,} exact records can be deduced from the labels."


@dataclass(frozen=True)
class Rehearsal:
    """Only `limits` is published; the rest is for the data's owner."""

    measures: dict[str, Any]
    figures: dict[str, str]
    warnings: tuple[str, ...]
    alarms: tuple[str, ...] = ()
    limits: tuple[str, ...] = ()

    @classmethod
    def of(cls, found: Attacks, assumption: str | None, deduced: int | None = None) -> Rehearsal:
        """`deduced` counts the records that the real release spells out, if that was counted."""
        figures = {"Attacks, rehearsed on": f"{found.members:,} members, {found.others:,} others"}
        for name, figure in found.lines().items():
            if name == "Records deduced" and deduced is None:
                figures["Records deduced, in the rehearsal only"] = figure
            elif name == "Members proven with a register":
                figures[name] = f"{figure} of the rehearsal's {found.members:,}"
            elif not name.startswith(_LEFT_TO_RESULT_JSON):
                figures[name] = figure
        measures, alarms, remedies = found.to_json(), [], []
        if deduced is not None:
            del figures["Records deduced"]
            figures["Records deduced from the release itself"] = f"{deduced:,}"
            measures["records_deduced"] = deduced
        measures["assumption"] = assumption
        measures["deduced_from"] = "rehearsal" if deduced is None else "release"
        if found.membership.auc.low > _TELLING_AUC:
            alarms.append(
                "A rehearsed attack tells who is in the table, with an AUC of "
                f"{found.membership_auc:.2f}, where chance is 0.5."
            )
            remedies.append(_AGAINST_MEMBERSHIP)
        if (proven := found.members_proven or 0) >= _TELLING_PROOF * found.members:
            alarms.append(
                f"In a rehearsal, a register of everyone proved {proven:,} of {found.members:,} "
                "members to be in the table."
            )
            remedies.append(_AGAINST_PROOF)
        if deduced or (deduced is None and found.records_deduced):
            remedies.append(_AGAINST_DEDUCTION)
        if deduced:
            alarms.append(deduction_alarm(deduced))
        elif deduced is None and found.records_deduced:
            alarms.append(
                f"In a rehearsal, {found.records_deduced:,} exact records were deduced from the "
                "labels."
            )
        advice = [" ".join([*alarms, *remedies])] if alarms else []
        return cls(measures, figures, (*found.warnings, *advice), tuple(alarms))

    @classmethod
    def attempted(cls, rehearse: Callable[[], Rehearsal]) -> Rehearsal:
        """A rehearsal decides nothing, so one that fails does not stop the release."""
        try:
            return rehearse()
        except Exception as error:  # A plug-in may fail in any way on half of its table.
            failure = f"The attacks could not be rehearsed, so what leaks is not known. {error}"
            return cls({}, {}, (failure,))

    def added_to(self, release: Release) -> Release:
        return replace(
            gate.limited(release, self.limits),
            measures={**release.measures, **({"attacks": self.measures} if self.measures else {})},
            figures=(*release.figures, *(Figure(*own) for own in self.figures.items())),
            alarms=(*release.alarms, *self.alarms),
            warnings=(*release.warnings, *self.warnings),
        )
