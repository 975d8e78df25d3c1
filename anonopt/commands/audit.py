"""Measure any table's privacy, whoever made it, and check it against stated requirements."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from anonopt.commands.audit_file import beside_the_table
from anonopt.commands.audit_population import against_population
from anonopt.commands.audit_result import Audit, Check, linking_alarms
from anonopt.commands.keywords import AuditKeywords
from anonopt.commands.options import AuditOptions
from anonopt.errors import AnonoptWarning, InputError
from anonopt.hierarchy import Hierarchy, hierarchies_for
from anonopt.options.base import listing_keywords
from anonopt.privacy.counts import ValueCounts, class_ids, people_per_class, tally
from anonopt.privacy.disclosure import meets
from anonopt.privacy.figures import sensitive_figures
from anonopt.privacy.lists import shared_item_warnings
from anonopt.privacy.models import TOLERANCE, SensitiveModel
from anonopt.privacy.options import parse_models
from anonopt.privacy.risk import class_risk, linked_risk, risks_by_rows_owned
from anonopt.privacy.spellings import marker_warnings, refuse_misleading, spelt_twice
from anonopt.privacy.surveys.limits import verdicts
from anonopt.privacy.surveys.measures import household_alarms, sample_risk
from anonopt.privacy.surveys.sample import Sample
from anonopt.privacy.tails import beyond_tails
from anonopt.runs.job import Table, named_table
from anonopt.runs.loading import dataset, read_input
from anonopt.tables import is_missing
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs
from anonopt.tables.schema import (
    ColumnSchema,
    Schema,
    Tally,
    guess_column,
    guess_schema,
    notes_on,
    read_frame,
)
from anonopt.tables.schema.guessing import guess
from anonopt.tables.values import people_of


@listing_keywords(AuditKeywords)
def audit(table: Table, *, qi: str | Sequence[str], **options: Unpack[AuditKeywords]) -> Audit:
    """Measure a DataFrame or a file, and check the requirements given. None is assumed.

    A failed requirement raises nothing: read `passed` and `checks` on the result.
    """
    result = examine(table, {"qi": qi, **options})
    for warning in result.warnings:
        warnings.warn(warning, AnonoptWarning, stacklevel=2)
    return result


def examine(table: Table, options: Mapping[str, Any]) -> Audit:
    job, frame = named_table(AuditOptions.parse(options, "audit"), table)
    if not job.qi:
        raise InputError("An audit needs quasi-identifiers: name them with --qi.")
    roles = ("qi", "sensitive", "person", "sample_weight", "household")
    needs = Needs({role: getattr(job, role) for role in roles}, untouched=True)
    loaded = read_input(job, needs, frame)
    data = _without_missing_codes(dataset(loaded, job, needs))
    frame, notes, person = data.frame, list(data.notes), data.column("person")
    qi, sensitive = data.roles["qi"], data.roles["sensitive"]
    models = parse_models(sensitive, **job.models())
    classes = _Classes(frame, qi, person)
    risk = class_risk(classes.sizes[classes.counted], classes.rows[classes.counted])
    checks = list(_size_checks(job, classes, risk))
    checks += _tail_checks(frame, data.schema)
    # Classes are counted as the file spells them. Sensitive values are read by their schema.
    known = {name: data.schema[name].without("top", "bottom") for name in sensitive}
    schema = guess_schema(frame[list(sensitive)], known)
    values = read_frame(frame.assign(**{n: _unmasked(frame[n]) for n in sensitive}), schema)
    trees = hierarchies_for(values, sensitive, job.hierarchies, schema=schema)
    figures = {}
    for name in sensitive:
        counts = ValueCounts.of(classes.ids, values[name], schema=schema[name])
        own = [model for model in models if model.column == name]
        notes += notes_on(name, schema[name], Tally.of(frame[name]))
        notes += _spelling_notes(name, counts, own)
        notes += shared_item_warnings(name, counts, classes.rows)
        figures[name] = _figures(name, counts, classes, trees)
        checks += [_check(m, counts, classes, trees) for m in own]
    sample, held = _sample_risk(job, data, classes)
    checks += held
    least = min(job.k or risk["k"], risk["k"])
    linked = classes.linked_people(frame[person], least) if person else None
    notes += [*household_alarms(sample), *linking_alarms(person, linked)]
    if job.population is not None:
        counted = frame.loc[classes.counted[classes.ids], list(qi)]
        sample, held, read = against_population(job, counted, len(frame) - len(counted))
        checks, notes = checks + held, [*notes, *read]
    failed, unread = beside_the_table(job, loaded, data.columns(*data.roles))
    # With no requirement there is no verdict, and the warnings tell the same.
    checks, notes = checks and checks + failed, notes + unread
    return Audit(
        qi=qi,
        person=person,
        not_examined=tuple(name for name in frame if name not in data.columns(*roles)),
        rows=len(frame),
        suppressed=classes.suppressed,
        **risk,
        sensitive=figures,
        sample=sample,
        by_rows_owned=classes.by_rows_owned(frame[person]) if person else None,
        linked_people=linked,
        checks=tuple(checks),
        warnings=(*notes, *_warnings(classes, job.k or risk["k"], figures)),
    )


def _without_missing_codes(data: Dataset) -> Dataset:
    """A code for no value is not one more person, nor a weight of 9,999 people."""
    names = data.columns("person", "sample_weight", "household")
    coded = {n: data.schema[n].without("top", "bottom") for n in names if data.schema[n].missing}
    return replace(data, frame=read_frame(data.frame, coded))


def _sample_risk(
    job: AuditOptions, data: Dataset, classes: _Classes
) -> tuple[dict[str, Any], list[Check]]:
    if not job.is_sample:
        return {}, []
    rows, qi = classes.counted[classes.ids], list(data.roles["qi"])
    table, sample = data.frame.loc[rows, qi], Sample.of(data, job.population_size).part(rows)
    found = verdicts(job.max_risk, table, sample) if job.max_risk else ()
    return sample_risk(table, qi, sample), [Check(*verdict) for verdict in found]


def _spelling_notes(name: str, counts: ValueCounts, models: Sequence[SensitiveModel]) -> list[str]:
    """What would make a verdict wrong is refused; with no verdict at stake, it draws a warning."""
    values = counts.values.tolist()
    for model in models:
        refuse_misleading(model, values, counts.schema)
    if models:
        return marker_warnings(name, values)
    if pair := spelt_twice(values, counts.schema):
        return [
            f"In {name}, {pair[0]!r} and {pair[1]!r} count as two values. If they are one, classes "
            "seem more diverse than they are."
        ]
    return []


def _unmasked(column: pd.Series) -> pd.Series:
    """A `*` hides a value, so like a blank it adds no diversity."""
    return column.mask(column == "*", "")


class _Classes:
    """The table's classes, with the rows that are `*` in every quasi-identifier set apart.

    counted:  the classes behind k and the other figures
    showing:  the suppressed rows that are not `*` throughout, as one class, if they show any value
    """

    def __init__(self, frame: pd.DataFrame, qi: Sequence[str], person: str | None) -> None:
        starred = (frame[list(qi)] == "*").all(axis=1).to_numpy()
        self.suppressed, self.all_suppressed = int(starred.sum()), bool(starred.all())
        others = frame.drop(columns=list(qi))[starred]
        partly = starred.copy()
        partly[starred] = (others != "*").any(axis=1)
        self.ids = pd.factorize(class_ids(frame, qi) * 2 + partly)[0]
        self.rows = tally(self.ids)
        self.sizes = self.rows if person is None else people_per_class(self.ids, frame[person])
        shows = any(not is_missing(_unmasked(column)).all() for _, column in others.items())
        self.counted = self._holding(~starred)
        self.showing = self._holding(partly & (shows and not self.all_suppressed))
        if self.all_suppressed:
            # Full generalization looks just the same, and is a valid table of one class.
            self.counted = self._holding(partly if partly.any() else starred)

    def by_rows_owned(self, person: pd.Series) -> dict[str, float] | None:
        among = self.counted[self.ids]
        ids = (np.cumsum(self.counted) - 1)[self.ids[among]]
        return risks_by_rows_owned(ids, person[among], None, self.sizes[self.counted])

    def linked_people(self, person: pd.Series, k: int) -> dict[str, int] | None:
        """The id is in the file, so it shows which rows are one person's, suppressed ones too."""
        people = people_of(person).to_numpy()
        owners, ids = people[people != ""], self.ids[people != ""]
        found = linked_risk(owners, ids, np.ones(len(ids), int), k)
        return found if found["people"] < len(ids) else None

    def _holding(self, rows: np.ndarray) -> np.ndarray:
        return tally(self.ids[rows], length=len(self.rows)) > 0


def _size_checks(job: AuditOptions, classes: _Classes, risk: Mapping[str, Any]) -> Iterator[Check]:
    if job.k is not None:
        small = classes.counted & (classes.sizes < job.k)
        found = f"k is {risk['k']:,}"
        if small.any():
            found += f"; too small are {_extent(small, classes)}"
        yield Check(f"{job.k}-anonymity", not small.any(), found)
    limits = [
        ("average risk", job.max_average_risk, risk["average_risk"]),
        ("suppressed share", job.max_suppression, classes.suppressed / len(classes.ids)),
    ]
    for name, limit, value in limits:
        if limit is not None:
            yield Check(f"{name} at most {limit:g}", value <= limit + TOLERANCE, f"{value:.6g}")


def _tail_checks(frame: pd.DataFrame, declared: Schema) -> Iterator[Check]:
    """A top or a bottom is a requirement here."""
    for name, known in declared.items():
        if known.has_tails:
            tails = [f"{end} {text}" for end in ("bottom", "top") if (text := getattr(known, end))]
            beyond = beyond_tails(frame[name].unique(), _scale_of(name, frame[name], known))
            found = (
                f"{_rows(int(frame[name].isin(beyond).sum()))} beyond" if beyond else "none beyond"
            )
            yield Check(f"{name} within its {' and '.join(tails)}", not beyond, found)


def _scale_of(name: str, cells: pd.Series, known: ColumnSchema) -> ColumnSchema:
    """The kind of the top, with the unit, decimal mark and order of day and month of the cells."""
    scale = guess_column(name, [], known)
    own = guess(name, scale, Tally.of(cells))
    own.refuse_doubt()
    return own


def _figures(
    name: str, counts: ValueCounts, classes: _Classes, trees: Mapping[str, Hierarchy]
) -> dict[str, Any]:
    figures = sensitive_figures(name, counts, classes.rows, trees, classes.counted)
    showing = classes.showing & (counts.known > 0)
    apart = sensitive_figures(name, counts, classes.rows, trees, showing) if showing.any() else None
    return figures | {"suppressed_rows": apart}


def _check(
    model: SensitiveModel, counts: ValueCounts, classes: _Classes, trees: Mapping[str, Hierarchy]
) -> Check:
    failing, known = ~meets(model, counts, counts.totals(), trees), counts.known > 0
    faults = []
    if (short := failing & known & classes.counted).any():
        faults.append(f"it fails in {_extent(short, classes)}")
    if (blank := ~known & classes.counted).any():
        faults.append(f"no value is known in {_extent(blank, classes)}")
    # Whoever matches no other class is known to be among the suppressed rows.
    if (failing & known & classes.showing).any():
        faults.append("it fails among the suppressed rows, which still show this column")
    return Check(model.describe(), not faults, "; ".join(faults) or "every class meets it")


def _extent(marked: np.ndarray, classes: _Classes) -> str:
    rows = classes.rows[marked].sum()
    return f"{marked.sum():,} of {classes.counted.sum():,} classes ({_rows(rows)})"


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _warnings(classes: _Classes, k: int, figures: Mapping[str, Any]) -> Iterator[str]:
    if classes.all_suppressed:
        yield "Every quasi-identifier is * in every row, so the table is counted as one class."
    if classes.showing.any():
        size = classes.sizes[classes.showing].item()
        few = f", and that group is smaller than {k}" if size < k else ""
        yield (
            f"Other columns still show values in {_rows(classes.rows[classes.showing].sum())} with "
            f"* in every quasi-identifier. k leaves such rows out, but whoever matches no other "
            f"class is known to be among them{few}. To be rid of that, remove them."
        )
    for name, own in figures.items():
        if blank := own["classes_without_value"]:
            yield (
                f"No value of {name!r} is known in {blank:,} of the classes. They fail every model "
                "of it, and are left out of t, beta, delta and alpha."
            )
