"""Run every attack that applies to a release, whoever made it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from anonopt.attacks.blind_spots import misread_columns, untrue_labels
from anonopt.attacks.dependence import Dependence
from anonopt.attacks.disguised import disguised_labels
from anonopt.attacks.findings import Attacks
from anonopt.attacks.histories import fitting_histories
from anonopt.attacks.images import Images, KnownMechanism
from anonopt.attacks.inference import (
    inferred,
    linear_rules,
    lone_rows,
    true_columns,
    unread_secrets,
)
from anonopt.attacks.linking import likeliest_rows, linked_rows
from anonopt.attacks.means import summed_members
from anonopt.attacks.medians import middle_members, middle_records
from anonopt.attacks.membership import Evidence, Membership, best_attack, register_scores
from anonopt.attacks.neighbours import Nearest, matching_cells, nearest_classes, nearest_values
from anonopt.attacks.population import Population
from anonopt.attacks.rates import Contrast, area_under_curve
from anonopt.attacks.records import (
    Finding,
    deduced_records,
    proven_members,
    singled_out,
    tight_labels,
)
from anonopt.attacks.scene import TRUE_SHARE, Definitions, Scene
from anonopt.attacks.swapped import true_parts
from anonopt.errors import InputError
from anonopt.hierarchy.covers import Domain
from anonopt.tables import parse_numbers
from anonopt.tables.columns import a_few
from anonopt.tables.schema import UNKNOWN, Schema
from anonopt.tables.vectors import Flags, Floats, Rows

LEAST_PEOPLE = 10
#: Means and synthetic rows lie near their members too, so a wider reading must fit nearly all.
_UNDISGUISED_SHARE = 0.995
#: The least share of a coordinate's variance within classes that shows rows to be in order.
_IN_ORDER = 0.05
#: A column is unchanged if this share of its cells are people's values; the rest may be hidden.
_UNCHANGED, _MOST_ALSO_KNOWN = 0.5, 5


class Battery:
    """All tables hold text, as it is published or read.

    release:      if its index gives each row's place among the members, as a table in their order
                  does, attackers learn a projection from that
    members:      the people from whom the release was made
    others:       people of the same population who are not in it
    qi:           the columns that the attacker knows of a person
    hierarchies:  for each column, the values under each label that is a word
    people:       whose each row of the members, and then of the others, is; by default its own
    following:    those of `qi` that follow from the others, and are published unchanged
    links:        for each column that shows which rows belong together, a number for each row
    """

    def __init__(
        self,
        release: pd.DataFrame,
        members: pd.DataFrame,
        others: pd.DataFrame,
        qi: Sequence[str],
        *,
        sensitive: Sequence[str] = (),
        hierarchies: Definitions | None = None,
        mechanism: KnownMechanism | None = None,
        schema: Schema | None = None,
        people: Rows | None = None,
        following: Sequence[str] = (),
        links: Mapping[str, Rows] | None = None,
        seed: int = 0,
    ) -> None:
        self._knowing: Callable[[list[str]], Battery] = lambda more: Battery(
            release,
            members,
            others,
            [*qi, *more],
            hierarchies=hierarchies,
            mechanism=mechanism,
            schema=schema,
            people=people,
            following=[*following, *more],
            links=links,
            seed=seed,
        )
        is_member = np.arange(len(members) + len(others)) < len(members)
        self._whose = np.arange(len(is_member)) if people is None else people
        is_scored = _one_row_each(self._whose, seed)
        self._counts = int(is_scored[is_member].sum()), int(is_scored[~is_member].sum())
        if min(self._counts) < LEAST_PEOPLE:
            raise InputError(
                f"An attack needs at least {LEAST_PEOPLE} members and as many others; there are "
                f"{self._counts[0]:,} and {self._counts[1]:,}."
            )
        shared = [name for name in members if name in others]
        self._people = pd.concat([members[shared], others[shared]], ignore_index=True)
        self._qi, self._sensitive, self._mechanism = tuple(qi), tuple(sensitive), mechanism
        self._schema, self._seed = schema or {}, seed
        vectors = vector_columns(release, members.columns)
        if mechanism is not None:
            # Only the leading coordinates, which a prefix sends of every record, can be compared.
            vectors = vector_columns(release[mechanism.vectors.columns], ()).dropna(axis=1)
            self._mechanism = mechanism.leading(vectors.shape[1])
        has_row = vectors.notna().any(axis=1).to_numpy() | vectors.columns.empty
        self._release, self._vectors = release[has_row], vectors[has_row].fillna(0).to_numpy()
        linked = {name: own[has_row] for name, own in (links or {}).items()}
        self.links = {n: own for n, own in linked.items() if len(np.unique(own)) < len(own)}
        if self._release.empty:
            raise InputError("The release has no rows, so there is nothing to attack.")
        self._known = [self._domain(name) for name in qi]
        hierarchies = hierarchies or {}
        self.scene = Scene(self._release, self._known, is_member, hierarchies, is_scored)
        self._as_written = self.scene
        if self.scene.covered_share < TRUE_SHARE:
            hierarchies = self._undisguise(hierarchies)
        self._hierarchies = hierarchies
        # A label is tight for its whole class, and not for the parts that such a column makes.
        self._labelled = self.scene
        if parting := [name for name in following if name in qi and name in release]:
            self._labelled = self._staged(self._release.drop(columns=parting))
        if not self.scene.columns and self._images is None:
            raise InputError(
                f"The release has none of the columns {a_few(qi)}"
                + (_NO_MECHANISM if self._vectors.size else ", and no columns of vectors either.")
            )

    def _undisguise(self, hierarchies: Definitions) -> Definitions:
        """Take single values for wide labels, if that makes the release true of the members."""
        is_member, labels = self.scene.is_member, dict(hierarchies)
        for own in (column.domain for column in self.scene.columns):
            given = hierarchies.get(own.name, {})
            if found := disguised_labels(own, self._release[own.name], is_member, given):
                labels[own.name] = {**given, **found}
        if labels == hierarchies:
            return hierarchies
        known = [self._domain(name) for name in self._qi]  # A domain reads by one set of labels.
        scene = Scene(self._release, known, is_member, labels, self.scene.is_scored)
        if scene.covered_share < _UNDISGUISED_SHARE:
            return hierarchies
        self.scene, self._known = scene, known
        return labels

    def _staged(self, table: pd.DataFrame) -> Scene:
        """The same people, beside a part of the release."""
        scene = self.scene
        return Scene(table, self._known, scene.is_member, self._hierarchies, scene.is_scored)

    def _domain(self, name: str) -> Domain:
        return Domain(name, self._people[name], self._schema.get(name, UNKNOWN))

    def run(self) -> Attacks:
        scene = self.scene
        found: dict[str, Any] = {}
        scores = dict(self._scores)
        if self._images is not None:
            scores["register's likelihood"] = self._likelihoods[1]
        if scene.columns:
            tight = self._tight(if_telling=True)
            by_sums, summed = summed_members(scene, self._release, self._staged)
            scores |= register_scores(scene, self._evidence) | by_sums
            for part in self._true_parts[:1]:
                scores |= _in_true_columns(register_scores(part, self._part_evidence))
            found = {
                "deduction": _greater(deduced_records(scene, tight), middle_records(scene)),
                "proof": _greater(
                    proven_members(scene, tight),
                    middle_members(scene, self._release, self._staged),
                    summed,
                    *(proven_members(part, tight_labels(part)) for part in self._true_parts),
                ),
                "linkage": self._linkage(),
            }
            if singled := singled_out(scene, self._population, tight, self._whose, self._rng(2)):
                found["singling_out"], found["singling_out_of_all"] = singled
        if unchanged := self._unchanged():
            aucs = self._knowing(unchanged).membership.auc, self.membership.auc
            found |= {
                "informed": max(aucs, key=lambda own: own.value),
                "also_known": tuple(unchanged),
            }
        register = self._best(scores, self._rng(1))
        guessed = {n: self._inference(n) for n in self._sensitive if n in self._release}
        return Attacks(
            kind=self._kind,
            known=self._qi,
            members=self._counts[0],
            others=self._counts[1],
            membership=self.membership,
            register=max(register, self.membership, key=lambda own: own.auc.value),
            **found,
            vector_linkage=self.vector_linkage,
            inference={name: own for name, (own, _) in guessed.items()},
            rare_inference={name: rare for name, (_, rare) in guessed.items() if rare},
            warnings=tuple(self._warnings()),
        )

    def _unchanged(self) -> list[str]:
        """The most varied of the other columns that show people's own values.

        No search finds every rule by which they may follow from `qi`. But whoever has such a rule
        can at best work them out, so an attacker who simply knows them stands for all.
        """
        release, people = self._release, self._people
        names = [name for name in release if name in people and name not in self._qi]
        # A column of many values tells little if nearly everybody has the same one.
        alike = {
            n: (release[n].value_counts(normalize=True) ** 2).sum()
            for n in names
            if release[n].isin(people[n]).mean() >= _UNCHANGED
        }
        varied = sorted((name for name in alike if alike[name] < 1), key=alike.__getitem__)
        return varied[:_MOST_ALSO_KNOWN]

    @cached_property
    def membership(self) -> Membership:
        return self._best(self._scores, self._rng(3))

    @property
    def untrained_auc(self) -> float:
        """The best of the attackers who need no training, by row: quicker, and less noisy."""
        is_asked = self._asked[self.scene.record_of]
        records, is_member = self.scene.record_of[is_asked], self.scene.is_member[is_asked]
        return max(area_under_curve(own[records], is_member).value for own in self._scores.values())

    def _best(self, scores: dict[str, Floats], rng: np.random.Generator) -> Membership:
        people = self._asked, self._whose, self._histories
        return best_attack(self.scene, scores, self._hints, *people, rng)

    @cached_property
    def _histories(self) -> dict[str, Floats]:
        return {
            name: fitting_histories(self.scene, self._whose, own)
            for name, own in self.links.items()
            if self.scene.columns
        }

    @cached_property
    def vector_linkage(self) -> Contrast | None:
        scene, rng = self.scene, self._rng(4)
        if self._images is None or self._nearest is None:
            return None
        if self._mechanism is None:
            assert self._owners is not None
            owners, classes, vectors, nearest = (
                self._owners,
                scene.class_of,
                self._vectors,
                self._nearest,
            )
        else:
            # A sorted table does not say whose each row is, so the mechanism draws rows that do.
            classes = np.full(len(scene.members), -1)
            classes[scene.pairs.records] = scene.pairs.classes
            owners = np.flatnonzero(scene.is_member & (classes[scene.record_of] >= 0))
            if not len(owners):
                return None
            vectors, classes = self._drawn(owners, rng), classes[scene.record_of[owners]]
            nearest = self._images.nearest_rows(scene, classes, vectors, rng)
        likeliest = likeliest_rows(scene, [(1.0, self._images)], classes, vectors, self._seed)
        found = (
            linked_rows(scene, own, classes, owners, self._whose) for own in (nearest, likeliest)
        )
        return max(found, key=lambda rates: rates.harm.value)

    @property
    def sure_records(self) -> int:
        """The records that tight labels or medians give, in a release that is known to tell."""
        by_labels = deduced_records(self.scene, self._tight(if_telling=False))
        return _greater(by_labels, middle_records(self.scene, if_telling=False)).count

    def _tight(self, *, if_telling: bool) -> list[Flags]:
        names = (own.domain.name for own in self._labelled.columns)
        found = dict(zip(names, tight_labels(self._labelled, if_telling=if_telling), strict=True))
        return [
            found.get(own.domain.name, np.zeros_like(own.is_pair)) for own in self.scene.columns
        ]

    def _rng(self, step: int) -> np.random.Generator:
        """Each step has its own, so that a figure is the same whichever others are asked for."""
        return np.random.default_rng([self._seed, step])

    @cached_property
    def _population(self) -> Population:
        return Population(self.scene, self._rng(5))

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self.scene, self._population, Dependence(self.scene, self._rng(9)))

    @cached_property
    def _scores(self) -> dict[str, Floats]:
        scores = self._nearest.scores() if self._nearest else {}
        if self._as_written.covered_share < TRUE_SHARE:
            scores |= nearest_values(self._as_written)
            scores["matching cells"] = matching_cells(self._as_written, self._asked)
        if self._true_parts:
            scores |= _in_true_columns(self._part_evidence.scores)
        if self._images is not None:
            scores["likelihood"] = self._likelihoods[0]
        return self._evidence.scores | scores if self.scene.columns else scores

    @cached_property
    def _likelihoods(self) -> tuple[Floats, Floats]:
        assert self._images is not None
        scene, rng = self.scene, self._rng(8)
        links = scene.links(self._evidence.chances if scene.columns else None)
        people = self._asked, scene.members + scene.others
        return self._images.likelihoods(links, scene.class_of, self._vectors, *people, rng)

    @property
    def _hints(self) -> list[Floats]:
        by_labels = self._evidence.hints if self.scene.columns else []
        by_part = self._part_evidence.hints if self._true_parts else []
        return by_labels + by_part + (self._nearest.hints() if self._nearest else [])

    @property
    def _asked(self) -> Flags:
        return self._nearest.asked if self._nearest else np.ones(len(self.scene.members), bool)

    @cached_property
    def _is_generalized(self) -> bool:
        return any(column.is_wide.any() for column in self.scene.columns)

    @property
    def _kind(self) -> str:
        if self._images is not None:
            return "joint" if self.scene.columns else "projected"
        is_true = self.scene.covered_share >= TRUE_SHARE
        return "generalized" if self._is_generalized or is_true else "synthetic"

    @cached_property
    def _nearest(self) -> Nearest | None:
        """Rows by their vectors or, where the labels are not true, classes by their values."""
        scene = self._as_written
        if self._images is not None:
            return self._images.nearest_rows(scene, scene.class_of, self._vectors, self._rng(6))
        return nearest_classes(scene, self._rng(6)) if scene.covered_share < TRUE_SHARE else None

    @cached_property
    def _owners(self) -> Rows | None:
        """Each row's member, going by the release's index, unless the labels belie that."""
        scene, index = self.scene, self._release.index
        if index.dtype.kind != "i" or index.min() < 0 or index.max() >= scene.members.sum():
            return None
        return index.to_numpy() if self._fits(index.to_numpy()) else None

    def _fits(self, owners: Rows) -> bool:
        """Whether the rows' labels cover these members."""
        scene = self.scene
        is_covered = scene.links()[scene.record_of[owners], scene.class_of] > 0
        return bool(is_covered.mean() >= TRUE_SHARE)

    @cached_property
    def _images(self) -> Images | None:
        scene, rng = self.scene, self._rng(7)
        if not self._vectors.size:
            return None
        if self._mechanism is not None:
            if set(self._mechanism.columns) <= set(self._qi):
                return Images.exact(scene, self._mechanism)
            everyone = np.arange(len(self._people))
            return Images.learnt(scene, self._known, everyone, self._drawn(everyone, rng), rng)
        if self._owners is None:
            return None
        images = Images.learnt(scene, self._known, self._owners, self._vectors, rng)
        # A table that is sorted, not in the members' order, would seem to give nothing away.
        # Labels vouch for the order unless they fit the next member as well.
        if not isinstance(self._release.index, pd.RangeIndex) or not self._fits(
            np.roll(self._owners, 1)
        ):
            return images
        errors = self._vectors - images.of_records[scene.record_of[self._owners]]
        means = pd.DataFrame(self._vectors).groupby(scene.class_of).transform("mean").to_numpy()
        left, within = ((own**2).sum(axis=0) for own in (errors, self._vectors - means))
        return images if (left <= (1 - _IN_ORDER) * within).any() else None

    def _drawn(self, people: Rows, rng: np.random.Generator) -> Floats:
        assert self._mechanism is not None
        vectors, noise = self._mechanism.vectors.to_numpy()[people], self._mechanism.noise
        return vectors + rng.multivariate_normal(0 * vectors[0], noise, len(people), method="eigh")

    @cached_property
    def _true_parts(self) -> list[Scene]:
        """The release in those columns that are true of the members, if others were swapped."""
        if self._images is not None or self.scene.covered_share >= TRUE_SHARE:
            return []
        return true_parts(self.scene, self._release, self._staged)

    @cached_property
    def _part_evidence(self) -> Evidence:
        part, rng = self._true_parts[0], self._rng(10)
        return Evidence(part, Population(part, rng), Dependence(part, rng))

    @cached_property
    def _kept(self) -> list[Domain]:
        names = (name for name in self._release if name not in (*self._qi, *self._sensitive))
        return [self._domain(name) for name in names if name in self._people]

    @cached_property
    def _truly_kept(self) -> list[Domain]:
        return true_columns([*self._true_parts, self.scene][0], self._kept, self._release)

    @property
    def changed_columns(self) -> list[str]:
        """Those, beside true labels, that linkage could not match to the members."""
        if self._kind not in ("generalized", "joint"):
            return []
        matched = {*self.links, *(own.name for own in self._truly_kept)}
        return [own.name for own in self._kept if own.name not in matched]

    def _linkage(self) -> Contrast:
        """No class covers the people behind a mean or a noisy number, so the nearest stands in."""
        scene = self.scene
        ways = [(own, own.links(), np.ones_like(self._asked)) for own in (scene, *self._true_parts)]
        if self._nearest is not None and self._images is None:
            ways.append((scene, self._nearest.links(len(scene.sizes), 1), self._asked))
        tried = [self._kept, self._truly_kept][: 1 + (len(self._truly_kept) < len(self._kept))]
        found = (lone_rows(*way, own, self._release, self._whose) for own in tried for way in ways)
        return max(found, key=lambda rates: rates.harm.value)

    def _inference(self, name: str) -> tuple[Contrast, Contrast | None]:
        """By the covering classes, the nearest rows or a rule, whichever is right most often."""
        scene, ways = self.scene, []
        if scene.columns:
            ways.append((scene.links(self._evidence.chances), scene.class_of))
        if self._nearest is not None:
            groups = scene.class_of if self._images is None else np.arange(len(scene.class_of))
            ways.append((self._nearest.links(groups.max() + 1), groups))
        ways += [(part.links(), part.class_of) for part in self._true_parts]
        secret = self._domain(name), self._release[name]
        found = [inferred(scene, *way, *secret, self._asked) for way in ways]
        # A rule serves members and others alike, so it must not hide a difference that was found.
        if self._images is not None and all(own.harm.low <= 0 for own, _ in found):
            rules = linear_rules(self._images.of_records, self._vectors, *secret)
            found += [inferred(scene, *rule, *secret, self._asked) for rule in rules]
        return (
            max((own for own, _ in found), key=lambda rates: rates.members.value),
            max((own for _, own in found if own), key=lambda rates: rates.harm.value, default=None),
        )

    def _warnings(self) -> Iterator[str]:
        yield from self.blind_spots()
        release = self._release
        absent = [name for name in self._qi if name not in release]
        if (
            absent
            and (strange := [n for n in release if n not in self._people])
            and not self._images
        ):
            yield (
                f"The release has no column {a_few(absent)}, so attackers could not use that. If "
                f"it is there under another name, such as {a_few(strange)}, the attacks understate "
                "the risk: rename it."
            )
        for name in (own for own in self._sensitive if own in release):
            if unread := unread_secrets(self._domain(name), release[name]):
                yield (
                    f"In {name}, {a_few(unread)} could not be read as anybody's value or as an "
                    "interval, so the figure for inferring it understates the risk."
                )
        if self._is_generalized:
            yield from untrue_labels(self.scene)

    def blind_spots(self) -> Iterator[str]:
        """What the attackers could not read, so that their figures are too low."""
        yield from misread_columns(self.scene)
        if self._vectors.size and self._images is None:
            yield f"The columns of vectors were not attacked{_NO_MECHANISM}"


_NO_MECHANISM = (
    ". To attack vectors, give the run folder that they came from, or their rows in the order of "
    "the members, so that the projection can be learnt."
)


def _in_true_columns(scores: Mapping[str, Floats]) -> dict[str, Floats]:
    return {f"{name}, true columns": own for name, own in scores.items()}


def _greater(found: Finding, *others: Finding | None) -> Finding:
    return max([found, *filter(None, others)], key=lambda own: own.count)


def _one_row_each(people: Rows, seed: int) -> Flags:
    order = np.random.default_rng(seed).permutation(len(people))
    is_chosen = np.zeros(len(people), dtype=bool)
    is_chosen[order[np.unique(people[order], return_index=True)[1]]] = True
    return is_chosen


def vector_columns(release: pd.DataFrame, known: Iterable[str]) -> pd.DataFrame:
    """The columns of numbers that are not among the `known`; NaN where a cell is blank or `*`."""
    vectors = {}
    for name in release.columns.difference(list(known), sort=False):
        cells = release[name]
        numbers = cells if cells.dtype.kind == "f" else parse_numbers(cells.mask(cells == "*", ""))
        if numbers is not None:
            vectors[name] = numbers
    return pd.DataFrame(vectors, index=release.index)
