"""Carry out a plan for real, with noise from the operating system, and check what was written."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtr, ndtri

from anonopt.operators.projection.amounts import numbers_in
from anonopt.operators.projection.floors import Sent, send
from anonopt.operators.projection.mechanism import Mechanism
from anonopt.operators.projection.plan import ProjectionPlan
from anonopt.operators.projection.records import one_spelling
from anonopt.privacy.noise import SystemRandomness, add_gaussian
from anonopt.privacy.verifier import rejected
from anonopt.tables import is_missing, sort_rows
from anonopt.tables.frames import cell_text
from anonopt.tables.vectors import Floats

_DIGITS = 7
_BLOCK = 65_536


@dataclass(frozen=True, eq=False)
class Sanitized:
    """`sent` covers every record; `table` holds the released ones, indexed by their position."""

    plan: ProjectionPlan
    features: Floats
    floors: Floats
    sent: Sent
    table: pd.DataFrame

    def verify(self, written: pd.DataFrame) -> None:
        """The file is the table that was measured, and that table is what the plan promises."""
        expected, names = sort_rows(self.table), self.plan.names
        if list(written.columns) != list(expected.columns) or len(written) != len(expected):
            raise rejected("the file does not have the release's columns and rows")
        if not np.allclose(read_vectors(written[names]), expected[names], 1e-12, 0, equal_nan=True):
            raise rejected("the file's vectors are not the ones that were measured")
        for name in expected.columns.difference(names):
            if list(written[name]) != list(expected[name]):
                raise rejected(f"the file's {name!r} is not the release's")
        self.verify_vectors()

    def verify_vectors(self) -> None:
        plan, rows = self.plan, self.table.index.to_numpy()
        records, vectors = self.features[rows], self.table[plan.names].fillna(0).to_numpy()
        if plan.mode != "mean":
            rebuilt = np.linalg.lstsq(np.array(plan.matrix).T, vectors.T, rcond=None)[0].T
            least = self.floors[rows] * np.linalg.norm(records, axis=1)
            reached = (records * rebuilt).sum(axis=1) / (np.linalg.norm(rebuilt, axis=1) + 1e-300)
            if ((reached < least * (1 - 1e-8)) & (least > 0)).any():
                raise rejected("a published record is under its cosine floor")
        elif len(rows) >= 30:
            # Eight standard errors: honest noise never fails this, and missing noise does.
            noise = np.sqrt(np.mean((vectors - plan.mechanism.clean(records)) ** 2, axis=0))
            if (noise < np.array(plan.sigma) * (1 - 8 / math.sqrt(2 * len(rows)))).any():
                raise rejected("the vectors carry less noise than the plan states")
        if plan.differential and plan.clip:
            epsilon = plan.differential.epsilon * (1 - plan.differential.label_share)
            ratio = 2 * plan.clip / min(plan.sigma)
            tail = math.exp(epsilon + log_ndtr(-ratio / 2 - epsilon / ratio))
            if not ndtr(ratio / 2 - epsilon / ratio) - tail <= plan.differential.delta * (1 + 1e-6):
                raise rejected("the noise is too small for the stated epsilon and delta")


def sanitize(
    plan: ProjectionPlan, features: Floats, floors: Floats, target: pd.Series | None = None
) -> Sanitized:
    mechanism = plan.mechanism
    vectors = mechanism.clean(features)
    if plan.differential:
        vectors = add_gaussian(vectors, max(plan.sigma))
    elif mechanism.draws:
        _add_noise(vectors, mechanism)
    sent = send(mechanism, plan.mode, features, floors, _rounded(vectors, mechanism))
    cells = sent.vectors
    if sent.lengths is not None:
        cells = np.where(np.arange(mechanism.m) < sent.lengths[:, None], cells, np.nan)
    table = pd.DataFrame(cells, columns=plan.names)
    if target is not None:
        table = pd.concat([table, _published_target(plan, target)], axis=1)
    return Sanitized(plan, features, floors, sent, table[sent.released])


def read_vectors(cells: pd.DataFrame) -> Floats:
    try:
        return np.column_stack(
            [cells[name].mask(is_missing(cells[name])).astype(float) for name in cells]
        )
    except ValueError:
        raise rejected("a vector holds something that is not a number") from None


def _add_noise(vectors: Floats, mechanism: Mechanism) -> None:
    """An empirical claim does not need OpenDP's exact sampler, which is a thousand times slower."""
    for start in range(0, len(vectors), _BLOCK):
        block = vectors[start : start + _BLOCK]
        uniform = np.maximum(SystemRandomness().uniform(len(block) * mechanism.draws), 2.0**-54)
        block += mechanism.noise(ndtri(uniform).reshape(len(block), -1))


def _rounded(vectors: Floats, mechanism: Mechanism) -> Floats:
    """Seven digits: the last bits of a float are of no use, and may betray the value beneath."""
    sizes = np.minimum(np.linalg.norm(mechanism.matrix, axis=0), mechanism.clip)
    capped = len(mechanism.caps)
    sizes[:capped] = np.minimum(sizes[:capped], mechanism.caps)
    sizes = np.maximum(sizes, mechanism.sigma)
    steps = 10.0 ** (_DIGITS - np.floor(np.log10(np.where(sizes > 0, sizes, 1.0))))
    return np.rint(vectors * steps) / steps + 0.0


def _published_target(plan: ProjectionPlan, target: pd.Series) -> pd.Series:
    if plan.differential is None and plan.target_borders is None:
        return one_spelling(target).rename(plan.target)
    if plan.differential is None:  # Attackers saw the numbers, and not how each was typed.
        return pd.Series(map(cell_text, numbers_in(target)), dtype="str", name=plan.target)
    classes, randomness = plan.differential.classes, SystemRandomness()
    truths = plan.class_codes(target, classes)
    # A blank or unknown label would stand out, so it answers as a random one would.
    truths = np.where(truths < 0, randomness.integers(len(classes), len(truths)), truths)
    answers = randomness.respond(truths, len(classes), plan.differential.random_share)
    return pd.Series(pd.array(classes, dtype="str").take(answers), name=plan.target)
