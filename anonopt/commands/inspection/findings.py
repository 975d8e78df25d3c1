"""What an inspection found, and its account in the terminal."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from anonopt.commands.inspection.singling import Combination
from anonopt.privacy.risk import by_rows_owned, percent
from anonopt.tables.columns import a_few

_FIELDS = {
    "kind": "{}",
    "label": "labelled {!r}",
    "unit": "unit {}",
    "order": "levels {}",
    "missing": "missing codes {}",
    "bottom": "bottom {}",
    "top": "top {}",
    "day_first": "{} first",
    "separator": "lists split at {!r}",
}
_SOURCES = {"job": " (declared)", "file": " (from the file)", "guess": " (guessed)"}
_ROLES = {
    "qi": "quasi-identifier",
    "identifier": "IDENTIFIER",
    "person": "IDENTIFIER (person)",
    "household": "IDENTIFIER (household)",
    "sample_weight": "sample weight",
}


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    missing: int
    distinct: int
    #: Rows that this column alone singles out.
    unique_rows: int
    #: A guess: qi, sensitive, person, sample_weight, household, identifier or left out.
    role: str
    reason: str
    #: The fields of its schema that are set, and under `sources` where each came from.
    schema: Mapping[str, Any]


@dataclass(frozen=True, repr=False)
class Findings:
    rows: int
    columns: tuple[Column, ...]
    combinations: tuple[Combination, ...]
    #: Of the table as it is, over the guessed quasi-identifiers; empty if there are none.
    risk: Mapping[str, Any]
    warnings: tuple[str, ...]

    def named(self, role: str) -> list[str]:
        """The columns that were given this role."""
        return [column.name for column in self.columns if column.role == role]

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": 1,
            "rows": self.rows,
            "columns": [asdict(column) for column in self.columns],
            "combinations": [asdict(combination) for combination in self.combinations],
            "risk": dict(self.risk),
            "warnings": list(self.warnings),
        }


def account(findings: Findings) -> list[str]:
    """Lines for a person to read. They quote no cell but levels and missing codes."""
    table = [("Column", "Type", "Gaps", "Distinct", "Unique", "Guess")] + [
        (
            c.name,
            c.type,
            f"{c.missing:,}",
            f"{c.distinct:,}",
            f"{c.unique_rows:,}",
            f"{_ROLES.get(c.role, c.role)}: {c.reason}",
        )
        for c in findings.columns
    ]
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    lines = [f"{_counted(findings.rows, 'row')}, {_counted(len(findings.columns), 'column')}.", ""]
    for row in table:
        cells = (f"{row[i]:{side}{widths[i]}}" for i, side in enumerate("<<>>>"))
        lines.append("  ".join([*cells, row[-1]]))
    if described := [f"  {c.name}: {text}" for c in findings.columns if (text := _described(c))]:
        lines += ["", "How columns are read:", *described]
    if findings.combinations:
        lines += ["", "Rows singled out, even with the identifiers removed:"]
        lines += [
            f"  {percent(step.unique_rows / findings.rows):>6}  by {' + '.join(step.columns)}"
            for step in findings.combinations
        ]
    if risk := findings.risk:
        own, unique = by_rows_owned(risk), risk["unique_rows"]
        lines += [
            "",
            f"Today, over the guessed quasi-identifiers: k = {risk['k']:,}, and "
            f"{_counted(unique, 'row')} ({percent(unique / findings.rows)}) "
            f"{'is' if unique == 1 else 'are'} unique.",
            f"Someone who knows those columns finds a person's row with a chance of "
            f"{percent(own['average_risk'])} on average, and "
            f"{percent(own['highest_risk'])} at worst.",
        ]
    return lines


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _described(column: Column) -> str:
    """What the schema says beyond a guessed kind, with the source of each part."""
    sources, parts = column.schema.get("sources", {}), []
    for field, words in _FIELDS.items():
        value = column.schema.get(field)
        if value is None or (field == "kind" and sources.get(field) == "guess"):
            continue
        if isinstance(value, list):
            value = a_few(value, 12)
        elif field == "day_first":
            value = "day" if value else "month"
        parts.append(words.format(value) + _SOURCES[sources.get(field, "job")])
    return "; ".join(parts)
