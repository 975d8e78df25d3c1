"""Look a person up in the release: their sensitive value, and their row by the kept columns."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from anonopt.attacks.rates import Contrast
from anonopt.attacks.scene import TRUE_SHARE, Scene
from anonopt.hierarchy.covers import Domain
from anonopt.tables.distinct import number_rows
from anonopt.tables.values import is_missing
from anonopt.tables.vectors import Flags, Floats, Rows

#: A number with more values than this counts as guessed if its tenth of the people is.
_MOST_NUMBERS, _PARTS = 20, 10
_CANDIDATES = 8
#: A value is rare if it has less than this share of the commonest one's rows.
_RARE = 0.5
#: Columns are tried on classes that cover about this many members in all.
_TRIED_PAIRS = 20_000


def inferred(
    scene: Scene, links: csr_array, groups: Rows, domain: Domain, cells: pd.Series, asked: Flags
) -> tuple[Contrast, Contrast | None]:
    """How often the likeliest value among a record's rows is right; and, for those who hold a rare
    value, how often theirs is the one whose share among those rows is raised most.

    `links` weighs, for each record, the groups of rows; `groups` gives each published row's.
    """
    truths, shown = _guessable(domain, cells)
    rows = pd.DataFrame({"group": groups, "value": shown})[shown >= 0]
    counts = rows.value_counts().reset_index()
    overall = np.bincount(rows["value"], minlength=truths.max() + 1)
    shares = counts["count"] / np.bincount(groups)[counts["group"]]
    # A tie goes to the commoner value, which is also the guess for someone who has no rows.
    shares *= 1 + 1e-9 * overall[counts["value"]] / len(groups)

    def success(weights: pd.Series, chosen: Flags) -> Contrast:
        """Each group votes for its few values of the most weight."""
        ranked = counts.assign(weight=weights).sort_values("weight", ascending=False, kind="stable")
        own = ranked[ranked["weight"] > 0].groupby("group").head(_CANDIDATES)
        shape = links.shape[1], len(overall)
        votes = links @ csr_array((own["weight"], (own["group"], own["value"])), shape=shape)
        best = votes.argmax(axis=1).ravel()  # scipy 1.13 gives a column.
        guesses = np.where(np.diff(votes.indptr) > 0, best, overall.argmax())
        return Contrast.of((guesses[scene.record_of] == truths)[chosen], scene.is_member[chosen])

    # A rare value is hardly ever the likeliest, however much a class tells of it.
    chosen, is_known = scene.scored(asked), ~is_missing(domain.texts)[domain.codes]
    # A blank is nobody's secret. Only beside a single value does it stand for the other answer.
    is_answer = is_known | (len(np.unique(truths[is_known])) < 2)
    held = np.bincount(truths[is_answer], minlength=len(overall))
    holders = chosen & is_known & (held < _RARE * held.max())[truths]
    raised = shares / overall[counts["value"]] * (held > 0)[counts["value"]]
    is_on_both_sides = len(np.unique(scene.is_member[holders])) == 2
    return success(shares, chosen), success(raised, holders) if is_on_both_sides else None


def linear_rules(
    images: Floats, vectors: Floats, domain: Domain, cells: pd.Series
) -> list[tuple[csr_array, Rows]]:
    """Links and groups for `inferred`, from a regression of the commonest values on the vectors.

    Under much noise the nearest rows are the same few for everybody, and so a matter of luck.
    One rule guesses the likeliest value, and the other the one whose chance is raised most.
    """
    groups = pd.factorize(_guessable(domain, cells)[1])[0]
    common = np.argsort(-np.bincount(groups), kind="stable")[:_MOST_NUMBERS]
    holds, centre = groups[:, None] == common, vectors.mean(axis=0)
    slopes = np.linalg.lstsq(vectors - centre, holds.astype(float), rcond=None)[0]
    chances = np.maximum(holds.mean(axis=0) + (images - centre) @ slopes, 0)
    to_groups = csr_array(
        (np.ones(len(common)), (np.arange(len(common)), common)),
        shape=(len(common), groups.max() + 1),
    )
    return [(csr_array(own) @ to_groups, groups) for own in (chances, chances / holds.mean(axis=0))]


def unread_secrets(domain: Domain, cells: pd.Series) -> list[str]:
    """The cells that `inferred` must leave out though they say something, if there are many."""
    is_unread = (_places(domain, cells, nearest=True) < 0) & ~cells.isin(["*", ""]).to_numpy()
    return list(map(str, cells[is_unread].unique())) if is_unread.mean() > 0.01 else []


def true_columns(scene: Scene, domains: list[Domain], release: pd.DataFrame) -> list[Domain]:
    """Those in which the rows still fit the members whom their classes cover.

    One column that was rounded, swapped or recoded would otherwise leave no row that fits anybody.
    """
    people, rows = np.flatnonzero(scene.is_member), np.arange(len(release))
    # No class covers the people behind a mean, so there all the rows are taken as one class.
    keys = np.zeros(len(people) + len(rows), dtype=np.intp)
    if scene.covered_share >= TRUE_SHARE:
        places, classes = scene.links()[scene.record_of[people]].nonzero()
        step = 1 + len(classes) // _TRIED_PAIRS
        people, rows = people[places[classes % step == 0]], rows[scene.class_of % step == 0]
        keys = np.r_[classes[classes % step == 0], scene.class_of[rows]]
    cells = [np.r_[own.codes[people], _places(own, release[own.name])[rows]] for own in domains]

    def fitted(*columns: Rows) -> int:
        groups = number_rows(columns, len(keys))
        held, shown = (
            np.bincount(own, minlength=len(keys)) for own in np.split(groups, [len(people)])
        )
        return int(np.minimum(held, shown).sum())

    least, found = TRUE_SHARE * fitted(keys), []
    if fitted(keys, *cells) >= least:
        return domains
    # A swapped column of few values nearly fits by itself, and so must come after the true ones.
    for place in sorted(range(len(domains)), key=lambda own: -fitted(keys, cells[own])):
        if fitted(keys, cells[place]) >= least:
            keys = number_rows([keys, cells[place]], len(keys))
            found.append(domains[place])
    return found


def lone_rows(
    scene: Scene,
    links: csr_array,
    asked: Flags,
    domains: list[Domain],
    release: pd.DataFrame,
    whose: Rows,
) -> Contrast:
    """How often exactly one row fits a person's quasi-identifiers and kept columns together.

    A person's equal rows count as one, since they do not hide each other.
    """
    people = len(scene.record_of)
    both = [np.r_[own.codes, _places(own, release[own.name])] for own in domains]
    keys = number_rows(both, people + len(release))
    shape = len(scene.sizes), keys.max() + 1
    rows = csr_array((np.ones(len(release)), (scene.class_of, keys[people:])), shape=shape)
    person, classes = links[scene.record_of].nonzero()
    fitting = np.bincount(person, rows[classes, keys[person]], people) if len(person) else 0
    equal = number_rows([whose, scene.record_of, keys[:people]], people)
    is_alone = (fitting > 0) & (fitting <= np.bincount(equal)[equal])
    chosen = scene.scored(asked)
    return Contrast.of(is_alone[chosen], scene.is_member[chosen])


def _guessable(domain: Domain, cells: pd.Series) -> tuple[Rows, Rows]:
    """What there is to guess of each person, and what each cell shows of that, or -1."""
    truths, shown = domain.codes, _places(domain, cells, nearest=True)
    if (ordered := len(domain.positions)) > _MOST_NUMBERS:
        edges = np.quantile(truths[truths < ordered], np.arange(1, _PARTS) / _PARTS)
        parts = np.r_[
            edges.searchsorted(np.arange(ordered)), _PARTS + np.arange(domain.size - ordered)
        ]
        truths, shown = parts[truths], np.where(shown < 0, -1, parts[shown])
    return truths, shown


def _places(domain: Domain, cells: pd.Series, *, nearest: bool = False) -> Rows:
    """Each cell's value, or -1. With `nearest`, a number that nobody holds takes the next one,
    and an interval its middle one."""
    codes, texts = pd.factorize(cells)
    places = np.full(len(texts), -1)
    for place, text in enumerate(texts):
        if (reading := domain.read(text, {})) is None:
            continue
        if reading.runs and not reading.is_wide:
            places[place] = reading.runs[0][0]
        elif nearest and not np.isnan(reading.position):
            places[place] = domain.positions[:-1].searchsorted(reading.position)
        elif nearest and len(reading.runs) == 1 and text != "*":
            start, stop = reading.runs[0]
            places[place] = (start + stop - 1) // 2 if stop <= len(domain.positions) else -1
    return places[codes]
