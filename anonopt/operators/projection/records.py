"""A table as the projection sees it: standardized features, secrets, labels and floors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.projection.amounts import Amounts
from anonopt.operators.projection.encoding import Encoder, categories, fit_column
from anonopt.operators.projection.floors import Floors, read_floors
from anonopt.operators.projection.split import Split, agent_codes
from anonopt.tables import encode
from anonopt.tables.schema import UNKNOWN, Schema
from anonopt.tables.vectors import Flags, Floats, Rows
from anonopt.utility.features import Feature
from anonopt.utility.targets import Quantity, is_quantity

MOST_CLASSES = 50
_ROWS_PER_COORDINATE = 4


@dataclass(frozen=True)
class RecordColumns:
    """The table's own spelling of each column's name. Private columns need not be features."""

    features: tuple[str, ...]
    private: tuple[str, ...]
    target: str | None = None
    agent: str | None = None
    floor_column: str | None = None
    #: The features that are skipped if they are constant.
    optional: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Records:
    """features: y, one row a record. secrets: the private columns, coded alike, NaN where missing,
    and then their other views; `secret_owners` and `secret_views` say whose and which each is.
    labels: the target's class, or -1 where it is missing; `classes` holds their spellings.
    A numeric target has `amounts`, and its classes are their bands.
    """

    roles: RecordColumns
    encoder: Encoder
    features: Floats
    secret_encoder: Encoder
    secrets: Floats
    secret_owners: Rows
    secret_views: Rows
    labels: Rows
    classes: tuple[str, ...]
    floors: Floors
    split: Split
    agents: Rows
    amounts: Amounts | None = None
    epsilon: float | None = None

    @classmethod
    def read(
        cls,
        frame: pd.DataFrame,
        roles: RecordColumns,
        *,
        floor: float,
        seed: int,
        schema: Schema | None = None,
        test: Rows | None = None,
        classifier: Any = "linear",
        epsilon: float | None = None,
        thresholds: bool = True,
    ) -> Records:
        agents = agent_codes(frame, roles.agent)
        split = Split.of(agents, seed, test)
        encoder = Encoder.fit(frame, roles.features, split.fit, schema, roles.optional)
        if len(frame) < _ROWS_PER_COORDINATE * encoder.width:
            raise InputError(
                f"The table has {len(frame):,} rows, which is too few for {encoder.width} "
                f"coordinates: it needs {_ROWS_PER_COORDINATE * encoder.width:,}, or fewer columns."
            )
        secret_encoder = Encoder(
            [
                fit_column(
                    name, frame[name], split.fit, (schema or {}).get(name, UNKNOWN), strict=False
                )
                for name in roles.private
            ]
        )
        if amounts := _read_amounts(frame, roles.target, schema or {}, split, classifier, epsilon):
            labels, classes = amounts.bands, tuple(map(str, range(len(amounts.borders) + 1)))
        else:
            labels, classes = _read_labels(frame, roles.target, split)
        features = encoder.encode(frame)
        return cls(
            roles,
            encoder,
            features,
            secret_encoder,
            *secret_encoder.with_views(frame, features, split.fit, thresholds=thresholds),
            labels,
            classes,
            Floors(read_floors(frame, roles.floor_column, floor, agents), agents),
            split,
            agents,
            amounts,
            epsilon,
        )

    @property
    def truth(self) -> Rows | Floats:
        """What a model is to predict."""
        return self.amounts.values if self.amounts else self.labels

    @cached_property
    def beyond_class(self) -> Floats:
        """What attackers learn from a numeric target that is published whole, besides its band."""
        if self.amounts is None or self.epsilon is not None:
            return np.empty((len(self.labels), 0))
        looked_up = self.amounts.looked_up(self.secrets, self.split.fit, self.agents)
        return np.hstack([self.amounts.standardized, looked_up])

    @property
    def chance(self) -> float:
        """The R² or the balanced accuracy of a blind guess."""
        return 0.0 if self.amounts else 1 / len(self.classes)

    @cached_property
    def is_private(self) -> Flags:
        """Which coordinates of the features are private."""
        return np.isin(self.encoder.names, self.roles.private)[self.encoder.owners]

    @property
    def plain_secrets(self) -> Floats:
        """The secrets without the other views."""
        return self.secrets[:, : self.secret_encoder.width]

    def by_column(self, leaks: Floats) -> dict[str, float]:
        """The worst of each private column's coordinates."""
        owners = self.secret_owners
        return {n: float(leaks[owners == i].max()) for i, n in enumerate(self.roles.private)}

    def check_secrets_vary(self) -> None:
        """A leak cannot be measured on rows where the private column never changes."""
        for rows in (self.split.fit, self.split.validation, self.split.test):
            varies = pd.DataFrame(self.secrets[rows]).nunique().to_numpy() > 1
            for name, measurable in self.by_column(varies).items():
                if not measurable:
                    raise InputError(
                        f"The private column {name!r} varies in too few rows or agents for its "
                        "leak to be measured on held-out ones. Use more data, or leave it out."
                    )


def indicators(codes: Rows, most: int) -> Floats:
    """A column for each of the commonest codes."""
    values, counts = np.unique(codes, return_counts=True)
    return np.equal.outer(codes, values[np.argsort(-counts, kind="stable")[:most]]).astype(float)


def class_codes(values: pd.Series, classes: Sequence[str]) -> Rows:
    """Each value's position among `classes`, whatever its letter case; -1 if it has none."""
    codes, _ = categories(pd.Series([*classes, *values], dtype=str))
    places = np.full(codes.max() + 1, -1)
    places[codes[: len(classes)]] = np.arange(len(classes))
    return places[codes[len(classes) :]]


def one_spelling(values: pd.Series) -> pd.Series:
    """Each class in its commonest spelling, and every gap blank: no more than attackers see."""
    codes, levels = categories(values)
    typed, spellings = encode(values)
    classes = codes[np.unique(typed, return_index=True)[1]]
    chosen = [""] * len(levels)
    for spelling in np.argsort(np.bincount(typed), kind="stable"):
        if levels[classes[spelling]]:
            chosen[classes[spelling]] = spellings[spelling]
    return pd.Series(pd.array(chosen, dtype="str").take(codes))


def _read_amounts(
    frame: pd.DataFrame,
    target: str | None,
    schema: Schema,
    split: Split,
    classifier: Any,
    epsilon: float | None,
) -> Amounts | None:
    if target is None or not is_quantity(
        feature := Feature.of(frame[target], None, schema.get(target)), classifier
    ):
        return None
    quantity = Quantity(feature)
    for rows in (split.fit, split.validation, split.test):
        if obstacle := quantity.obstacle(rows[quantity.known[rows]]):
            raise InputError(f"A regressor cannot be trained and tested on {target!r}: {obstacle}.")
    return Amounts.of(quantity.truth, MOST_CLASSES, epsilon)


def _read_labels(
    frame: pd.DataFrame, target: str | None, split: Split
) -> tuple[Rows, tuple[str, ...]]:
    if target is None:
        return np.full(len(frame), -1), ()
    codes, levels = categories(frame[target])
    firsts = np.unique(codes, return_index=True)[1]
    classes = tuple(frame[target].iloc[firsts[np.array(levels) != ""]])
    if len(classes) > MOST_CLASSES:
        raise InputError(
            f"The target {target!r} has {len(classes):,} different values, and a classifier's "
            f"target may have {MOST_CLASSES}. Group them into classes first."
        )
    if len(classes) < 2:
        raise InputError(f"The target {target!r} is constant, so there is nothing to predict.")
    labels = class_codes(frame[target], classes)
    for rows in (split.fit, split.validation, split.test):
        if np.count_nonzero(np.bincount(labels[rows] + 1)[1:] >= 2) < 2:
            raise InputError(
                f"All but one class of the target {target!r} have too few rows (or agents) to "
                "train a classifier on some and test it on others."
            )
    return labels, classes
