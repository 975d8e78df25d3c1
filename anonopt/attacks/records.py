"""Attacks that end in a statement about one person: a whole record, a proof, a description."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from anonopt.attacks.nested import last_records
from anonopt.attacks.population import Population
from anonopt.attacks.rates import Contrast, Rate
from anonopt.attacks.scene import SURE, Column, Scene
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.tables.vectors import Flags, Floats, Rows

_DRAWS = 6


@dataclass(frozen=True)
class Finding:
    """`count` is what an attacker can be sure of; `rates`, how the same reasoning fares on all."""

    count: int
    rates: Contrast


def tight_labels(scene: Scene, *, if_telling: bool = True) -> list[Flags]:
    """For each column, the labels whose every named value is held by a member of the class.

    That must be so for all of a column's labels of one kind. The ends of `20-29` are held too, in
    a large class, but just as often by equally many others, so `if_telling` rules those out.
    """
    groups = scene.members, scene.others
    fewest = min(own.sum() for own in groups)
    tight, members, others = [], [], []
    for column in scene.columns:
        classes, values = _named(column)
        holders = [scene.holders(column, own, classes, values) for own in groups]
        # The larger group holds more values by its size alone, so it is thinned to the smaller's.
        held = [1 - (1 - fewest / own.sum()) ** n for own, n in zip(groups, holders, strict=True)]
        tight.append(np.zeros_like(column.is_pair))
        for kind in (column.is_pair, ~column.is_pair):
            if (own := kind[column.labels[classes]]).any() and (holders[0][own] > 0).mean() >= SURE:
                tight[-1] |= kind
                members.append(held[0][own])
                others.append(held[1][own])
    if not if_telling or not members:
        return tight
    if Contrast(*(Rate.of(np.concatenate(own)) for own in (members, others))).harm.low > 0:
        return tight
    return [np.zeros_like(own) for own in tight]


def deduced_records(scene: Scene, tight: list[Flags]) -> Finding:
    """Where a class is wide in one column only, each value that it names completes a record.

    A class also needs the records without which it would have had no cause to be wide: the only
    one that narrower classes leave over, and both of a pair, if other classes show one's value.
    That is a proof however common they are, so members must bear it out, and others need not.
    """
    wide = np.array([(own.is_wide | own.is_unread)[own.labels] for own in scene.columns])
    exact = np.array([own.firsts[own.labels] for own in scene.columns])
    #: The one column in which each class is wide, or else -1.
    wide_in = np.where(wide.sum(axis=0) == 1, wide.argmax(axis=0), -1)
    classes, last = last_records(scene)
    guesses, places = [last], [wide_in[classes]]
    is_tight, is_needed = [np.zeros(len(classes), dtype=bool)], [np.ones(len(classes), dtype=bool)]
    for place, column in enumerate(scene.columns):
        named = np.array(_named(column))
        classes, values = named[:, wide_in[named[0]] == place]
        guesses.append(exact[:, classes])
        guesses[-1][place] = values
        is_exact = ~column.is_wide & ~column.is_unread
        shown = column.total(np.isin(np.arange(column.domain.size), column.firsts[is_exact]) * 1.0)
        places.append(wide_in[classes])
        is_tight.append(tight[place][column.labels[classes]])
        is_needed.append((column.is_pair & (shown > 0))[column.labels[classes]])
    known = np.array([column.values for column in scene.columns])
    both = np.hstack([known, *guesses])
    records, guessed = np.split(number_rows(both, both.shape[1]), [known.shape[1]])
    members, others = (
        np.bincount(records, own, both.shape[1]) > 0 for own in (scene.members, scene.others)
    )
    # A program may keep to that in one column and not in another, so each is judged by itself.
    groups, needed = np.concatenate(places) + 1, np.concatenate(is_needed)
    held, tried = (np.bincount(groups, needed & own) for own in (members[guessed], True))
    needed &= (held >= SURE * tried)[groups] & (scene.covered_share >= SURE)
    is_named = np.arange(len(guessed)) >= last.shape[1]
    sure = np.unique(guessed[needed | np.concatenate(is_tight)])
    guessed = np.unique(guessed[needed | is_named])
    rates = Contrast(Rate.of(members[guessed]), Rate.of(others[guessed]))
    return Finding(int(members[sure].sum()), rates)


def proven_members(scene: Scene, tight: list[Flags]) -> Finding:
    """With a register of everybody: a class that covers no more people than it has rows, or a
    value that a tight label names and only one covered person holds."""
    records, classes = scene.pairs.records, scene.pairs.classes
    people = scene.members + scene.others
    is_full = (scene.by_class(people[records]) <= scene.sizes)[classes]
    proof = is_full.copy()
    for column, is_tight in zip(scene.columns, tight, strict=True):
        if is_tight.any():
            labels = column.labels[classes]
            named = np.flatnonzero(is_tight[labels] & column.names(labels, column.values[records]))
            values = column.values[records[named]]
            proof[named] |= scene.holders(column, people, classes[named], values) == 1
    scored, is_member = scene.record_of[scene.is_scored], scene.is_member[scene.is_scored]
    proven, counted = ((scene.by_record(own) > 0)[scored] for own in (proof, is_full))
    rates = Contrast.of(proven, is_member)
    if is_proof(rates):
        return Finding(int(proven[is_member].sum()), rates)
    # Where the labels are true, counting a class is a proof, however few people it is about.
    return Finding(int(counted[is_member].sum()) if scene.covered_share >= SURE else 0, rates)


def is_proof(rates: Contrast) -> bool:
    """Whether a rule clearly holds for members, and hardly ever for others."""
    return rates.harm.low > 0 and rates.others.value <= (1 - SURE) * rates.members.value


def singled_out(
    scene: Scene, population: Population, tight: list[Flags], whose: Rows, rng: np.random.Generator
) -> tuple[Contrast, Rate] | None:
    """Each class gives one description: its labels, and the value that most likely one of its
    people alone holds. It succeeds where exactly one person fits: of equally many members and
    others, and of all the members. None if no class gives one."""
    distinct = first_rows(number_rows([whose, scene.record_of], len(whose)))
    # A person's equal rows do not hide each other, so a class has fewer people than rows.
    sizes = np.maximum(np.rint(scene.sizes * len(distinct) / len(whose)), 1)
    everyone = np.arange(len(sizes))
    best = np.where(sizes == 1, 1.0, 0.0)
    places, chosen = np.full((2, len(sizes)), -1)
    for place, (column, shares) in enumerate(zip(scene.columns, population.shares, strict=True)):
        totals, names = column.total(shares)[column.labels], np.diff(column.named.indptr)
        wide = everyone[column.is_wide[column.labels] & (totals > 0)].repeat(_DRAWS)
        drawn = wide, _draw(column, shares, column.labels[wide], rng)
        classes, values = map(np.concatenate, zip(drawn, _named(column), strict=True))
        labels, share = column.labels[classes], np.minimum(shares[values] / totals[classes], 1)
        free = np.maximum(sizes[classes] - np.where(tight[place], names, 0)[labels], 0)
        chance = free * share * (1 - share) ** np.maximum(free - 1, 0)
        is_there = tight[place][labels] & column.names(labels, values)
        chance = np.where(is_there, (1 - share) ** free, chance)
        order = np.argsort(-chance, kind="stable")
        order = order[np.unique(classes[order], return_index=True)[1]]
        order = order[chance[order] > best[classes[order]]]
        best[classes[order]], chosen[classes[order]] = chance[order], values[order]
        places[classes[order]] = place
    if not best.any():
        return None
    records, classes = scene.pairs.records, scene.pairs.classes
    fits = places[classes] < 0
    for place, column in enumerate(scene.columns):
        fits |= (places[classes] == place) & (column.values[records] == chosen[classes])
    fitting = scene.links(fits.astype(float))[:, np.flatnonzero(best)]
    shape = whose.max() + 1, len(scene.members)
    held = csr_array((np.ones(len(whose)), (whose, scene.record_of)), shape=shape)

    def success(people: Rows) -> Rate:
        return Rate.of((held[people] @ fitting > 0).sum(axis=0) == 1)

    members, others = (
        rng.permutation(whose[scene.is_scored & own]) for own in (scene.is_member, ~scene.is_member)
    )
    rates = Contrast(success(members[: len(others)]), success(others[: len(members)]))
    return rates, success(members)


def _named(column: Column) -> tuple[Rows, Rows]:
    """Each class with each value that its label names."""
    entries = column.named[column.labels].tocoo()
    return entries.row.astype(np.intp), entries.col.astype(np.intp)


def _draw(column: Column, shares: Floats, labels: Rows, rng: np.random.Generator) -> Rows:
    """A value from under each label, by the column's shares."""
    below = np.r_[0, np.cumsum(shares)]
    starts, stops = column.runs.indices[::2], column.runs.indices[1::2]
    passed = np.r_[0, np.cumsum(below[stops] - below[starts])]
    first, last = column.runs.indptr[labels] // 2, column.runs.indptr[labels + 1] // 2
    points = rng.uniform(passed[first], passed[last])
    runs = np.clip(passed.searchsorted(points, "right") - 1, first, last - 1)
    values = below.searchsorted(below[starts[runs]] + points - passed[runs], "right") - 1
    return np.clip(values, starts[runs], stops[runs] - 1)
