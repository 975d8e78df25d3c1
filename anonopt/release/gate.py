"""The one gate. It checks a release's claims against what was written, and says so."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from anonopt.privacy.claims import Claim, Written
from anonopt.privacy.counts import distinct
from anonopt.privacy.guarantee import NO_GUARANTEE, Guarantee
from anonopt.privacy.tails import verify_tails
from anonopt.privacy.verifier import rejected
from anonopt.release.release import Release
from anonopt.release.short_names import ShortNames, spelt_out
from anonopt.tables.dataset import Dataset
from anonopt.tables.frames import column_text

UNDESCRIBED = "published, and not described by the operator"
_SEVERAL = (
    "Each part holds for its own columns. Together they may tell more than each does alone, and "
    "privacy budgets add up."
)


def check(
    release: Release,
    read_back: pd.DataFrame | Mapping[str, Any],
    data: Dataset,
    short_names: ShortNames | None = None,
) -> None:
    """Raise VerificationError unless every claim is true of the table or the documents.

    `short_names` are those of the written codebook; without one, the release's own.
    """
    pa.default_memory_pool().release_unused()  # A run's memory peaks here.
    if isinstance(read_back, pd.DataFrame):
        assert release.table is not None
        aligned = as_written(release.table)
        names = release.short_names if short_names is None else short_names
        read_back = spelt_out(read_back, names, aligned)
        written = Written(read_back, aligned, recipe=release.recipe)
    else:
        written = Written(documents=read_back)
    for name, column in data.schema.items():
        if column.has_tails and name in written.table:
            verify_tails(name, distinct(written.table[name])[1], column)
    for claim in release.claims:
        promise = claim.guarantee()
        if promise and promise.kind == "differential" and not data.under_epsilon:
            raise rejected("it spends a privacy budget, and its method's Needs do not say so")
        claim.check(written, data)
    if release.verify:
        release.verify(read_back)


def as_written(table: pd.DataFrame) -> pd.DataFrame:
    """The table as text, just as it will be written. Coded columns of text stay coded."""
    table = table.rename(columns=str)
    for place, (_, column) in enumerate(table.items()):
        if not is_coded_text(column.dtype):
            table.isetitem(place, column_text(column).to_pandas().array)
    return table


def labelled(release: Release) -> Release:
    """The release as it is shown: every column named, and no promise unchecked without a word."""
    guarantee = _guarantee(release.guarantee, release.claims)
    if release.unpaid:
        guarantee = _not_paid_for(guarantee, release.unpaid)
    published = [] if release.table is None else [str(name) for name in release.table]
    uncovered = (name for name in published if name not in guarantee.covers)
    not_covered = tuple(dict.fromkeys([*guarantee.not_covered, *uncovered]))
    # A checked claim names its columns in the datasheet, and there may be hundreds of them.
    named = {*release.columns, *(guarantee.covers if guarantee.verified else ())}
    columns = {**release.columns, **{n: UNDESCRIBED for n in published if n not in named}}
    return replace(release, guarantee=replace(guarantee, not_covered=not_covered), columns=columns)


def limited(release: Release, limits: Sequence[str]) -> Release:
    """The release with more limits to its guarantee, which stays as verified as it was."""
    if not limits:
        return release
    stated = release.guarantee
    if stated is NO_GUARANTEE:
        stated = _guarantee(stated, release.claims)
    return replace(release, guarantee=replace(stated, limits=(*limits, *stated.limits)))


def _guarantee(stated: Guarantee, claims: Sequence[Claim]) -> Guarantee:
    promises = [_marked(own, _is_stock(claim)) for claim in claims if (own := claim.guarantee())]
    if not promises:
        return _marked(stated, False)
    claimed = promises[0] if len(promises) == 1 else _together(promises)
    if stated is NO_GUARANTEE:
        return claimed
    if _promise(stated) != _promise(claimed):
        stated = _marked(stated, False)
        return replace(stated, parts=(*stated.parts, *promises))
    # An operator may add conditions to a checked claim, and can take none away.
    return replace(
        claimed,
        not_covered=stated.not_covered,
        assumptions=tuple(dict.fromkeys([*stated.assumptions, *claimed.assumptions])),
        limits=tuple(dict.fromkeys([*stated.limits, *claimed.limits])),
    )


def _not_paid_for(guarantee: Guarantee, choice: str) -> Guarantee:
    parts = tuple(_not_paid_for(part, choice) for part in guarantee.parts)
    if guarantee.kind != "differential" and parts == guarantee.parts:
        return guarantee
    statement = (
        f"{choice}, and that choice was not paid for out of ε, so the release as a whole has no "
        "formal guarantee of differential privacy. Had it been made on public rows: "
        + guarantee.statement
    )
    # An operator's own word stays its own.
    kind = "none" if guarantee.kind == "differential" and guarantee.verified else guarantee.kind
    return replace(guarantee, kind=kind, statement=statement, parts=parts)


def _together(promises: Sequence[Guarantee]) -> Guarantee:
    return Guarantee(
        kind="composite",
        statement=" ".join(promise.statement for promise in promises),
        covers=tuple(dict.fromkeys(name for promise in promises for name in promise.covers)),
        limits=(_SEVERAL,),
        parts=tuple(promises),
        verified=all(promise.verified for promise in promises),
    )


def _is_stock(claim: Claim) -> bool:
    """A claim from elsewhere, a subclass too, may have a check that cannot fail."""
    return type(claim).__module__.startswith("anonopt.")


def _marked(guarantee: Guarantee, verified: bool) -> Guarantee:
    parts = tuple(_marked(part, verified) for part in guarantee.parts)
    return replace(guarantee, verified=verified, parts=parts)


def _promise(guarantee: Guarantee) -> tuple[Any, ...]:
    return guarantee.kind, guarantee.statement, guarantee.parameters, guarantee.covers


def is_coded_text(kind: Any) -> bool:
    values = kind.categories if isinstance(kind, pd.CategoricalDtype) else None
    return values is not None and values.inferred_type == "string"
