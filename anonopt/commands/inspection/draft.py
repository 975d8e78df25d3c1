"""The commented job file that an inspection proposes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tomli_w

from anonopt.commands.inspection.findings import Findings
from anonopt.commands.inspection.profiles import Profile
from anonopt.commands.inspection.roles import AMOUNT
from anonopt.commands.inspection.words import AREA, says
from anonopt.privacy.surveys.households import shared_columns
from anonopt.tables.distinct import isolated_rows
from anonopt.tables.schema.guessing import is_gap_word
from anonopt.tables.schema.notes import likely_codes

#: With more quasi-identifiers, one label for each value leaves only two or three in a column.
_MOST_FOR_CUTS = 5
_SUPPRESSION = 0.05
_OPENING = """\
# A job for `anonopt anonymize`, drafted by `anonopt inspect`. It runs as it stands.
# Every line marked GUESS comes from the columns' names and values alone: check each one.
format_version = 1
command = "anonymize"
"""
_NO_HEADER = """\
# GUESS: the file has no header, so these names are made up and no role could be told from them.
# Run `anonopt inspect` again with --columns for better guesses."""
_REQUIREMENT = """\

# Everyone looks the same as at least k - 1 others in the quasi-identifiers.
k = {k}  # GUESS: a common minimum; your own rules may ask for more
# The share of the rows that may be left out, to keep the others detailed.
max_suppression = {suppression}
# k does not hide a sensitive value that a whole class shares. This does:
{diversity}

# "cuts" gives a value the same label in every row; "local" keeps more detail, with labels that
# overlap; "levels" keeps a whole column on one level of its hierarchy.
recoding = "{recoding}"  # GUESS: suits these quasi-identifiers
# Seconds for the search. Without a limit it goes on until it stops improving.
{time}
# To keep the table good for predicting one column, name it:
# target = "COLUMN"

# The published file: "csv", "parquet" or "xlsx". The last two get real types and nulls.
# format = "parquet"
typed = true
"""
_SURVEY = {
    "sample_weight": "# How many people a row stands for. New weights are published in its place.",
    "household": "# Households stay whole, under new ids. k does not cover what the ids tell.",
}
_AMOUNTS = """\

# Amounts can be published as the means of k like rows, in groups that the guarantee does not cover.
# That shrinks their spread: name few, or raise the weight of the main one, under [weights]."""
_DOMAIN = """\

# A quasi-identifier that is never generalized keeps its weighted totals."""
_SHARED = """\

# A household's id would give these back, so they stay exact: k then holds for single rows.
# They also keep their weighted totals."""
#: In a column with this share of zeros, a zero means that someone has no such amount.
_OFTEN = 0.01
_FEW = 100
_DIVERSITY = 'l_diversity = "distinct:2"'
_BUILDERS = """\

# How to coarsen a column. One that is not named here gets whichever ranges or sets lose least.
# Others: "bands:5,10,20,top=90", "quantiles", "dates", "prefix", "rare:20".
[builders]"""
_SCHEMA = """\

# What each column holds. kind: number, date, time, ordered, category, code or text.
# Also order = ["low", "high"], missing = ["999"], top = 90, bottom = 18, unit and label."""
_DRAFTED = ("kind", "order", "missing", "unit", "label", "bottom", "top", "date_format")
_WEIGHTS = """\

# How much each quasi-identifier's or amount's detail matters to you. The default is 1.
[weights]
"""


def job_draft(
    findings: Findings,
    profiles: Sequence[Profile],
    reading: Mapping[str, Any],
    builders: Mapping[str, str],
    k: int,
    made_up_names: bool,
    diverse: bool,
) -> str:
    """`reading` holds the options that say where the inputs are and how to read them."""
    lines = [_OPENING]
    if "table" not in reading:
        lines += ["# The table was a DataFrame. Save it, and name its file:", '# table = "FILE"']
    for option, value in reading.items():
        lines += [_NO_HEADER] * (option == "columns" and made_up_names)
        lines.append(f"{option} = {_value(value)}")
    lines += ["", "# What an outsider may know about a person. These are generalized."]
    lines += _listed("qi", findings, "qi")
    lines += ["", "# Published unchanged. The guarantee assumes that no outsider knows these."]
    lines += _listed("sensitive", findings, "sensitive")
    for name in findings.named("person"):
        lines += ["", "# k counts distinct people, not rows. This column is not published."]
        lines.append(f"person = {_value(name)}  # GUESS: some people have several rows")
    for role, remark in _SURVEY.items():
        for name in findings.named(role):
            lines += ["", remark, f"{role} = {_value(name)}  # GUESS: by its name"]
    lines += ["", "# Published unchanged and NOT protected. Add only what no outsider could know."]
    recoding, exact = _recoding(findings, {column.name: column.codes for column in profiles}, k)
    lines += ["keep = []", *_amount_choices(findings, profiles)]
    lines += [*_exact_columns(findings, profiles, exact), "", *_left_out(findings)]
    diversity = (
        f"{_DIVERSITY}  # GUESS: the values are varied enough" if diverse else f"# {_DIVERSITY}"
    )
    time = "time = 20" if recoding == "local" and findings.rows > 2000 else "# time = 20"
    choices = _REQUIREMENT.format(
        k=k, suppression=_SUPPRESSION, diversity=diversity, recoding=recoding, time=time
    )
    lines += [choices.rstrip(), _BUILDERS]
    for name, spec in builders.items():
        lines.append(f"{_value(name)} = {_value(spec)}  # GUESS: suits this type of column")
    lines.append(_SCHEMA)
    published = {*findings.named("qi"), *findings.named("sensitive")}
    declared = {p.name for p in profiles if "job" in map(p.schema.source, _DRAFTED[:-1])}
    for column in profiles:
        if column.name in published or column.name in declared:
            lines += _schema_table(column)
    lines += [_WEIGHTS.rstrip(), f"# {_value(findings.named('qi')[0])} = 2"]
    amounts = _amounts(findings, profiles)
    for column in [column for column in amounts if not _is_often_zero(column)][:1]:
        lines.append(
            f"# {_value(column.name)} = {2 * len(amounts)}  # With microaggregate: keeps its spread"
        )
    return "\n".join([*lines, ""])


def _recoding(findings: Findings, codes: Mapping[str, np.ndarray], k: int) -> tuple[str, list[str]]:
    """The recoding, and the quasi-identifiers that must stay exact for k to hold under it."""
    qi = {name: codes[name] for name in findings.named("qi")}
    recoding = "cuts" if len(qi) <= _MOST_FOR_CUTS else "local"
    if not (households := findings.named("household")):
        return recoding, []
    shared, sizes = shared_columns(qi, codes[households[0]])
    # `local` removes the households that fewer than k rows are like in the exact columns.
    isolated = isolated_rows((qi[name] for name in shared), findings.rows, k)
    if recoding == "local" and isolated / findings.rows <= _SUPPRESSION:
        return recoding, shared
    return "cuts", sizes


def _exact_columns(findings: Findings, profiles: Sequence[Profile], exact: list[str]) -> list[str]:
    def line(names: Sequence[str]) -> str:
        return f"max_level = {{ {', '.join(f'{_value(name)} = 0' for name in names)} }}"

    areas = [c.name for c in profiles if c.name in findings.named("qi") and says(c.meaning, AREA)]
    lines = [_SHARED, line(exact)] if exact else []
    if findings.named("sample_weight") and areas and areas[0] not in exact:
        lines += [_DOMAIN + " In its place:" * bool(exact), f"# {line([*exact, areas[0]])}"]
    return lines


def _amount_choices(findings: Findings, profiles: Sequence[Profile]) -> list[str]:
    """What a weighted survey usually needs, left for its steward to switch on."""
    lines = []
    if findings.named("sample_weight") and (amounts := _amounts(findings, profiles)):
        lines += [_AMOUNTS, f"# microaggregate = {_value([own.name for own in amounts])}"]
        if sparse := [own.name for own in amounts if _is_often_zero(own)]:
            lines.append(f"# keep_zeros = {_value(sparse)}")
    return lines


def _amounts(findings: Findings, profiles: Sequence[Profile]) -> list[Profile]:
    """One with few values, none of them zero, is a scale or a count, and would only blur others."""
    exact = {column.name for column in findings.columns if column.reason == AMOUNT.reason}
    return [c for c in profiles if c.name in exact and (c.distinct > _FEW or _is_often_zero(c))]


def _is_often_zero(column: Profile) -> bool:
    zeros = column.counts[column.schema.ends(column.values)[0] == 0].sum()
    return bool(zeros >= _OFTEN * len(column.codes))


def _schema_table(column: Profile) -> list[str]:
    """Of the stray cells, only the words for a gap are quoted: another could be a name."""
    schema, stated = column.schema, column.schema.stated()
    strays = column.values.filter(schema.is_stray(column.values))
    if words := strays.filter(is_gap_word(strays)).to_pylist():
        stated["missing"] = [*schema.missing, *words]
    if len(words) < len(strays):  # A declared order must name every value.
        stated.pop("order", None)
    lines = [f"[schema.{_value(column.name)}]"]
    for field in (field for field in _DRAFTED if field in stated):
        remark = "  # GUESS" if schema.source(field) in ("guess", None) else ""
        lines.append(f"{field} = {_value(stated[field])}{remark}")
    if "order" in stated:
        lines.append("# This order lists the table's own values. Under epsilon it is not public.")
    known = column.values.filter(~column.gaps)
    if schema.kind == "number" and (codes := likely_codes(schema, known)):
        lines.append(
            f"# GUESS: {_value(codes)} could stand for no value. If so, list it in missing."
        )
    return [*lines, ""]


def _value(value: str | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    return tomli_w.dumps({"v": value}).removeprefix("v = ").rstrip("\n")


def _listed(option: str, findings: Findings, role: str) -> list[str]:
    columns = [column for column in findings.columns if column.role == role]
    if not columns:
        return [f"{option} = []  # GUESS: none was recognized"]
    return [f"{option} = [", *(f"  {_value(c.name)},  # GUESS: {c.reason}" for c in columns), "]"]


def _left_out(findings: Findings) -> list[str]:
    columns = [c for c in findings.columns if c.role in ("identifier", "left out")]
    heading = ["# Left out, as is every column with no role:"] if columns else []
    return heading + [f"#   {_value(c.name)}  GUESS: {c.reason}" for c in columns]
