"""Claims: what an operator says of its release, in a form that the gate can check."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import pandas as pd

from anonopt.hierarchy import Hierarchy
from anonopt.privacy.counts import class_ids
from anonopt.privacy.guarantee import SECRETS_MAY_FOLLOW, Guarantee
from anonopt.privacy.models import Requirement
from anonopt.privacy.named_values import nameable_days, verify_named_values
from anonopt.privacy.substitutes import GroupMeans, verify_averages, verify_pseudonyms
from anonopt.privacy.surveys import limits, population
from anonopt.privacy.surveys.sample import Sample
from anonopt.privacy.verifier import rejected, verify_generalized
from anonopt.tables.dataset import WEIGHT, Dataset
from anonopt.tables.schema import UNKNOWN


@dataclass(frozen=True)
class Written:
    """What was read back from the files of a release.

    table:      every cell as text. Merged rows have their counts in the column `WEIGHT`
    aligned:    the operator's own table, as text, indexed by each row's place in the input
    documents:  the JSON files, by name
    recipe:     the release's own, if it has one
    """

    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    aligned: pd.DataFrame = field(default_factory=pd.DataFrame)
    documents: Mapping[str, Any] = field(default_factory=dict)
    recipe: Callable[[pd.DataFrame], pd.DataFrame] | None = None


class Claim(Protocol):
    def guarantee(self) -> Guarantee | None:
        """What the claim promises the people in the table; None if it is only about cells."""

    def check(self, written: Written, data: Dataset) -> None:
        """Raise VerificationError unless the claim is true of what was written."""


@dataclass(frozen=True)
class ClassRequirements:
    """Every class of the quasi-identifiers meets the requirement, and every cell is true.

    A true cell of `qi` is its row's value, `*`, `[low, high]`, `{a|b}` or an ancestor in the
    column's hierarchy. In any other column it is the row's value.

    exempt:     columns that hold something else, such as noisy values. Not for quasi-identifiers
    averages:   quasi-identifiers that hold the `mean` or the `median` of their row's class
    linked_by:  columns whose cells, such as pseudonyms, show that several rows are one person's
    undone_by:  unchanged columns that follow from the quasi-identifiers, and part the classes
    household:  the column that shows which rows live together
    population_size:  what the weights are scaled to, for the requirement's `max_risk`
    blocks:     columns that were microaggregated: the quasi-identifiers, or others apart from them
    narrowed:   quasi-identifiers whose labels a reader can narrow by the `household`
    has_spans:  False if no label is an interval or a set
    narrowed_by_dates:  a sentence for each shifted date that narrows labels
    """

    qi: Sequence[str]
    requirement: Requirement
    hierarchies: Mapping[str, Hierarchy] = field(default_factory=dict)
    person: str | None = None
    exempt: Sequence[str] = ()
    averages: Mapping[str, str] = field(default_factory=dict)
    linked_by: Sequence[str] = ()
    undone_by: Sequence[str] = ()
    household: str | None = None
    population_size: int | None = None
    blocks: Sequence[GroupMeans] = ()
    narrowed: Sequence[str] = ()
    has_spans: bool = True
    narrowed_by_dates: Sequence[str] = ()

    def guarantee(self) -> Guarantee:
        requirement, k = self.requirement, self.requirement.k
        unit = "different people" if self.person else "rows"
        statement = (
            f"{k}-anonymous. Every published combination of {', '.join(self.qi)} is shared by at "
            f"least {k} {unit}."
        )
        if k == 1:
            statement = (
                "k is 1, so a row may be unique: this gives no protection against singling out."
            )
        if k == 1 and requirement.looks_to_population:
            statement = "k is 1, so a row may be unique to someone who knows who is in the table."
        if requirement.counts_population:
            statement = f"{population.statement(requirement, self.qi)} {statement}"
        if further := [model.describe() for model in requirement.models]:
            statement += f" Every class also meets: {'; '.join(further)}."
        if (risk := requirement.max_average_risk) is not None:
            statement += f" The average re-identification risk is at most {risk:g}."
        if requirement.max_risk:
            statement += f" {limits.statement(requirement.max_risk)}"
        if self.undone_by:
            statement += (
                f" That does not hold once {', '.join(self.undone_by)} is counted too, which "
                "whoever knows those columns can work out."
            )
        if self.narrowed_by_dates:
            statement += (
                f" {' '.join(self.narrowed_by_dates)} None of this is promised against a reader "
                "who uses that."
            )
        if self.linked_by:
            statement += (
                f" Linked rows are not covered: the cells of {', '.join(self.linked_by)} "
                "link rows, and linked rows taken together may be unique."
            )
        if self.household:
            statement += (
                f" Whole households are not covered: {self.household} links a household's "
                "members, who taken together may be unique."
            )
        if self.narrowed:
            statement += (
                f" Nor are single rows, once {self.household} is used to narrow the labels of "
                f"{', '.join(self.narrowed)}."
            )
        if apart := [own.statement() for own in self.blocks if set(own.columns) != set(self.qi)]:
            statement += (
                f" {' '.join(apart)} Those groups are not the classes: with their means counted "
                "too, the table is not k-anonymous."
            )
        return Guarantee(
            kind="syntactic"
            if k > 1 or further or risk or requirement.looks_to_population
            else "none",
            statement=statement,
            parameters=requirement.to_json(),
            covers=tuple(dict.fromkeys([*self.qi, *(own.column for own in requirement.models)])),
            assumptions=self._assumptions(),
            limits=self._limits() + ((SECRETS_MAY_FOLLOW,) if requirement.models else ()),
        )

    def check(self, written: Written, data: Dataset) -> None:
        # Else k copies of one person's row would pass for a class.
        for name in set(self.exempt) & set(self.qi):
            raise rejected(f"the quasi-identifier {name!r} is exempt from holding true cells")
        original, aligned = data.frame, written.aligned
        if data.merging:
            original = original.assign(**{WEIGHT: data.merging.weight})
            aligned = aligned.assign(**{WEIGHT: data.merging.weight[aligned.index]})
        clustered = [name for block in self.blocks for name in block.columns]
        verify_generalized(
            written.table,
            original=original,
            aligned=aligned,
            qi=self.qi,
            requirement=self.requirement,
            hierarchies=self.hierarchies,
            person=self.person,
            exempt=(*self.averages, *clustered, *self.exempt),
            schema=data.schema,
            weight=WEIGHT if data.merging else None,
        )
        if self.requirement.counts_population:
            population.verify(
                written.table[list(self.qi)], data, self.requirement, self.hierarchies
            )
        if self.requirement.max_risk:
            sample = Sample.of(data, self.population_size).part(aligned.index.to_numpy())
            found = limits.verdicts(self.requirement.max_risk, aligned[list(self.qi)], sample)
            for limit, holds, figure in found:
                if not holds:
                    raise rejected(f"it should have {limit}, and has {figure}")
        for name, statistic in self.averages.items():
            if name not in clustered:
                column = data.schema.get(name, UNKNOWN)
                verify_averages(
                    data.frame, aligned, class_ids(aligned, self.qi), name, statistic, column
                )
        for block in self.blocks:  # Not by a subclass's check, which may be one that cannot fail.
            GroupMeans.check(block, data.frame, aligned, data.schema)

    def _limits(self) -> tuple[str, ...]:
        if any(set(own.columns) == set(self.qi) for own in self.blocks):
            return (
                "This is not differential privacy. The groups were chosen by looking at the data, "
                "and whoever knows a person's values can often tell that they are in the table.",
            )
        spans = (
            "The ends of an interval, and the members of a set, may be values that occur. If "
            "only one class has that label, they may be its own people's, and so spell out a "
            "person's quasi-identifiers."
        )
        return (
            "This is not differential privacy. The labels were chosen by looking at the data, "
            "and it may be possible to tell that someone is in the table.",
            *([spans] if self.has_spans else []),
            "The labels are as narrow as the search could make them, and that itself can tell "
            "(minimality): someone who knows the method and the sizes of the groups can ask "
            "why a label had to be so wide, and may infer what the people under it hold.",
        )

    def _assumptions(self) -> tuple[str, ...]:
        assumptions = [
            f"Rows with the same {self.person} are one person, and rows with different ones are "
            "not."
            if self.person
            else "One row is one person.",
            "An attacker knows nothing of a person's row but the quasi-identifiers. Any other "
            "published column that an outsider could know can single a row out.",
            "No other release about the same people is combined with this one.",
        ]
        if self.requirement.counts_population:
            assumptions.append(population.ASSUMPTION)
        if self.requirement.max_risk:
            assumptions.append(limits.CAVEAT)
        if self.requirement.models:
            assumptions.append(
                "The models of sensitive values count rows with a known value. A missing one (a "
                "blank, or a marker such as ?, -, . or NA) adds nothing, and is not protected."
            )
        return tuple(assumptions)


@dataclass(frozen=True)
class SafeLabels:
    """No label of these columns names a value that is private and that fewer than k people hold.

    It goes with `ClassRequirements`. `public` has, by column, texts that anyone may know.
    `share_ends` has pairs of columns of dates. A day that one of these may name, all may.
    The people are those of the further table `among`, if labels were drawn round its values.
    """

    columns: Sequence[str]
    k: int
    hierarchies: Mapping[str, Hierarchy] = field(default_factory=dict)
    person: str | None = None
    public: Mapping[str, Collection[str]] = field(default_factory=dict)
    share_ends: Sequence[tuple[str, str]] = ()
    among: str | None = None

    def guarantee(self) -> None:
        return None

    def check(self, written: Written, data: Dataset) -> None:
        person = data.frame[self.person] if self.person else None
        weights = data.merging.weight if data.merging else None
        sharing = {name for pair in self.share_ends for name in pair}
        days = [
            day
            for name in sharing
            for day in nameable_days(
                data.schema[name].ends(data.frame[name])[0],
                self.k,
                self.public.get(name, ()),
                person,
                weights,
            )
        ]
        for name in self.columns:
            verify_named_values(
                written.table[name].unique(),
                (data.tables[self.among] if self.among else data.frame)[name],
                self.k,
                hierarchy=self.hierarchies.get(name),
                public=self.public.get(name, ()),
                public_days=days if name in sharing else (),
                person=person,
                weights=weights,
                schema=data.schema.get(name, UNKNOWN),
            )


@dataclass(frozen=True)
class KeyedPseudonyms:
    """Each value of these columns has become its own HMAC. It goes with `ClassRequirements`."""

    columns: Sequence[str]
    key: bytes = field(repr=False)

    def guarantee(self) -> None:
        return None

    def check(self, written: Written, data: Dataset) -> None:
        for name in self.columns:
            verify_pseudonyms(data.frame, written.aligned, name, self.key)
