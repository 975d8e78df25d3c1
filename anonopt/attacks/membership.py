"""Tell the people who are in a release from those who are not.

Each attacker gives every record a score. The scores that need the release alone estimate one
ratio: how likely the release makes a person's values, over how common those values are.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.ensemble import HistGradientBoostingClassifier

from anonopt.attacks.dependence import Dependence
from anonopt.attacks.population import Population
from anonopt.attacks.rates import Rate, area_under_curve, true_positives
from anonopt.attacks.scene import Scene
from anonopt.tables.distinct import number_rows
from anonopt.tables.vectors import Flags, Floats, Rows

Scores = dict[str, Floats]

_LEAST_TO_LEARN, _MOST_TO_LEARN = 200, 40_000
_BALANCING_ROUNDS = 30
#: A member's row may be suppressed, so a row that no class covers keeps this much of a ratio.
_UNCOVERED = 0.03
_MOST_PAIRED, _PAIRED_BINS = 12, 24


@dataclass(frozen=True)
class Membership:
    """The best attacker's area under the curve, and the best share of true positives."""

    auc: Rate
    true_positives: Rate
    attacker: str
    by_attacker: Mapping[str, float]


class Evidence:
    """What the classes that cover a record say about it.

    chances:  for each pair, the class's rows over those that the population would put in it
    scores:   each attacker's score for each record
    hints:    more that a trained attacker may weigh
    """

    def __init__(self, scene: Scene, population: Population, dependence: Dependence) -> None:
        records, classes = scene.pairs.records, scene.pairs.classes
        sizes, rows = scene.sizes[classes], scene.sizes.sum()
        expected = rows * np.exp(np.maximum(population.classes, -600))[classes]
        independent, tilt, spread = np.ones((3, len(records)))
        spelt = np.zeros(len(scene.members))
        for column, shares in zip(scene.columns, population.shares, strict=True):
            labels, values = column.labels[classes], column.values[records]
            share = np.minimum(shares[values] / column.total(shares)[labels], 1)
            # A value that a tight label names is there once, and the other rows follow the shares.
            unnamed = np.maximum(sizes - np.diff(column.named.indptr)[labels], 0.3)
            tilt *= (unnamed + column.names(labels, values) / share) / sizes
            # A class that held a common value alone would have been given it for a label.
            spread *= np.where(share < 0.9999, 1 - share ** np.maximum(sizes - 1, 1), 1)
            independent *= share
            spelt += np.log((column.mentions(scene.sizes) + 0.5) / (rows * shares + 0.5))[
                column.values
            ]
        self.chances = sizes / expected * tilt
        loose, density = scene.by_record(sizes / expected), np.maximum(population.records, -600)
        narrowest = scene.by_record(dependence.seats * dependence.crowding[classes])
        self.scores: Scores = {
            "covering classes": loose,
            "tight labels": scene.by_record(self.chances),
            "independent columns": scene.by_record(sizes * independent * tilt) / np.exp(density),
            "own values": spelt,
            # Someone whom no class covers may have been left out, and the rarer the likelier.
            "narrowest class": np.where(narrowest > 0, narrowest, -np.exp(density)),
        }
        self.hints = [
            density,
            scene.by_record(),
            scene.by_record(self.chances * spread),
            scene.by_record(tilt * sizes * (3 / expected + 1) / (3 + sizes)),
            scene.by_record(sizes**2 / expected) / np.maximum(loose, 1e-300),
        ]


def register_scores(scene: Scene, evidence: Evidence) -> Scores:
    """For an attacker who also holds everybody's values, members' and others' alike."""
    records, classes = scene.pairs.records, scene.pairs.classes
    people = (scene.members + scene.others)[records]
    share = min(scene.sizes.sum() / len(scene.record_of), 0.99)
    # A row gets the narrowest label that is safe: that of the class whose people it holds most of.
    seats = scene.pairs.shared((scene.sizes[classes] / scene.by_class(people)[classes]) ** 2)

    def balanced(odds: Floats) -> Floats:
        """Each class is filled from the people whom it covers, and nobody is in two classes."""
        for _ in range(_BALANCING_ROUNDS):
            seated = odds / (1 + scene.by_record(odds))[records]
            odds = np.minimum(
                odds * scene.sizes[classes] / scene.by_class(seated * people)[classes], 1e9
            )
        return scene.by_record(odds)

    return {
        "register": balanced(np.clip(evidence.chances, 1e-6, 1e6) * share / (1 - share)),
        "register's narrowest class": balanced(seats * share / (1 - share)),
        "register's pairs": _by_pairs_of_columns(scene),
    }


def _by_pairs_of_columns(scene: Scene) -> Floats:
    """A synthesizer copies counts, so members lie where it has more rows than the register has."""
    people, records = scene.members + scene.others, len(scene.members)
    scores, coded = np.zeros(records), []
    for column in scene.columns[:_MOST_PAIRED]:
        places = np.r_[column.values, column.places()[column.labels]]
        is_ordered = len(column.domain.positions) > 100
        coded.append(places * _PAIRED_BINS // column.domain.size if is_ordered else places)
    for pair in combinations(coded, 2):
        cells = number_rows(pair, len(pair[0]))
        held = np.bincount(cells[:records], people, cells.max() + 1)
        shown = np.bincount(cells[records:], scene.sizes, cells.max() + 1)
        scores += ((shown * people.sum() / scene.sizes.sum() + 1) / (held + 1))[cells[:records]]
    return scores


def best_attack(
    scene: Scene,
    scores: Scores,
    hints: list[Floats],
    asked: Flags,
    whose: Rows,
    histories: Mapping[str, Floats],
    rng: np.random.Generator,
) -> Membership:
    """Judge each attacker, and one that is trained on them all, on the `asked` records.

    `whose` gives each row's person. One with several rows is also judged by all of them together,
    and by the `fitting_histories` of each column that links the release's rows.
    """
    chosen = scene.scored(asked)
    records, is_member = scene.record_of[chosen], scene.is_member[chosen]
    scores = {name: own for name, own in scores.items() if np.ptp(own[records])}
    by_person = {name: own[records] for name, own in scores.items()}
    if scores:
        table = np.column_stack([*scores.values(), *hints])
        inputs, rows = rankdata(table, axis=0)[records] * 127 // len(table), asked[scene.record_of]
        if len(np.unique(whose[rows])) < rows.sum():
            theirs = pd.DataFrame(_additive(table[scene.record_of[rows]])).groupby(whose[rows])
            total, least = (theirs.agg(how).loc[whose[chosen]].to_numpy() for how in ("sum", "min"))
            for name, own in zip(scores, total.T, strict=False):
                by_person[f"{name}, all rows"] = own
            more = [theirs.size()[whose[chosen]]]
            for link, own in histories.items():
                share, surprise = own[chosen].T
                by_person[f"rows that {link} links"] = share * (1 + surprise * (share == 1))
                more += [share, surprise]
            inputs = rankdata(np.column_stack([total, least, *more]), axis=0) * 127 // len(total)
        if min(is_member.sum(), (~is_member).sum()) >= _LEAST_TO_LEARN:
            # People with the same record stay in one half, so that no record is learnt by heart.
            halves = rng.integers(2, size=len(table))[records]
            by_person["trained"] = _trained(inputs, halves, is_member, rng)
    by_person = by_person or {"none": np.zeros(len(records))}
    areas = {n: area_under_curve(own, is_member, len(by_person)) for n, own in by_person.items()}
    best = max(areas, key=lambda name: areas[name].value)
    positives = max((true_positives(own, is_member) for own in by_person.values()), key=_surest)
    return Membership(areas[best], positives, best, {n: own.value for n, own in areas.items()})


def _additive(scores: Floats) -> Floats:
    """Evidence that adds up over rows: a ratio's logarithm, and 0 for a typical row."""
    # A ratio is below 0 only to rank those whom no class covers, and then by a share. A
    # distance is never above 0, however small it is.
    is_ratio = (scores >= -1).all(axis=0) & (scores > 0).any(axis=0)
    typical = np.maximum(np.quantile(scores, 0.75, axis=0), 1e-300)
    logs = np.where(is_ratio, np.log(np.maximum(scores, 0) + _UNCOVERED * typical), scores)
    return logs - logs.mean(axis=0)


def _surest(rate: Rate) -> tuple[float, float]:
    return rate.low, rate.value


def _trained(ranks: Floats, halves: Rows, is_member: Flags, rng: np.random.Generator) -> Floats:
    """Boosted trees score each half of the people after learning from the other half."""
    scores = np.full(len(halves), 0.5)
    for half in (0, 1):
        train = rng.permutation(np.flatnonzero(halves != half))[:_MOST_TO_LEARN]
        test = halves == half
        if test.any() and len(np.unique(is_member[train])) == 2:
            model = HistGradientBoostingClassifier(
                max_iter=40,
                max_depth=4,
                min_samples_leaf=max(len(train) // 150, 20),
                early_stopping=False,
                random_state=0,
            ).fit(ranks[train], is_member[train])
            scores[test] = (rankdata(model.decision_function(ranks[test])) - 0.5) / test.sum()
    return scores
