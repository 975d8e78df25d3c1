"""What an audit found, as data and as text."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from anonopt.privacy.surveys.measures import household_alarms, risk_lines
from anonopt.report.text import printable

_FIGURES = {
    "l": "distinct l",
    "entropy_l": "entropy l",
    "t": "t, equal distance",
    "t_ordered": "t, ordered distance",
    "t_hierarchical": "t, hierarchical distance",
    "beta": "beta",
    "delta": "delta",
    "alpha": "alpha",
    "homogeneous_share": "share of rows in classes with one value",
}


@dataclass(frozen=True)
class Check:
    """One stated requirement, whether the table meets it, and what was found."""

    requirement: str
    passed: bool
    found: str


@dataclass(frozen=True, repr=False)
class Audit:
    """An audit's figures and verdict. It is true only if requirements were stated and all hold."""

    qi: tuple[str, ...]
    person: str | None
    not_examined: tuple[str, ...]
    rows: int
    suppressed: int
    k: int
    classes: int
    unique_rows: int
    highest_risk: float
    average_risk: float
    sensitive: dict[str, dict[str, Any]]
    checks: tuple[Check, ...]
    warnings: tuple[str, ...]
    #: The risk of a survey, if weights, households or a population were named.
    sample: dict[str, Any] = field(default_factory=dict)
    #: The highest and the average risk, if some person has more rows of a class than others.
    by_rows_owned: dict[str, float] | None = None
    #: The `people`, and the `unique` and those `below_k` by their rows together, if ids repeat.
    linked_people: dict[str, int] | None = None

    @property
    def passed(self) -> bool | None:
        """None when no requirement was stated."""
        return all(check.passed for check in self.checks) if self.checks else None

    def __bool__(self) -> bool:
        return bool(self.passed)

    def to_json(self) -> dict[str, Any]:
        figures = asdict(self)
        sample = figures.pop("sample")
        return {"format_version": 1, "passed": self.passed, **figures, **sample}

    def __repr__(self) -> str:
        alarms = *household_alarms(self.sample), *linking_alarms(self.person, self.linked_people)
        lines = [f"At risk: {own}" for own in alarms]
        lines += [*self._verdict(), "", f"Quasi-identifiers: {', '.join(self.qi)}"]
        lines += _indented(
            {
                "rows": self.rows,
                "suppressed rows": self.suppressed,
                "classes": self.classes,
                "k, in people" if self.person else "k": self.k,
                "unique rows": self.unique_rows,
                "highest risk": self.highest_risk,
                "average risk": self.average_risk,
            }
        )
        if owned := self.by_rows_owned:
            lines += ["", "As some people have more rows:"]
            lines += _indented({key.replace("_", " "): risk for key, risk in owned.items()})
        if self.sample:
            lines += ["", "As a sample:"]
            lines += [f"  {label:<40} {text}" for label, text in risk_lines(self.sample).items()]
        for column, figures in self.sensitive.items():
            lines += ["", f"Sensitive: {column}"]
            lines += _indented({label: figures[key] for key, label in _FIGURES.items()})
        if self.not_examined:
            lines += ["", f"Not examined: {', '.join(self.not_examined)}"]
        return "\n".join(map(printable, lines))

    def _verdict(self) -> list[str]:
        if not self.checks:
            return ["No requirement was stated, so nothing was checked. State one, such as -k 5."]
        headline = "Passed: every stated requirement holds." if self.passed else "FAILED."
        return [headline] + [
            f"  {'met' if check.passed else 'NOT MET':<7}  {check.requirement}: {check.found}"
            for check in self.checks
        ]


def linking_alarms(person: str | None, linked: dict[str, int] | None) -> list[str]:
    if not linked or not linked["below_k"]:
        return []
    return [
        f"{linked['unique']:,} of {linked['people']:,} people are unique by their rows together, "
        f"which {person} links, and {linked['below_k']:,} are in groups of fewer than k."
    ]


def _indented(figures: dict[str, float | None]) -> list[str]:
    return [
        f"  {label:<41}{figure:{',' if isinstance(figure, int) else '.6g'}}"
        for label, figure in figures.items()
        if figure is not None
    ]
