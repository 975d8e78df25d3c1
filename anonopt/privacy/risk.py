"""How easily a table's rows are re-identified, by someone who knows that a person is in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from anonopt.privacy.counts import ValueCounts, class_ids, distinct, people_per_class, tally
from anonopt.privacy.lists import shared_items
from anonopt.privacy.spellings import meanings
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import is_missing, people_of

#: A streamed table may have millions of classes, whose sets of values would fill the memory.
_REMEMBERED_CLASSES = 2**16
AT_WORST = "The counts take the worst case, in which the exact values show."


def risk(frame: pd.DataFrame, qi: Sequence[str], *, person: str | None = None) -> dict[str, Any]:
    """k, classes, unique_rows, highest_risk and average_risk. All are 0 for a table of no rows.

    A row's risk is one over the size of its class: rows, or distinct people given `person`.
    """
    ids = class_ids(frame, qi)
    rows = tally(ids)
    return class_risk(rows if person is None else people_per_class(ids, frame[person]), rows)


def class_risk(sizes: np.ndarray, rows: np.ndarray) -> dict[str, Any]:
    """The same figures, from each class's size (in rows or people) and its rows."""
    k = int(sizes.min()) if len(sizes) else 0
    return {
        "k": k,
        "classes": len(sizes),
        "unique_rows": int(rows[sizes == 1].sum()),
        "highest_risk": 1 / k if k else 0.0,
        "average_risk": average_risk(sizes, rows),
    }


def risks_by_rows_owned(
    classes: np.ndarray, person: pd.Series, weight: np.ndarray | None, sizes: np.ndarray
) -> dict[str, float] | None:
    """The risks if each row is put down to whoever has the most rows of its class. They are given
    only where they pass those by the classes' `sizes`, which take all of its people to be alike."""
    rows, owned = tally(classes, weight), ValueCounts.of(classes, people_of(person), weight)
    most = np.maximum(owned.max_by_class(owned.count), rows / sizes)
    if (most == rows / sizes).all():
        return None
    return {
        "highest_risk": float((most / rows).max()),
        "average_risk": float(most.sum() / rows.sum()),
    }


def most_exposed(measures: Mapping[str, Any]) -> Mapping[str, Any]:
    """Of a generalization's exact counts, those that allow for all that undoes its labels."""
    return (
        measures.get("at_worst") or measures.get("narrowed") or measures["determined"] or measures
    )


def by_rows_owned(counts: Mapping[str, Any]) -> Mapping[str, Any]:
    """The highest and the average risk, allowing for people who have more rows than others."""
    return counts.get("by_rows_owned") or counts


def is_undone(measures: Mapping[str, Any]) -> bool:
    """Whether those counts are of other classes than the labels make."""
    is_narrowed = "narrowed" in measures or "at_worst" in measures
    return is_narrowed or bool(most_exposed(measures)["classes"] > measures["classes"])


def narrowing_by_dates(measures: Mapping[str, Any]) -> list[str]:
    """A sentence for each shifted date that narrows labels. Only `at_worst` allows for it."""
    return [
        f"The shifted {date} is within a year of the true one, and so narrows the labels of "
        f"{', '.join(names)}."
        for date, names in measures.get("narrowed_by_dates", {}).items()
    ]


def told_together(measures: Mapping[str, Any]) -> dict[str, tuple[int, int]]:
    """By secret: the people whose classes together give it away, and all the people."""
    found = measures.get("given_away_together", {})
    return {name: (told, found["people"]) for name, told in found.get("columns", {}).items()}


def linking_cells(risk: Mapping[str, Any]) -> str:
    """What links the rows in one entry of a generalization's `linked_people`."""
    if risk.get("is_date"):
        return "shifted dates"
    return "values" if risk.get("is_unchanged") else "pseudonyms"


def percent(share: float) -> str:
    """Rounding must not turn a few exposed people into none."""
    return "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def in_part_sentence(columns: Mapping[str, Sequence[str]]) -> str:
    """A generalization's `partly_determined` in words."""
    rules = "; ".join(f"{name} from {' and '.join(own)}" for name, own in columns.items())
    return (
        "In some rows, an unchanged column follows from a quasi-identifier, and so undoes its "
        f"label: {rules}. The counts of k and risk leave that out."
    )


def tied_sentence(tied: Mapping[str, Any]) -> str:
    """A generalization's `tied_rows` in words."""
    return (
        f"The pseudonyms that {' and '.join(tied['columns'])} share tie the rows into "
        f"{tied['groups']:,} groups, and by their rows together {tied['unique']:,} of those are "
        "one of a kind."
    )


def linked_units(risk: Mapping[str, Any]) -> str:
    """What such an entry counts. A pseudonym may stand for a clinic, unless it is the person's."""
    return "people" if risk.get("is_person", True) else "pseudonyms"


def pseudonym_risks(risk: Mapping[str, Any]) -> tuple[float, float]:
    """The highest and the average risk in such an entry, if each pseudonym is a person."""
    own = by_rows_owned(risk)
    return own.get("highest_risk", 1 / risk["fewest_in_a_class"]), own["average_risk"]


def linked_risk(
    owners: np.ndarray, classes: np.ndarray, rows: np.ndarray, k: int
) -> dict[str, int]:
    """How many people there are, and how many share their rows' classes with none or too few.

    Entry i says that `owners[i]` has `rows[i]` rows in `classes[i]`. Two people are alike if they
    have as many rows in every class, which a sum of random 64-bit marks tells.
    """
    owners = pd.factorize(owners)[0]
    sums = np.zeros(owners.max(initial=-1) + 1, dtype=np.uint64)
    # Hashes of small numbers are too often multiples of one another, so each class draws a mark.
    marks = np.random.default_rng(0).integers(
        2**64, size=classes.max(initial=0) + 1, dtype=np.uint64
    )
    np.add.at(sums, owners, marks[classes] * rows.astype(np.uint64))
    alike = np.unique(sums, return_counts=True)[1]
    return {
        "people": len(sums),
        "unique": int((alike == 1).sum()),
        "below_k": int(alike[alike < k].sum()),
    }


def average_risk(sizes: np.ndarray, rows: np.ndarray) -> float:
    return float((rows / sizes).sum() / max(rows.sum(), 1))


def homogeneous_share(frame: pd.DataFrame, qi: Sequence[str], column: str) -> float:
    """The share of rows whose class has a single known value of `column`, and so gives it away.

    A missing value hides nothing: a class of `flu`, `flu` and a blank is homogeneous.
    """
    ids = class_ids(frame, qi)
    return homogeneous_rows(ValueCounts.of(ids, frame[column]), tally(ids)) / max(len(frame), 1)


def homogeneous_rows(counts: ValueCounts, rows: np.ndarray) -> int:
    return given_away(counts, rows)[0]


def given_away(counts: ValueCounts, rows: np.ndarray) -> tuple[int, pd.Series]:
    """The rows of the classes that hold one value: in all, and by value from the most down.

    Neither a second spelling of a class's value nor a `*` hides it, nor do a list's other items.
    A class that shares several items counts under each.
    """
    codes, alike = pd.factorize(meanings(counts.values, counts.schema))
    merged = counts.merged(codes, pd.Series(alike))
    shown = (merged.values != "*").to_numpy()[merged.value]
    alone = shown & (merged.sum_by_class(shown) == 1)[merged.group]
    is_told = np.zeros(len(rows), dtype=bool)
    by_item = []
    if counts.schema.separator:
        shared = shared_items(counts, counts.schema.separator)
        shared = shared[shared["item"] != "*"]
        is_told[shared["group"]] = True
        alone &= ~is_told[merged.group]
        by_item.append(pd.Series(rows[shared["group"]], index=shared["item"]))
    is_told[merged.group[alone]] = True
    totals = tally(merged.value[alone], rows[merged.group[alone]], len(alike))
    spellings = counts.values.groupby(codes).min()
    found = pd.concat([pd.Series(totals, index=spellings.to_numpy()), *by_item])
    found = found.groupby(level=0).sum()
    return int(rows[is_told].sum()), found[found > 0].sort_values(ascending=False, kind="stable")


def given_away_together(
    owners: np.ndarray, classes: np.ndarray, column: pd.Series, schema: ColumnSchema
) -> int:
    """The people who have one known value in all their rows, and whose classes share no other.

    Each array has an entry per row. A row whose owner is -1 is nobody's, but fills its class.
    """
    cells, texts = distinct(column)
    meant, width = pd.factorize(meanings(texts, schema))[0], len(texts)
    own = np.where(is_missing(texts) | (texts == "*"), -1, meant)[cells]
    is_steady = (owners >= 0) & ~np.isin(owners, owners[own < 0])
    is_steady &= pd.Series(own).groupby(owners).transform("nunique").to_numpy() == 1
    holders, values = np.divmod(np.unique((classes * width + own)[own >= 0]), width)
    starts = [0, *np.cumsum(tally(holders)).tolist()]

    @lru_cache(maxsize=_REMEMBERED_CLASSES)
    def values_of(number: int) -> set[int]:
        return set(values[starts[number] : starts[number + 1]].tolist())

    rows = np.flatnonzero(is_steady)[np.argsort(owners[is_steady])]
    ends, theirs = np.cumsum(tally(pd.factorize(owners[rows])[0])), classes[rows].tolist()
    return sum(
        len(set.intersection(*map(values_of, set(theirs[first:end])))) == 1
        for first, end in pairwise([0, *ends.tolist()])
    )
