"""The published columns that show which rows belong together."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.counts import tally
from anonopt.privacy.surveys.shifted_dates import owners_of
from anonopt.tables.distinct import joined_rows
from anonopt.tables.values import names_nobody
from anonopt.utility.features import Mask


def linked_groups(problem: Problem, personal: Iterable[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Each published column that shows which rows belong together, with a number for each row."""
    if (survey := problem.survey) and survey.household and survey.sample.households is not None:
        yield survey.household, survey.sample.households
    for name in problem.pseudonyms:
        ids = problem.features[name]
        if ids.counts.max(initial=0) > 1:
            alone = len(ids.values) + np.arange(len(ids.codes))
            yield name, np.where(names_nobody(ids.values)[ids.codes], alone, ids.codes)
    for name in personal:
        yield name, owners_of(problem.frame, problem.person)


def tying_pseudonyms(problem: Problem, kept: Mask) -> tuple[list[str], np.ndarray] | None:
    """The columns that share pseudonyms, as a person's and a spouse's do, and a number for each
    row's group. None unless a pseudonym that they share is in two published rows."""
    if len(problem.pseudonyms) < 2:
        return None
    own = [problem.features[name] for name in problem.pseudonyms]
    ids, values = pd.factorize(np.concatenate([np.asarray(f.values, dtype=object) for f in own]))
    starts = np.cumsum([0, *(len(f.values) for f in own[:-1])])
    cells = np.array([ids[start + f.codes] for start, f in zip(starts, own, strict=True)])
    is_shown = kept & np.array([~names_nobody(f.values)[f.codes] for f in own])
    held = np.zeros((len(own), len(values)), dtype=bool)
    held[np.nonzero(is_shown)[0], cells[is_shown]] = True
    is_tying = (held & (held.sum(axis=0) > 1)).any(axis=1)
    places, rows = np.nonzero(is_shown & is_tying[:, None])
    pairs = np.unique(cells[places, rows] * len(kept) + rows) // len(kept)
    is_shared = (held.sum(axis=0) > 1)[pairs]
    if not (tally(pairs[is_shared]) > 1).any():
        return None
    names = [name for name, tying in zip(problem.pseudonyms, is_tying, strict=True) if tying]
    return names, joined_rows(rows, cells[places, rows], len(kept))
