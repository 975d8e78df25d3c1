"""A table's classes, counted in the population that it was drawn from: k-map and δ-presence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy, set_label
from anonopt.hierarchy.labels import ROOT, is_pooled
from anonopt.privacy.cells import set_members, untrue_cells
from anonopt.privacy.counts import class_ids, distinct, tally
from anonopt.privacy.models import TOLERANCE, Requirement
from anonopt.privacy.verifier import rejected
from anonopt.tables.columns import a_few
from anonopt.tables.dataset import Dataset
from anonopt.tables.distinct import first_rows
from anonopt.tables.schema import ColumnSchema

#: Each label of a column is tried on each of its values, so many pairs at a time.
_MOST_PAIRS, _PAIRS_AT_ONCE = 100_000_000, 1_000_000
ASSUMPTION = (
    "The population's table is complete and true. An attacker may have it, but knows nothing more "
    "of who was sampled: whoever can rule some of its people out is left with fewer."
)


@dataclass(frozen=True)
class Presence:
    """
    rows:     each class's rows in the table
    people:   how many people of the population fit its labels
    chances:  for each kind of person in the population, the chance of being in the table. None
              if someone fits two classes: a wide one's rows then fall on the few whom the narrow
              ones leave over, and f / F would understate their chance
    placed:   how many people surely fit a class. Who is among a label's unnamed members is not sure
    """

    rows: np.ndarray
    people: np.ndarray
    chances: np.ndarray | None
    placed: int

    def figures(self, population_size: int) -> dict[str, Any]:
        """Under the keys of `audit --json` and of `measures.risk`."""
        chances = None if self.chances is None else np.quantile(self.chances, [0, 1]).tolist()
        return {
            "population_size": population_size,
            "expected_reidentifications": float((self.rows / self.people).sum()),
            "population_uniques": int((self.people == 1).sum()),
            "expected_matches": float((1 / self.people[self.rows == 1]).sum()),
            "k_map": int(self.people.min()),
            "least_presence": chances and chances[0],
            "greatest_presence": chances and chances[1],
        }

    def with_suppressed(self, rows: int, population_size: int) -> Presence:
        """So many more rows show no labels. They are among the people who fit no class."""
        if not rows or self.chances is None:
            return self
        chance = rows / max(population_size - self.placed, rows)
        return replace(self, chances=np.append(self.chances, chance))

    def k_map_verdict(self, k: int) -> tuple[bool, str]:
        """Whether it holds, and what was found."""
        words = f"a class fits as few as {self.people.min():,} in the population"
        if small := int((self.people < k).sum()):
            words += f"; {small:,} of {len(self.people):,} classes fit too few"
        return not small, words

    def presence_verdict(self, least: float, most: float) -> tuple[bool, str]:
        if self.chances is None:
            return False, "it cannot be shown, since some people fit several classes"
        low, high = self.chances.min(), self.chances.max()
        holds = bool(least - TOLERANCE <= low and high <= most + TOLERANCE)
        return holds, f"a person's chance of being in the table is {low:.6g} to {high:.6g}"


def statement(requirement: Requirement, qi: Sequence[str]) -> str:
    parts = []
    if k := requirement.k_map:
        parts.append(
            f"{k}-map. Every published combination of {', '.join(qi)} fits at least {k} people of "
            "the population."
        )
    if requirement.delta_presence:
        least, most = requirement.delta_presence
        parts.append(
            f"({least:g}, {most:g})-presence. Judged by {', '.join(qi)}, each person of the "
            f"population is in the table with a chance of {least:g} to {most:g}."
        )
    return " ".join(parts)


def verify(
    table: pd.DataFrame,
    data: Dataset,
    requirement: Requirement,
    hierarchies: Mapping[str, Hierarchy],
) -> None:
    """Raise VerificationError unless these labels meet the requirement in `data`'s population."""
    if "population" not in data.tables:
        raise rejected("there is no table of the population to check it against")
    found = presence(table, Dataset(data.tables["population"], schema=data.schema), hierarchies)
    verdicts = {"k-map": found.k_map_verdict(requirement.k_map or 1)}
    if requirement.delta_presence:
        verdicts["δ-presence"] = found.presence_verdict(*requirement.delta_presence)
        removed, others = data.rows - len(table), len(data.tables["population"]) - found.placed
        verdicts["δ-presence of the suppressed"] = (
            not removed or removed <= (requirement.delta_presence[1] + TOLERANCE) * others,
            f"they are {removed:,} of the {others:,} people who fit no class",
        )
    for name, (holds, words) in verdicts.items():
        if not holds:
            raise rejected(f"{name} fails: {words}")


def presence(
    table: pd.DataFrame, population: Dataset, hierarchies: Mapping[str, Hierarchy]
) -> Presence:
    """`table` has just the quasi-identifiers, as labels; `population` has their exact values."""
    qi = list(table)
    classes, kinds = class_ids(table, qi), class_ids(population.frame, qi)
    labels, values = table.iloc[first_rows(classes)], population.frame.iloc[first_rows(kinds)]
    rows, alike = tally(classes), tally(kinds)
    covers = [
        _Cover.of(labels[name], values[name], hierarchies.get(name), population.schema[name])
        for name in qi
    ]
    # The narrow reading of `*` leaves fewer people to hide among, so it stands if it can.
    for star_is_any in (False, True):
        kind, own = _fitting(covers, star_is_any)
        people = tally(own, alike[kind], len(rows))
        short = (people < rows) & ~np.any([cover.pools[cover.label] for cover in covers], axis=0)
        if not short.any():
            people = np.maximum(people, rows)
            chances = np.bincount(kind, (rows / people)[own], len(alike))
            is_parted = tally(kind).max(initial=0) <= 1
            is_unsure = np.any([cover.has_unnamed[cover.label] for cover in covers], axis=0)
            placed = int(np.where(is_unsure, rows, people).sum())
            return Presence(rows, people, chances if is_parted else None, placed)
    raise InputError(
        f"In {short.sum():,} of {len(rows):,} classes the table has more rows than the population "
        f"has people, as in ({a_few(labels[short].iloc[0], 12)}). The population must hold the "
        "table's people too, spelt alike. Labels that are words or bands need --hierarchies."
    )


def exact_presence(table: pd.DataFrame, everyone: pd.DataFrame) -> Presence:
    """`presence` for a table of values and no labels, which need not be tried on one another."""
    both = class_ids(pd.concat([table, everyone]), list(table))
    rows, people = (tally(own, length=both.max() + 1) for own in np.split(both, [len(table)]))
    held = rows > 0
    return Presence(rows[held], people[held], rows / np.maximum(people, 1), people[held].sum())


@dataclass(frozen=True)
class _Cover:
    """Which of one column's labels name which of the population's values.

    label:   each class's label, and `value` each kind of person's value
    named:   the pairs of a value and a label that covers it, other than by a `*`
    pools:   which labels are sets with unnamed members, such as `{a|*}`; `stars` are `*` itself
    """

    label: np.ndarray
    value: np.ndarray
    named: pd.DataFrame
    pools: np.ndarray
    stars: np.ndarray

    @classmethod
    def of(
        cls, cells: pd.Series, known: pd.Series, tree: Hierarchy | None, schema: ColumnSchema
    ) -> _Cover:
        (label, texts), (value, values) = distinct(cells), distinct(known)
        if len(texts) * len(values) > _MOST_PAIRS:
            raise InputError(
                f"{cells.name!r} has {len(texts):,} labels and {len(values):,} values in the "
                f"population: over {_MOST_PAIRS:,} pairs to compare. Coarsen or round it."
            )
        stars, named = (texts == ROOT).to_numpy(), []
        parts = texts.map(_named_part)
        for start in range(0, len(texts) * len(values), _PAIRS_AT_ONCE):
            stop = min(start + _PAIRS_AT_ONCE, len(texts) * len(values))
            own, under = np.divmod(np.arange(start, stop), len(values))
            true = ~untrue_cells(values, under, parts.iloc[own], tree, schema) & ~stars[own]
            named.append(pd.DataFrame({"value": under[true], "label": own[true]}))
        return cls(label, value, pd.concat(named), texts.map(is_pooled).to_numpy() & ~stars, stars)

    @property
    def has_unnamed(self) -> np.ndarray:
        """A `*` that is the column's only label leaves no doubt."""
        return self.pools | (self.stars & (len(self.stars) > 1))

    def pairs(self, star_is_any: bool) -> pd.DataFrame:
        """Unnamed members are the values that no label names. A `*` is those, or else any."""
        every, pairs = np.arange(self.value.max() + 1), [self.named]
        rest = np.setdiff1d(every, self.named["value"])
        for label in np.flatnonzero(self.pools | self.stars):
            under = every if star_is_any and self.stars[label] else rest
            pairs.append(pd.DataFrame({"value": under, "label": label}))
        return pd.concat(pairs)


def _named_part(label: str) -> str:
    members = set_members(label)
    return set_label(members[:-1]) if members and is_pooled(label) else label


def _fitting(covers: Sequence[_Cover], star_is_any: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of a kind of person and a class that it fits, found a column at a time."""
    fits = pd.DataFrame({"kind": np.arange(len(covers[0].value)), "start": 0})
    start = np.zeros(len(covers[0].label), dtype=np.intp)
    for cover in covers:
        # Classes that agree in the columns so far are followed together.
        steps = pd.DataFrame({"start": start, "label": cover.label})
        start = class_ids(steps, ["start", "label"])
        fits = fits.assign(value=cover.value[fits["kind"]]).merge(cover.pairs(star_is_any))
        fits = fits.merge(steps.assign(next=start).drop_duplicates())
        fits = fits[["kind", "next"]].rename(columns={"next": "start"})
    return fits["kind"].to_numpy(), fits["start"].to_numpy()
