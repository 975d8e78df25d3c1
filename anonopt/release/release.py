"""What an operator hands over to be checked and published."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from anonopt.hierarchy import Hierarchy
from anonopt.privacy.claims import Claim
from anonopt.privacy.guarantee import NO_GUARANTEE, Guarantee
from anonopt.tables.dataset import Dataset

if TYPE_CHECKING:
    from anonopt.release.codebook import Codebook

#: The most rows and columns of a release that its report draws.
SHOWN_ROWS, SHOWN_COLUMNS = 100_000, 30


@dataclass(frozen=True)
class Figure:
    """One line of the summary: a measure of the release, beside the raw table's if it has one."""

    label: str
    after: str
    before: str = ""


@dataclass(frozen=True)
class TableFile:
    """A table too large for memory: written, read back and verified, but not yet published.

    names:    its columns
    checksum: of the bytes that were verified
    guarded:  how many cells have the guard against formulas
    codebook: of the cells that were verified
    before:   a sample of the input, indexed by position; `after` is what those rows publish
    """

    path: Path
    names: Sequence[str]
    checksum: str
    guarded: int
    codebook: Codebook
    before: pd.DataFrame
    after: pd.DataFrame


@dataclass(frozen=True)
class Release:
    """A table or a JSON document, with its guarantee and its evidence.

    Published (so free of private values): `table`, `documents`, `guarantee` and `columns`.
    For the data's owner alone: `plan`, `measures`, `figures`, `warnings`, `alarms`, `attachments`.

    table:      the rows to publish, in the input's order and indexed by their position in it;
                suppressed rows are absent. They are sorted, and the index dropped, on the way out
    artificial: the table's rows are made up, and stand for no rows of the input
    undrawn:    the input's rows that a random sample left out before the method saw the table
    has_tight_labels: some labels name the exact values of their class, and so may spell out records
    date_order: for the codebook, pairs of columns whose second date is in no row before the first
    unpaid:     a choice that was made by looking at the private rows, as the start of a sentence.
                A guarantee of differential privacy then says that its ε leaves that out
    file:       in place of `table`, for a streamed one
    documents:  JSON files to publish, by name, such as `estimate.json`
    claims:     what the gate checks against the written files; they also give the guarantee
    guarantee:  the claims' own with more assumptions or limits, or else the operator's word
    verify:     the operator's own check, which may raise VerificationError. It is given what was
                read back from the written files: the table as text, or the documents
    columns:    what was done to each published column, in a few words
    plan:       the transformation, as JSON, with the key `operator` naming whose it is
    alarms:     findings that are worse than the guarantee makes it sound, and so come before it
    transform:  gives any rows of text the columns that the plan would, and checks nothing
    recipe:     filled in for a plug-in: what its plan publishes of any rows, for the attackers
    attachments: more files for the run folder: a relative path, and a function that writes it
    short_names: filled in by the pipeline. By column, the name under which a set is published,
                with the set as `table` spells it
    """

    guarantee: Guarantee = NO_GUARANTEE
    verify: Callable[[Any], None] | None = None
    table: pd.DataFrame | None = None
    documents: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    plan: Mapping[str, Any] = field(default_factory=dict)
    measures: Mapping[str, Any] = field(default_factory=dict)
    figures: tuple[Figure, ...] = ()
    warnings: tuple[str, ...] = ()
    attachments: Mapping[str, Callable[[Path], None]] = field(default_factory=dict)
    file: TableFile | None = None
    claims: Sequence[Claim] = ()
    artificial: bool = False
    alarms: tuple[str, ...] = ()
    transform: Callable[[pd.DataFrame], pd.DataFrame] | None = None
    unpaid: str | None = None
    short_names: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    undrawn: int = 0
    has_tight_labels: bool = False
    date_order: Sequence[tuple[str, str]] = ()
    recipe: Callable[[pd.DataFrame], pd.DataFrame] | None = None

    @property
    def quasi_identifiers(self) -> tuple[str, ...]:
        """The columns that its claims take an attacker to know."""
        return tuple(dict.fromkeys(n for claim in self.claims for n in getattr(claim, "qi", ())))

    @property
    def hierarchies(self) -> dict[str, Hierarchy]:
        """Those whose labels the table uses, as its claims give them."""
        trees = (getattr(claim, "hierarchies", {}) for claim in self.claims)
        return {name: tree for own in trees for name, tree in own.items()}


def speaks_of_epsilon(release: Release, data: Dataset) -> bool:
    """An operator may state an ε of its own without having set `spends_epsilon`."""
    return data.under_epsilon or release.guarantee.kind == "differential"
