"""Everything that the three recodings share: the columns, the requirement and the objective."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from anonopt.hierarchy import Hierarchy
from anonopt.operators.generalization.columns import Column
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.rules import Rules, make_rules
from anonopt.operators.generalization.surveys.design import Survey
from anonopt.operators.generalization.surveys.limiting import stood_for
from anonopt.operators.generalization.surveys.population import with_everyone
from anonopt.privacy.models import Requirement
from anonopt.tables.dataset import Dataset, Merging
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.tables.schema import UNKNOWN, Schema
from anonopt.tables.values import people_of
from anonopt.utility.accuracy import Prediction
from anonopt.utility.features import Feature, Floats
from anonopt.utility.objective import MEASURES

#: Amounts apart from the keys are averaged over this many, however low k is. A mean of one is the
#: amount itself, and a mean of two tells each the other's.
LEAST_GROUP = 3


@dataclass(frozen=True)
class Problem:
    """
    frame:        the input, every cell as text, as `schema` has read it
    published:    the columns of the release, in the input's order
    features:     the published columns, coded
    objective:    weights by measure, which sum to 1
    hierarchies:  those of the quasi-identifiers, and of sensitive columns whose model needs one
    greatest_k:   for a front, k is a gene from the requirement's k up to this
    averages:     the quasi-identifiers published as their class's `mean` or `median`
    pseudonyms:   the published columns whose values are replaced, under the key in `key_file`
    tight:        the quasi-identifiers whose labels are drawn round each class, rare values and all
    any_borders:  intervals may part at any value; their labels are still rounded, and may overlap
    """

    frame: pd.DataFrame
    columns: tuple[Column, ...]
    published: tuple[str, ...]
    features: Mapping[str, Feature]
    requirement: Requirement
    objective: Mapping[str, float]
    sensitive: tuple[str, ...] = ()
    target: str | None = None
    person: str | None = None
    prediction: Prediction | None = None
    hierarchies: Mapping[str, Hierarchy] = field(default_factory=dict)
    schema: Schema = field(default_factory=dict)
    greatest_k: int | None = None
    seed: int = 0
    averages: Mapping[str, str] = field(default_factory=dict)
    pseudonyms: tuple[str, ...] = ()
    key_file: Path | None = None
    warnings: tuple[str, ...] = ()
    #: Why accuracy is not measured, where there is a target and no `prediction`.
    obstacle: str | None = None
    merging: Merging | None = None
    tight: tuple[str, ...] = ()
    any_borders: bool = False
    #: What `local` pays for classes that stand out from the population.
    blending: float = 0.0
    survey: Survey | None = None
    #: The quasi-identifiers of everyone whom the table was drawn from.
    population: Dataset | None = None
    #: Dates that are published with a secret shift. They are not among `published`.
    shifted: tuple[str, ...] = ()
    #: The published columns that hold the means of groups which were made for them, each with
    #: how much its detail matters.
    clustered: Mapping[str, float] = field(default_factory=dict)
    keep_zeros: tuple[str, ...] = ()
    #: What a plan's own table showed to follow from which quasi-identifiers. A smaller table may
    #: have too few like rows to show it again.
    known_rules: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def microaggregated(self) -> list[str]:
        """Those that are clustered apart from the quasi-identifiers."""
        return [name for name in self.clustered if name not in self.qi]

    def group_size(self, name: str) -> int:
        """The fewest owners behind a mean of this clustered column."""
        k = self.requirement.k
        return k if name in self.qi else max(k, LEAST_GROUP)

    @property
    def owner(self) -> str | None:
        """The column that tells whose a row's amounts are, where some have several rows."""
        return (self.survey.household if self.survey else None) or self.person

    @property
    def weight(self) -> Floats:
        """How many of the table's rows each row of the frame stands for."""
        return self.merging.weight if self.merging else np.ones(len(self.frame))

    @property
    def sample_weights(self) -> Floats | None:
        return self.survey.given_weights if self.survey else None

    @property
    def worth(self) -> Floats:
        """How much each row of the frame counts in loss, cosine and accuracy: `total` in all."""
        weights = self.sample_weights
        return self.weight if weights is None else weights / weights.mean()

    @cached_property
    def total(self) -> int:
        """The table's rows."""
        return int(self.weight.sum())

    def people(self) -> Feature | None:
        """The person column, coded so that two spellings of an id are one person."""
        ids = people_of(self.frame[self.person]) if self.person else None
        return None if ids is None else Feature.of(ids, schema=UNKNOWN)

    @property
    def qi(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def measure_weights(self) -> Floats:
        """The objective's weights, in the order of MEASURES. `meaning` is a kind of loss."""
        weights = np.array([self.objective.get(measure, 0.0) for measure in MEASURES])
        weights[MEASURES.index("loss")] += self.objective.get("meaning", 0.0)
        return weights

    @property
    def meaning_share(self) -> float:
        """How much of that weight of loss is the weight of `meaning`."""
        meaning = self.objective.get("meaning", 0.0)
        return meaning and meaning / (meaning + self.objective.get("loss", 0.0))

    @property
    def column_weights(self) -> Floats:
        weights = np.array([column.weight for column in self.columns])
        return weights / weights.sum()

    def predicting(self, classifier: Any) -> Problem:
        """This problem with its target's prediction, or with the obstacle to that."""
        if self.target is None:
            return self
        unused, target = (self.target, *self.pseudonyms), self.features[self.target]
        sample = slice(self.merging.sampled if self.merging else None)
        prediction = Prediction(
            {name: feature for name, feature in self.features.items() if name not in unused},
            replace(target, codes=target.codes[sample], weight=None),
            classifier=classifier,
            seed=self.seed,
            people=people.codes if (people := self.people()) else None,
            weights=self.sample_weights,
        )
        obstacle = prediction.obstacle()
        return replace(self, prediction=None if obstacle else prediction, obstacle=obstacle)

    def coded(self) -> tuple[Rows, Rules]:
        """One row per row of the frame, with each quasi-identifier's value codes, and the rules.

        Where the requirement counts a population, rows for its people follow.
        """
        count, target = len(self.frame), None
        if self.target and "classification" in self.objective:
            target = self.features[self.target].codes
            if self.prediction:
                target = target.copy()
                target[np.flatnonzero(self.prediction.hidden)] = -1
        person = self.people()
        if target is not None and person and self.prediction:
            # Merged rows lie outside the prediction's sample, but may be of its test people.
            target[np.isin(person.codes, person.codes[self.prediction.test])] = -1
        required = self.requirement.models
        rules, tallied = make_rules(
            required, self.features, self.hierarchies, person, target, count
        )
        codes = np.array([column.feature.codes for column in self.columns], dtype=np.uint32)
        rows = Rows(codes, tallied, self.weight, self._signal(codes))
        if self.sample_weights is not None:
            rows = rows._replace(worth=self.worth)
        if self.requirement.counts_population:
            least, most = self.requirement.delta_presence or (0.0, 1.0)
            k_map = float(self.requirement.k_map or 1)
            rules = rules._replace(k_map=k_map, least_presence=least, most_presence=most)
            rows = with_everyone(rows, self.columns)
        if self.requirement.max_risk and self.survey:
            # No class stands for less than one person, unless it has been barred.
            most = self.requirement.max_risk.get("individual_risk", 1.0)
            rules = rules._replace(k_map=0.5, most_risk=most)
            rows = rows._replace(stands_for=stood_for(self.survey.sample, count))
        return rows, rules

    def _signal(self, codes: np.ndarray) -> Floats:
        if self.prediction is None or "accuracy" not in self.objective:
            return np.zeros((len(self.frame), 0))
        kinds = number_rows(codes, len(self.frame))
        signal = self.prediction.signal(self.qi, first_rows(kinds))[kinds]
        weight = self.worth[:, None]
        signal -= (signal * weight).sum(axis=0) / self.total
        spread = np.sqrt((signal**2 * weight).sum())
        return signal * weight / spread if spread > 1e-9 else np.zeros_like(signal)
