"""Whom the attacks take for one person, and what an attacker can work out of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from anonopt.attacks.battery import LEAST_PEOPLE
from anonopt.privacy.dependence.cells import Cells, are_groups, sampled_positions
from anonopt.privacy.dependence.derived import blank_in, determined_derived
from anonopt.privacy.dependence.in_part import PartialRule, partial_rules
from anonopt.privacy.dependence.search import determined_columns, shown_columns, shown_name
from anonopt.privacy.surveys.shifted_dates import date_pairs
from anonopt.tables.coded import Coded
from anonopt.tables.dataset import Dataset
from anonopt.tables.distinct import first_rows, joined_rows
from anonopt.tables.schema import UNKNOWN, ColumnSchema
from anonopt.tables.values import people_of
from anonopt.tables.vectors import Flags, Rows
from anonopt.utility.features import Feature

#: A pseudonym that holds a finer one stands for people if it has at most so many rows to a value.
_MOST_ROWS_EACH = 50
#: It holds the finer one if no more than this share of that one's repeats stray, as by a typo.
_STRAYS = 0.1


def id_columns(data: Dataset) -> list[str]:
    """The columns whose rows belong together. With none named, that is the finest repeating
    pseudonym, or one that holds it, as a patient does an episode.

    A pseudonym with only a few values stands for something like a hospital, and not for people.
    """
    if named := _named_ids(data):
        return named
    sizes = {name: people_by(data.frame, name).max() + 1 for name in data.columns("pseudonyms")}
    linking = [name for name, size in sizes.items() if 2 * LEAST_PEOPLE <= size < len(data.frame)]
    if not linking:
        return []
    finest = max(linking, key=sizes.__getitem__)
    most_pairs = sizes[finest] + _STRAYS * (len(data.frame) - sizes[finest])
    fine = people_by(data.frame, finest) * len(data.frame)
    holding = [
        name
        for name in linking
        if sizes[name] * _MOST_ROWS_EACH >= len(data.frame)
        and len(np.unique(fine + people_by(data.frame, name))) <= most_pairs
    ]
    return [min(holding, key=sizes.__getitem__, default=finest)]


def assumed(data: Dataset, left_out: str | None) -> str | None:
    """Whom the attacks took for a person, if that was a guess, and what they left out."""
    if _named_ids(data):
        return left_out
    unit = "".join(f"value of {name}" for name in id_columns(data)) or "row"
    return (
        f"The attacks took each {unit} for a person. If people have several, and the job does not "
        f"name their id, the figures may be far too low. {left_out or ''}"
    ).rstrip()


def _named_ids(data: Dataset) -> list[str]:
    return list(data.columns("household", "person") or data.columns("agent"))


def people_by(frame: pd.DataFrame, column: str | None = None, *more: str | None) -> Rows:
    """A number for each row's person. A row with no id is somebody else's each time.

    With `more` columns, rows are one's if any id joins them, as a person does two households.
    """
    rows = np.arange(len(frame))
    if more:
        own = [people_by(frame, name) + n * len(rows) for n, name in enumerate((column, *more))]
        return joined_rows(np.tile(rows, len(own)), np.concatenate(own), len(rows))
    if column is None:
        return rows
    codes, ids = pd.factorize(people_of(frame[column]))
    return pd.factorize(np.where(ids[codes] == "", rows + len(ids), codes))[0]


def both_groups(members: pd.DataFrame, others: pd.DataFrame, *ids: str | None) -> Rows:
    """The people of the members' rows and then of the others', who may reuse the members' ids."""
    return np.r_[people_by(members, *ids), len(members) + people_by(others, *ids)]


def as_if_kept(data: Dataset) -> Dataset:
    """With what a release shows as good as unchanged among the kept columns: the days between two
    shifted dates, the amounts that are averaged only with others like them, the pseudonyms of
    groups, and the blanks."""
    shifted = data.columns("shift_dates")
    days = {name: data.schema[name].ends(data.frame[name])[0] for name in shifted}
    between = {
        name: ["" if np.isnan(gap) else f"{gap:.0f}" for gap in days[second] - days[first]]
        for name, (first, second) in date_pairs(shifted).items()
    }
    # Every column gets one, so that any part of a table has the same columns as the whole.
    blanks = {
        blank_in(name).name: blank_in(name).make(Coded.of(data.frame[name])).categorical()
        for name in data.columns("keep", "sensitive", "target")
        if name in data.frame
    }
    added = pd.DataFrame(between | blanks, index=data.frame.index)
    schema = dict.fromkeys(between, ColumnSchema(kind="number"))
    schema |= dict.fromkeys(blanks, ColumnSchema(kind="category"))
    kept = *data.columns("keep", "microaggregate"), *_group_pseudonyms(data), *added
    return replace(
        data,
        frame=pd.concat([data.frame, added], axis=1),
        schema={**data.schema, **schema},
        roles={**data.roles, "keep": kept},
    )


def _group_pseudonyms(data: Dataset) -> list[str]:
    """Those that many people share, unless the attacks take each for one person."""
    if not (names := [name for name in data.columns("pseudonyms") if name in data.frame]):
        return []
    ids, people = id_columns(data), people_by(data.frame, data.column("person")).max() + 1
    return [n for n in names if n not in ids and are_groups(data.frame[n].nunique(), people)]


def worked_out(data: Dataset, qi: Sequence[str], among: Sequence[str] | None = None) -> list[str]:
    """The columns that follow from `qi`, and that their knower therefore knows.

    They are looked for `among` these; by default, among the others that are in use.
    """
    among = data.columns("keep", "sensitive", "target", "project") if among is None else among
    if not qi or not (names := [name for name in among if name not in qi]):
        return []
    sample = _sample(data)
    names = [name for name in names if sample[name].nunique() > 1]
    found = determined_columns(_cells(data, sample, qi), _cells(data, sample, names))
    blanks = {blank_in(name).name for name in found}  # These add nothing to their columns.
    return [name for name in found if name not in blanks]


def read_off(
    data: Dataset, qi: Sequence[str], unchanged: Sequence[str], following: Sequence[str]
) -> dict[str, str]:
    """Those of `qi` that are shown by `unchanged` columns, unless by the `following` alone.

    To be cautious, so are those from which a part of a code follows, or a sum of two columns.
    """
    blanks = (blank_in(name).name for name in data.frame)
    left_out = {*qi, *following, *blanks}
    names = [name for name in unchanged if name not in left_out]
    if not qi or not names:
        return {}
    sample = _sample(data)
    known = _cells(data, sample, qi)
    counted = [name for name in unchanged if name in following]
    found = shown_columns(known, _cells(data, sample, [*names, *counted]), counted)
    coded = {name: Coded.of(sample[name]) for name in names}
    schema = {name: data.schema.get(name, UNKNOWN) for name in names}
    for derived, sources in determined_derived(known, coded, schema).items():
        found |= {shown_name(own, [derived]): own for own in sources if own not in found.values()}
    return found


def shown_in_part(
    data: Dataset, qi: Sequence[str], unchanged: Sequence[str]
) -> dict[tuple[str, str], Callable[[pd.DataFrame], Flags]]:
    """Each of `qi` with each column that shows it in some rows, and what finds those rows."""
    if not qi or not (names := [name for name in unchanged if name not in qi]):
        return {}

    def rows_of(rule: PartialRule, frame: pd.DataFrame) -> Flags:
        return rule.rows(_cells(data, frame, qi), *_cells(data, frame, [rule.column]).values())

    sample = _sample(data)
    rules = partial_rules(_cells(data, sample, qi), _cells(data, sample, names))
    return {
        (name, own.column): partial(rows_of, own) for own in rules[::-1] for name in own.sources
    }


def with_narrowed_labels(
    table: pd.DataFrame, members: pd.DataFrame, link: str, shared: Sequence[str]
) -> pd.DataFrame:
    """The rows that `link` shows to share a value all get the narrowest of their labels for it.

    The table's index gives each row's place among the members.
    """
    owners, narrowed = people_by(members, link)[table.index], {}
    for name in shared:
        labels = table[name].astype(str).to_numpy()
        values = pd.Series(members[name].astype(str).to_numpy()[table.index])
        widths = values.groupby(labels).transform("nunique").where(values != labels, 0)
        narrowest = widths.groupby([owners, values]).transform("idxmin")
        narrowed[name] = table[name].array.take(narrowest.to_numpy())
    return table.assign(**narrowed)


def _sample(data: Dataset) -> pd.DataFrame:
    rows = sampled_positions(len(data.frame))
    people = pd.factorize(people_by(data.frame, data.column("person"))[rows])[0]
    return data.frame.iloc[rows[first_rows(people)]]


def _cells(data: Dataset, sample: pd.DataFrame, names: Sequence[str]) -> dict[str, Cells]:
    features = {name: Feature.of(sample[name], None, data.schema.get(name)) for name in names}
    return {name: Cells.of(own.codes, own.values, own.schema) for name, own in features.items()}
