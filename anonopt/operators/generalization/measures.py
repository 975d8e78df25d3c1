"""The risk and utility of a recoded table, counted from its labels and not by the kernels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from anonopt.operators.generalization.averages import class_averages, variance_lost
from anonopt.operators.generalization.exposure import rules, singling
from anonopt.operators.generalization.exposure.kept import personal_columns, sample
from anonopt.operators.generalization.exposure.removed import hardest_hit
from anonopt.operators.generalization.global_recoding.meaning import as_read
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.privacy.counts import people_per_class, tally
from anonopt.privacy.risk import (
    by_rows_owned,
    class_risk,
    is_undone,
    linked_units,
    most_exposed,
    percent,
    pseudonym_risks,
    told_together,
)
from anonopt.privacy.surveys.shifted_dates import owners_of
from anonopt.release.release import Figure
from anonopt.tables.distinct import first_rows, number_rows
from anonopt.tables.values import names_nobody
from anonopt.utility.cosine import mean_cosine
from anonopt.utility.features import Codes, Mask

DRAWN_ROWS, MOST_DRAWS = 2_500, 4
MOST_CLASSES_SHOWN = 4
_RISK_FIGURES = (
    ("Smallest class", "k"),
    ("Unique rows", "unique_rows"),
    ("Highest risk", "highest_risk"),
    ("Average risk", "average_risk"),
)
SIZE_BANDS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)


def draws(problem: Problem, recoded: Recoded) -> list[dict[str, Codes]]:
    """What a classifier is trained on. On few rows one draw can be lucky even where the labels say
    nothing, so there are several."""
    rng = np.random.default_rng(problem.seed)
    count = min(max(DRAWN_ROWS // len(recoded.kept), 1), MOST_DRAWS)
    return [_drawn_values(problem, recoded, rng) for _ in range(count)]


def _drawn_values(problem: Problem, recoded: Recoded, rng: np.random.Generator) -> dict[str, Codes]:
    """Per quasi-identifier, each published cell replaced by a random value that it covers.

    A mean or median is replaced by the value nearest to it.
    """
    averages, drawn = class_averages(problem, recoded), {}
    for name in {**recoded.labels, **averages}:
        own = averages.get(name)
        drawn[name] = np.zeros(len(recoded.kept), dtype=np.int32)
        drawn[name][recoded.kept] = (
            own.nearest[own.codes] if own else recoded.labels[name].draw(rng)
        )
    return drawn


def outline(problem: Problem, recoded: Recoded) -> dict[str, Any]:
    """The figures that are cheap enough for every point of a front."""
    classes = number_rows(_shown_codes(problem, recoded), int(recoded.kept.sum()))
    return {
        **class_risk(*_class_sizes(problem, classes, recoded.kept)),
        "suppressed": int(problem.weight[~recoded.kept].sum()),
        "loss": float(np.mean(list(_losses(problem, recoded).values()))),
    }


def singled_out(
    problem: Problem,
    recoded: Recoded,
    determined: Mapping[str, Sequence[str]],
    personal: Mapping[str, str],
) -> dict[str, Any]:
    """What `measure` counts of the `determined` columns and of linked rows, without the rest."""
    return singling.singled_out(
        problem, recoded, _shown_codes(problem, recoded), determined, personal
    )


def plain_costs(problem: Problem, recoded: Recoded) -> dict[str, float]:
    """The costs of the measures that need no target, as an objective weighs them."""
    rows, kept, shown = problem.total, recoded.kept, _shown_codes(problem, recoded)
    sizes = tally(number_rows(shown, int(kept.sum())), problem.weight[kept])
    return {
        "loss": float(problem.column_weights @ list(_losses(problem, recoded).values())),
        "meaning": float(problem.column_weights @ list(_losses(problem, recoded, True).values())),
        "discernibility": float(sizes @ sizes + (rows - sizes.sum()) * rows) / rows**2,
        "cosine": 1
        - mean_cosine([column.feature for column in problem.columns], shown, kept, problem.worth),
    }


def measure(problem: Problem, recoded: Recoded) -> dict[str, Any]:
    rows, kept, shown = problem.total, recoded.kept, _shown_codes(problem, recoded)
    features, everyone = [column.feature for column in problem.columns], np.ones_like(kept)
    classes = number_rows(shown, int(kept.sum()))
    raw_classes = number_rows((feature.codes for feature in features), len(kept))
    sizes, losses = tally(classes, problem.weight[kept]), _losses(problem, recoded)
    suppressed = rows - int(sizes.sum())
    sampled_rows, sampled = sample(problem)
    determined = rules.determined(problem, sampled_rows, sampled)
    measures = {
        "rows": rows,
        "suppressed": suppressed,
        **_exposure(problem, classes, kept),
        "loss": float(np.mean(list(losses.values()))),
        "column_loss": losses,
        "discernibility": int(sizes @ sizes) + suppressed * rows,
        "cosine": mean_cosine(features, shown, kept, problem.worth),
        "before": _exposure(problem, raw_classes, everyone)
        | singling.disclosed_together(problem, np.arange(len(kept)), raw_classes, problem.weight),
        "class_sizes": {
            "from": SIZE_BANDS,
            "before": _rows_by_band(problem, raw_classes, everyone),
            "after": _rows_by_band(problem, classes, kept),
        },
        "linked_rows": {name: _linked(problem, name, kept) for name in problem.pseudonyms},
        **singling.singled_out(problem, recoded, shown, determined, personal_columns(problem)),
        "hardest_hit": hardest_hit(problem, kept, sampled),
    }
    if in_part := rules.partly_determined(problem, recoded, sampled_rows, sampled, determined):
        measures["partly_determined"] = in_part
    if recoded.spelt_out is not None:
        measures["rare_records_deduced"] = len(np.unique(raw_classes[recoded.spelt_out & kept]))
    if problem.person and owners_of(problem.frame, problem.person).max() + 1 < rows:
        measures["people_repeat"] = True
    if problem.sample_weights is not None:
        measures["weighted"] = True
    if problem.target:
        pairs = number_rows([classes, problem.features[problem.target].codes[kept]], len(classes))
        majority = np.zeros(len(sizes), dtype=np.int64)
        np.maximum.at(majority, classes[first_rows(pairs)], tally(pairs, problem.weight[kept]))
        measures["classification"] = 1 - int(majority.sum()) / rows
    if problem.prediction:
        measures["prediction"] = problem.prediction.report(draws(problem, recoded), kept)
    return measures


def figures(measures: dict[str, Any], problem: Problem) -> tuple[Figure, ...]:
    before, rows, suppressed = measures["before"], measures["rows"], measures["suppressed"]

    lines = [
        Figure("Rows", f"{rows - suppressed:,}", f"{rows:,}"),
        Figure("Rows suppressed", f"{suppressed:,} ({percent(suppressed / rows)})"),
    ]
    for name, risk in measures["linked_people"].items():
        label = f"Unique {linked_units(risk)}, by the rows that {name} links"
        lines.append(Figure(label, f"{risk['unique']:,} of {risk['people']:,}"))
    worst, suffix = most_exposed(measures), ""
    if is_undone(measures):
        suffix = f",{' at worst,' * ('at_worst' in measures)} with {', '.join(worst['columns'])}"
    # With no person named, only pseudonyms link rows, and they may or may not stand for people.
    maybe_people = {} if problem.person else measures["linked_people"]
    for name, risk in maybe_people.items():
        texts = f"{risk['fewest_in_a_class']:,}", *map(percent, pseudonym_risks(risk))
        for label, text in zip(
            ("Smallest class", "Highest risk", "Average risk"), texts, strict=True
        ):
            lines.append(Figure(f"{label}, if {name} stands for people{suffix}", text))
    unit = ", if each row is a person" * bool(maybe_people)
    for label, key in _RISK_FIGURES:
        shown = percent if key.endswith("_risk") else "{:,}".format
        lines.append(Figure(label + unit + suffix, shown(worst[key]), shown(before[key])))
    for label, key in _RISK_FIGURES[2:] if "by_rows_owned" in worst else ():
        after, was = (percent(by_rows_owned(own)[key]) for own in (worst, before))
        lines.append(Figure(f"{label}, as some people have more rows{suffix}", after, was))
    for name, share in worst["homogeneous"].items():
        label = f"Rows whose class gives away {name}{suffix}"
        lines.append(Figure(label, percent(share), percent(before["homogeneous"][name])))
        for value, count in worst["given_away"][name].items():
            lines.append(Figure(f"  as {value[:60]}", percent(count / (rows - suppressed))))
        if name in told_together(measures):
            after, was = (
                "{:,} of {:,}".format(*told_together(own)[name]) for own in (measures, before)
            )
            lines.append(
                Figure(f"People whose classes together give away {name}{suffix}", after, was)
            )
    how = ", weighted" if measures.get("weighted") else ""
    lines.append(Figure(f"Information loss{how}", f"{measures['loss']:.4f}", "0"))
    lines.append(Figure(f"Cosine utility{how}", f"{measures['cosine']:.4f}", "1"))
    if "discernibility" in problem.objective:
        lines.append(Figure("Discernibility", f"{measures['discernibility']:,}"))
    if "classification" in problem.objective:
        lines.append(Figure("Classification metric", f"{measures['classification']:.4f}"))
    if "prediction" in measures:
        lines += _accuracy_figures(measures["prediction"], how)
    return tuple(lines)


def _shown_codes(problem: Problem, recoded: Recoded) -> list[Codes]:
    """Two classes whose averages come out the same are one class in the file."""
    averages = class_averages(problem, recoded)
    return [(averages.get(name) or recoded.labels[name]).codes for name in problem.qi]


def _losses(problem: Problem, recoded: Recoded, of_meaning: bool = False) -> dict[str, float]:
    """A mean or median loses what the label would that it stands in for. A cluster has no label."""
    rows, weight, losses = problem.total, problem.worth[recoded.kept], {}
    removed = problem.worth[~recoded.kept].sum()
    for column in problem.columns:
        if means := recoded.means.get(column.name):
            losses[column.name] = variance_lost(column.feature, means, recoded.kept, problem.worth)
            continue
        own = recoded.labels[column.name]
        covered = as_read(column, own) if of_meaning else own.covered
        lost = (covered[own.codes] - 1) @ weight + removed * (column.domain - 1)
        losses[column.name] = float(lost) / (rows * max(column.domain - 1, 1))
    return losses


def _class_sizes(
    problem: Problem, classes: np.ndarray, kept: Mask
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's size, in rows or in people, and its rows."""
    rows = tally(classes, problem.weight[kept])
    if problem.person is None:
        return rows, rows
    return people_per_class(classes, problem.frame[problem.person][kept]), rows


def _rows_by_band(problem: Problem, classes: np.ndarray, kept: Mask) -> list[int]:
    sizes, rows = _class_sizes(problem, classes, kept)
    bands = np.searchsorted(SIZE_BANDS, sizes, side="right") - 1
    return np.bincount(bands, rows, minlength=len(SIZE_BANDS)).astype(int).tolist()


def _linked(problem: Problem, name: str, kept: Mask) -> int:
    feature = problem.features[name]
    counts = tally(feature.codes[kept], problem.weight[kept], len(feature.values))
    return int(counts[(counts > 1) & ~names_nobody(feature.values)].sum())


def _exposure(problem: Problem, classes: np.ndarray, kept: Mask) -> dict[str, Any]:
    sizes, rows = _class_sizes(problem, classes, kept)
    cells = np.flatnonzero(kept), classes, problem.weight[kept]
    secrets = singling.disclosed(problem, *cells)
    return class_risk(sizes, rows) | secrets | singling.owned(problem, *cells, sizes)


def _accuracy_figures(report: dict[str, Any], how: str) -> list[Figure]:
    raw, release = report["raw"], report["release"]
    if report["score"] == "r2":
        label = (
            f"Held-out R²{how} ({report['classifier']}; the mean scores {report['mean_guess']:.3f})"
        )
        return [Figure(label, f"{release['r2']:.3f}", f"{raw['r2']:.3f}")]
    label = (
        f"Held-out accuracy{how} ({report['classifier']}; majority guess {report['majority']:.3f})"
    )
    lines = [Figure(label, f"{release['accuracy']:.3f}", f"{raw['accuracy']:.3f}")]

    def pair(own: dict[str, float | None]) -> str:
        return " / ".join("none" if x is None else f"{x:.3f}" for x in own.values())

    for name in list(raw["classes"])[:MOST_CLASSES_SHOWN]:
        after, before = pair(release["classes"][name]), pair(raw["classes"][name])
        lines.append(Figure(f"  precision / recall of {name}", after, before))
    return lines
