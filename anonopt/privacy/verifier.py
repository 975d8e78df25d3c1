"""The gate before a generalized table is published. It shares no code with the search."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from anonopt.errors import VerificationError
from anonopt.privacy.cells import untrue_cells
from anonopt.privacy.counts import ValueCounts, class_ids, people_per_class, tally
from anonopt.privacy.disclosure import meets
from anonopt.privacy.models import TOLERANCE, Requirement, SensitiveModel
from anonopt.privacy.risk import average_risk
from anonopt.tables import sort_rows
from anonopt.tables.schema import UNKNOWN, ColumnSchema, Schema

if TYPE_CHECKING:
    from anonopt.hierarchy import Hierarchy


def verify_generalized(
    published: pd.DataFrame,
    *,
    original: pd.DataFrame,
    aligned: pd.DataFrame,
    qi: Sequence[str],
    requirement: Requirement,
    hierarchies: Mapping[str, Hierarchy],
    person: str | None = None,
    exempt: Collection[str] = (),
    schema: Schema | None = None,
    weight: str | None = None,
) -> None:
    """Raise VerificationError unless the published table is true and meets the requirement.

    published:  what was read back from the written file
    original:   the input, every cell as text
    aligned:    the release in input order, indexed by input position, suppressed rows absent
    person:     the input's column of person ids. A row with no id adds nobody to its class.
    exempt:     columns that are not meant to hold true values: means, pseudonyms, projections
    weight:     for merged rows, the column of all three tables that says how many each stands for
    """
    known = defaultdict(lambda: UNKNOWN, schema or {})
    needed = [*qi, *(model.column for model in requirement.models), *filter(None, [weight])]
    _check_columns(published, aligned, needed)
    _check_rows(published, aligned, weight)
    kept = _positions(aligned, len(original))
    _check_suppression(_weights(original, weight), kept, requirement)
    for name in aligned.columns:
        if name == weight or name not in exempt:
            _check_cells(name, original, aligned, name in qi, hierarchies.get(name), known[name])

    ids, weights = class_ids(published, qi), _weights(published, weight)
    aligned_ids, input_weights = class_ids(aligned, qi), _weights(original, weight)
    if person is None:
        sizes = tally(ids, weights)
        check_sizes(sizes, sizes, requirement)
    else:
        people = people_per_class(aligned_ids, original[person].iloc[kept])
        check_sizes(people, tally(aligned_ids, input_weights[kept]), requirement, "people")

    for name in dict.fromkeys(model.column for model in requirement.models):
        models = [model for model in requirement.models if model.column == name]
        counts = ValueCounts.of(ids, published[name], weights, known[name])
        check_models(models, counts, counts.totals(), hierarchies, "the published table")
        # The input's own values, since an exempt column is published as something else.
        counts = ValueCounts.of(
            aligned_ids, original[name].iloc[kept], input_weights[kept], known[name]
        )
        whole = ValueCounts.of(np.zeros_like(input_weights), original[name], input_weights)
        check_models(models, counts, whole.totals(), hierarchies, "the input")


def check_sizes(
    sizes: np.ndarray, rows: np.ndarray, requirement: Requirement, unit: str = "rows"
) -> None:
    """Check k and average risk, given each class's size (in rows or people) and its rows."""
    if (small := sizes < requirement.k).any():
        raise rejected(
            f"k is {sizes.min()}, not {requirement.k}: {small.sum():,} of {len(sizes):,} classes "
            f"hold too few {unit}"
        )
    risk, limit = average_risk(sizes, rows), requirement.max_average_risk
    if limit is not None and not risk <= limit + TOLERANCE:
        raise rejected(f"the average risk is {risk:.6g}, above the limit of {limit:g}")


def check_models(
    models: Sequence[SensitiveModel],
    counts: ValueCounts,
    whole: pd.Series,
    hierarchies: Mapping[str, Hierarchy],
    against: str,
) -> None:
    """Check one column's models on its (class, value, count) entries, against `whole` counts."""
    for model in models:
        if failing := int((~meets(model, counts, whole, hierarchies)).sum()):
            raise rejected(
                f"{failing:,} of {counts.classes:,} classes fail the requirement of "
                f"{model.describe()}, measured against {against}"
            )


def _check_columns(published: pd.DataFrame, aligned: pd.DataFrame, needed: Sequence[str]) -> None:
    if list(published.columns) != list(aligned.columns) or not published.columns.is_unique:
        raise rejected(
            f"the file has the columns {list(published.columns)}, "
            f"but should have each of {list(aligned.columns)} once"
        )
    if absent := [name for name in needed if name not in published.columns]:
        raise rejected(f"the column {absent[0]!r} is not in the file, so it cannot be checked")


def _check_rows(published: pd.DataFrame, aligned: pd.DataFrame, weight: str | None) -> None:
    """Merged rows need not be merged alike in the two tables."""
    found, wanted = _weights(published, weight), _weights(aligned, weight)
    if found.sum() != wanted.sum():
        raise rejected(f"the file has {found.sum():,} rows, not {wanted.sum():,}")
    if len(published) == 0:
        raise rejected("the file has no rows")
    names = [name for name in published.columns if name != weight]
    ids = class_ids(pd.concat([published, aligned], ignore_index=True), names)
    if tally(ids, np.concatenate([found, -wanted])).any():
        raise rejected("the file's rows are not those of the release")
    in_order = sort_rows(published)
    if any(_changed(published[name], in_order[name]).any() for name in published.columns):
        raise rejected("the file's rows are not sorted by their values")


def _positions(aligned: pd.DataFrame, rows: int) -> np.ndarray:
    kept = aligned.index.to_numpy()
    if (
        kept.dtype.kind != "i"
        or not aligned.index.is_unique
        or not ((kept >= 0) & (kept < rows)).all()
    ):
        raise rejected("its rows do not each come from a different row of the input")
    return kept


def _weights(frame: pd.DataFrame, weight: str | None) -> np.ndarray:
    if weight is None:
        return np.ones(len(frame), dtype=np.int64)
    numbers = pd.to_numeric(frame[weight], errors="coerce").to_numpy(dtype=float)
    if not (np.isfinite(numbers) & (numbers >= 1) & (numbers == np.floor(numbers))).all():
        raise rejected(f"the weights in {weight!r} are not all whole numbers of 1 or more")
    return numbers.astype(np.int64)


def _check_suppression(weights: np.ndarray, kept: np.ndarray, requirement: Requirement) -> None:
    rows = int(weights.sum())
    suppressed, limit = rows - int(weights[kept].sum()), requirement.suppressible(rows)
    if suppressed > limit:
        raise rejected(f"{suppressed:,} of {rows:,} rows are suppressed; the limit is {limit:,}")


def _check_cells(
    name: str,
    original: pd.DataFrame,
    aligned: pd.DataFrame,
    generalized: bool,
    hierarchy: Hierarchy | None,
    schema: ColumnSchema,
) -> None:
    if name not in original.columns:
        raise rejected(f"the column {name!r} is not in the input")
    kept = aligned.index.to_numpy()
    if generalized:
        wrong = untrue_cells(original[name], kept, aligned[name], hierarchy, schema)
    else:
        wrong = _changed(original[name].iloc[kept], aligned[name])
    if wrong.any():
        fault = "do not cover their value" if generalized else "were changed"
        raise rejected(
            f"{wrong.sum():,} cells of {name!r} {fault}, "
            f"the first in row {kept[wrong].min() + 1:,} of the input"
        )


def _changed(before: pd.Series, after: pd.Series) -> np.ndarray:
    codes = pd.factorize(pd.concat([before, after]), use_na_sentinel=False)[0]
    return codes[: len(before)] != codes[len(before) :]


def rejected(fault: str) -> VerificationError:
    return VerificationError(f"The verifier rejected the release: {fault}.")
