"""Attack any table, whoever made it, with people who are in it and people who are not."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from anonopt.attacks.battery import Battery
from anonopt.attacks.findings import Attacks
from anonopt.attacks.spelling import spelt_like, with_leading_zeros
from anonopt.commands.apply import read_plan
from anonopt.commands.keywords import AttackKeywords
from anonopt.commands.options import AttackOptions
from anonopt.commands.registry import method_of_plan
from anonopt.errors import AnonoptWarning, InputError
from anonopt.hierarchy import hierarchies_for
from anonopt.hierarchy.covers import definitions
from anonopt.options.base import listing_keywords
from anonopt.options.groups import ReadingOptions
from anonopt.privacy.separation import check_public
from anonopt.release.attacked import both_groups, people_by, worked_out
from anonopt.release.codebook import short_names_beside
from anonopt.release.short_names import ShortNames, renamed
from anonopt.runs.folder import RELEASE
from anonopt.runs.job import Table, named_table
from anonopt.runs.loading import load
from anonopt.runs.result import Result
from anonopt.tables.columns import a_few, folded
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs
from anonopt.tables.schema import guess_column
from anonopt.tables.schema.declaring import restored


@listing_keywords(AttackKeywords)
def attack(
    release: Table | Result,
    *,
    members: Table,
    others: Table,
    qi: str | Sequence[str],
    **options: Unpack[AttackKeywords],
) -> Attacks:
    """Measure what a generalized, projected or synthetic table gives away.

    release:  a DataFrame, a file, a run folder or a Result
    members:  the table from which it was made
    others:   people of the same population who are not in that table
    qi:       the columns that the attacker knows of a person
    """
    found = examine(release, {"members": members, "others": others, "qi": qi, **options})
    for warning in found.warnings:
        warnings.warn(warning, AnonoptWarning, stacklevel=2)
    return found


def examine(release: Table | Result, given: Mapping[str, Any]) -> Attacks:
    options = AttackOptions.parse(given, "attack")
    if not options.qi:
        raise InputError("An attack needs the columns that the attacker knows: name them in --qi.")
    table, plan, trees = _opened(release)
    # People are read as the run read them, since its labels are true of those cells.
    roles = {"qi": options.qi, "sensitive": options.sensitive, "person": options.person}
    needs = Needs(roles, groups_rows=False, schema=restored(plan.get("schema", {})))
    members = _read("members' table", options.members, options, needs)
    others = _read("others' table", options.others, options, replace(needs, schema=members.schema))
    # The layout options describe the people's files; a release is as its program wrote it.
    published = _read("release", table, ReadingOptions(), Needs(groups_rows=False))
    spelt_out = renamed(published.frame, _short_names(release, table))
    outsiders, shown = (_named_like(own, members.frame) for own in (others.frame, spelt_out))
    members, outsiders = _spelt_alike(members, outsiders, shown)
    people, qi = members.frame, members.roles["qi"]
    for name in members.roles["sensitive"]:
        if name not in shown:
            raise InputError(f"The release has no column {name!r}, so it cannot be inferred.")
    source = trees if options.hierarchies is None else options.hierarchies
    words = definitions(hierarchies_for(people, qi, source, schema=members.schema))
    everyone = pd.concat([people, outsiders], join="inner", ignore_index=True)
    for name in shown.columns.intersection(everyone.columns):
        known = list(dict.fromkeys([*everyone[name].unique(), *words.get(name, ())]))
        column = members.schema.get(name) or guess_column(name, people[name])
        shown[name] = spelt_like(shown[name], known, column)
    # Any other plan tells an attacker nothing, and its plug-in need not be installed.
    projects = plan.get("operator") in ("projection", "joint")
    unchanged = [name for name in qi if name in shown and shown[name].isin(people[name]).all()]
    battery = Battery(
        shown,
        people,
        outsiders,
        qi,
        sensitive=members.roles["sensitive"],
        hierarchies=words,
        mechanism=method_of_plan(plan).mechanism(plan, everyone) if projects else None,
        schema=members.schema,
        people=both_groups(people, outsiders, members.column("person")),
        following=worked_out(members, [name for name in qi if name not in unchanged], unchanged),
        links={name: people_by(shown, name) for name in members.columns("person") if name in shown},
        seed=options.seed,
    )
    found, notes = battery.run(), (*members.notes, *others.notes, *published.notes)
    if changed := battery.changed_columns:
        notes += (
            f"Rows do not show their owners' own {a_few(changed)}. If those values were only "
            "rounded, respelt or given a little noise, exactly one row may fit far more people "
            "than is reported.",
        )
    if found.members < len(people):
        notes += (
            "Membership aside, the figures are for an attacker who knows one row of each "
            f"{options.person}. One who knows several may do far better, up to certainty.",
        )
    return replace(found, warnings=(*notes, *_overlap(people, outsiders, qi), *found.warnings))


def _overlap(members: pd.DataFrame, others: pd.DataFrame, qi: Sequence[str]) -> list[str]:
    """A member among the others cannot be told from the members, so a leak would look small."""
    try:
        check_public(others, members, qi, None, "")
    except InputError:
        return [
            "The members and the others share more records than chance explains. If they are the "
            "same people, every figure is too low: --others must hold nobody who is in the table."
        ]
    return []


def _read(name: str, table: Table, options: ReadingOptions, needs: Needs) -> Dataset:
    try:
        options, frame = named_table(options, table)
        return load(options, needs, frame)
    except InputError as error:
        raise InputError(f"The {name} cannot be used. {error}") from None


def _opened(release: Table | Result) -> tuple[Table, Mapping[str, Any], Any]:
    """The table and, if it lies in a run, that run's plan and hierarchies."""
    if isinstance(release, Result):
        if release.table is None:
            raise InputError("This result is a document; only a table can be attacked.")
        return release.table, release.plan, release._release.hierarchies
    if not isinstance(release, str | os.PathLike):
        return release, {}, None
    path = Path(release)
    table = [*path.glob(f"{RELEASE}/table.*"), *path.glob("table.*"), path][0]
    run = table.absolute().parent.parent
    if table.absolute().parent.name != RELEASE or not (run / "plan.json").is_file():
        return table, {}, None
    trees = run / "hierarchies"
    return table, read_plan(run), trees if trees.is_dir() else None


def _short_names(release: Table | Result, table: Table) -> ShortNames:
    """A recipient has the codebook, and so knows each set's members."""
    if isinstance(release, Result):
        return release._release.short_names
    return {} if isinstance(table, pd.DataFrame) else short_names_beside(Path(table))


def _spelt_alike(
    members: Dataset, others: pd.DataFrame, shown: pd.DataFrame
) -> tuple[Dataset, pd.DataFrame]:
    """Both groups in one spelling, for a spelling would otherwise tell them apart."""
    people, schema = members.frame.copy(), dict(members.schema)
    for name in (own for own in others if own in people and (own in shown or own in schema)):
        beside = [own[name] for own in (people, others, shown) if name in own]
        column = schema.get(name) or guess_column(name, people[name])
        if column.kind != "number" or column.source("kind") != "job":
            people[name], others[name] = (with_leading_zeros(own, beside) for own in beside[:2])
            if not people[name].equals(beside[0]):
                schema[name] = column = guess_column(name, people[name])
        cells = others[name].unique()
        read = cells[~column.is_stray(cells)] if column.kind == "number" else ()
        others[name] = spelt_like(others[name], list(people[name].unique()), column, read)
    return replace(members, frame=people, schema=schema), others


def _named_like(table: pd.DataFrame, members: pd.DataFrame) -> pd.DataFrame:
    spellings = {folded(name): name for name in members if name not in table}
    return table.rename(columns=lambda name: spellings.pop(folded(name), name))
