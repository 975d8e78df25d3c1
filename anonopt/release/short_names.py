"""Short names for the sets of a column with many values. Listed in every row, they would be huge.

Only what is published has them. `Release.table` keeps the long spellings, and the gate puts those
back, from the codebook, before it checks what was written.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import pandas as pd

from anonopt.hierarchy.labels import MOST_SPELT_OUT
from anonopt.privacy.cells import set_members
from anonopt.privacy.claims import ClassRequirements
from anonopt.privacy.verifier import rejected
from anonopt.release.release import Release
from anonopt.tables import encode, sort_rows
from anonopt.tables.dataset import Dataset
from anonopt.tables.schema import UNKNOWN

#: By column, each short name with the set that it stands for.
ShortNames = Mapping[str, Mapping[str, str]]


def class_claims(release: Release) -> list[ClassRequirements]:
    return [claim for claim in release.claims if isinstance(claim, ClassRequirements)]


def name_sets(release: Release, data: Dataset) -> ShortNames:
    if release.table is None:
        return {}
    names = {}
    for column in (name for claim in class_claims(release) for name in claim.qi):
        if column not in release.table or column not in data.frame:
            continue  # The gate says what is wrong.
        if data.schema.get(column, UNKNOWN).is_scale:
            continue
        if len(values := set(data.frame[column].unique())) > MOST_SPELT_OUT:
            labels = encode(map(str, release.table[column].unique()))[1]
            names[column] = _named(labels, values)
    return {column: own for column, own in names.items() if own}


def _named(labels: list[str], values: Iterable[str]) -> dict[str, str]:
    """Numbered in the order of their spelling, which tells no more than the codebook does."""
    taken, stem = {*values, *labels}, "{set "
    while any(text.startswith(stem) for text in taken):
        stem += "#"
    sets = [text for text in labels if len(set_members(text) or ()) > 1 and text not in values]
    return {f"{stem}{number}}}": text for number, text in enumerate(sets, 1)}


def shortened(table: pd.DataFrame, names: ShortNames) -> pd.DataFrame:
    short = {column: {text: name for name, text in own.items()} for column, own in names.items()}
    return renamed(table, short)


def renamed(table: pd.DataFrame, names: ShortNames) -> pd.DataFrame:
    """The columns that change are coded, so that each long text is held only once."""
    table = table.copy(deep=False)
    for column in names.keys() & set(table):
        codes, texts = pd.factorize(table[column])
        merged, distinct = pd.factorize(pd.Index([names[column].get(text, text) for text in texts]))
        table[column] = pd.Categorical.from_codes(merged[codes], distinct)
    return table


def spelt_out(table: pd.DataFrame, names: ShortNames, aligned: pd.DataFrame) -> pd.DataFrame:
    """A sorted table with short names, as the sorted table that it stands for.

    Its columns are coded as those of `aligned` are, so that joining the two spells none out.
    """
    if not names:
        return table
    if not sort_rows(table).equals(table):
        raise rejected("the file's rows are not sorted by their values")
    table = renamed(table, names)
    for column in names.keys() & set(table):
        cells = table[column].cat
        known = getattr(aligned[column].dtype, "categories", cells.categories)
        table[column] = cells.set_categories(known.union(cells.categories, sort=False))
    return sort_rows(table)
