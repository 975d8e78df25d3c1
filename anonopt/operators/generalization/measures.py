"""The risk and utility of a recoded table, counted from its labels and not by the kernels."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from anonopt.operators.generalization.averages import class_averages
from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.rows import first_rows, number_rows
from anonopt.operators.release import Figure
from anonopt.privacy.counts import people_per_class
from anonopt.privacy.risk import class_risk, homogeneous_share
from anonopt.tables import is_missing
from anonopt.utility.cosine import mean_cosine
from anonopt.utility.features import Codes, Feature, Mask

MOST_CLASSES_SHOWN = 4
SIZE_BANDS = (1, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)


def drawn_values(problem: Problem, recoded: Recoded) -> dict[str, Codes]:
    """Per quasi-identifier, each published cell replaced by a random value that it covers.

    A mean or median is replaced by the value nearest to it.
    """
    rng, drawn = np.random.default_rng(problem.seed), {}
    averages = class_averages(problem, recoded)
    for name, labels in recoded.labels.items():
        own = averages.get(name)
        drawn[name] = np.zeros(len(recoded.kept), dtype=np.int32)
        drawn[name][recoded.kept] = own.nearest[own.codes] if own else labels.draw(rng)
    return drawn


def outline(problem: Problem, recoded: Recoded) -> dict[str, Any]:
    """The figures that are cheap enough for every point of a front."""
    classes = number_rows(_shown_codes(problem, recoded), int(recoded.kept.sum()))
    return {
        **class_risk(*_class_sizes(problem, classes, recoded.kept)),
        "suppressed": len(recoded.kept) - len(classes),
        "loss": float(np.mean(list(_losses(problem, recoded).values()))),
    }


def measure(problem: Problem, recoded: Recoded) -> dict[str, Any]:
    rows, kept, shown = len(recoded.kept), recoded.kept, _shown_codes(problem, recoded)
    features, everyone = [column.feature for column in problem.columns], np.ones(rows, dtype=bool)
    classes = number_rows(shown, int(kept.sum()))
    raw_classes = number_rows((feature.codes for feature in features), rows)
    suppressed, sizes, losses = rows - len(classes), np.bincount(classes), _losses(problem, recoded)
    measures = {
        "rows": rows,
        "suppressed": suppressed,
        **_exposure(problem, classes, kept),
        "loss": float(np.mean(list(losses.values()))),
        "column_loss": losses,
        "discernibility": int(sizes @ sizes) + suppressed * rows,
        "cosine": mean_cosine(features, shown, kept),
        "before": _exposure(problem, raw_classes, everyone),
        "class_sizes": {
            "from": SIZE_BANDS,
            "before": _rows_by_band(problem, raw_classes, everyone),
            "after": _rows_by_band(problem, classes, kept),
        },
        "linked_rows": {name: _linked(problem.features[name], kept) for name in problem.pseudonyms},
    }
    if problem.target:
        pairs = number_rows([classes, problem.features[problem.target].codes[kept]], len(classes))
        majority = np.zeros(len(sizes), dtype=np.int64)
        np.maximum.at(majority, classes[first_rows(pairs)], np.bincount(pairs))
        measures["classification"] = 1 - int(majority.sum()) / rows
    if problem.prediction:
        measures["prediction"] = problem.prediction.report(drawn_values(problem, recoded), kept)
    return measures


def figures(measures: dict[str, Any]) -> tuple[Figure, ...]:
    before, rows, suppressed = measures["before"], measures["rows"], measures["suppressed"]

    def compared(label: str, key: str, style: str) -> Figure:
        return Figure(label, format(measures[key], style), format(before[key], style))

    lines = [
        Figure("Rows", f"{rows - suppressed:,}", f"{rows:,}"),
        Figure("Rows suppressed", f"{suppressed:,} ({suppressed / rows:.1%})"),
        compared("Smallest class", "k", ","),
        compared("Unique rows", "unique_rows", ","),
        compared("Highest risk", "highest_risk", ".1%"),
        compared("Average risk", "average_risk", ".1%"),
    ]
    for name, share in measures["homogeneous"].items():
        label = f"Rows whose class gives away {name}"
        lines.append(Figure(label, f"{share:.1%}", f"{before['homogeneous'][name]:.1%}"))
    lines.append(Figure("Information loss", f"{measures['loss']:.4f}", "0"))
    lines.append(Figure("Cosine utility", f"{measures['cosine']:.4f}", "1"))
    if "prediction" in measures:
        lines += _accuracy_figures(measures["prediction"])
    return tuple(lines)


def _shown_codes(problem: Problem, recoded: Recoded) -> list[Codes]:
    """Two classes whose averages come out the same are one class in the file."""
    averages = class_averages(problem, recoded)
    return [(averages.get(name) or recoded.labels[name]).codes for name in problem.qi]


def _losses(problem: Problem, recoded: Recoded) -> dict[str, float]:
    """A mean or median loses what the label would that it stands in for."""
    rows, losses = len(recoded.kept), {}
    for column in problem.columns:
        own = recoded.labels[column.name]
        lost = (own.covered[own.codes] - 1).sum() + (rows - len(own.codes)) * (column.domain - 1)
        losses[column.name] = float(lost) / (rows * max(column.domain - 1, 1))
    return losses


def _class_sizes(
    problem: Problem, classes: np.ndarray, kept: Mask
) -> tuple[np.ndarray, np.ndarray]:
    """Each class's size, in rows or in people, and its rows."""
    rows = np.bincount(classes)
    if problem.person is None:
        return rows, rows
    return people_per_class(classes, problem.frame[problem.person][kept]), rows


def _rows_by_band(problem: Problem, classes: np.ndarray, kept: Mask) -> list[int]:
    sizes, rows = _class_sizes(problem, classes, kept)
    bands = np.searchsorted(SIZE_BANDS, sizes, side="right") - 1
    return np.bincount(bands, rows, minlength=len(SIZE_BANDS)).astype(int).tolist()


def _linked(feature: Feature, kept: Mask) -> int:
    counts = np.bincount(feature.codes[kept], minlength=len(feature.values))
    return int(counts[(counts > 1) & ~is_missing(feature.values)].sum())


def _exposure(problem: Problem, classes: np.ndarray, kept: Mask) -> dict[str, Any]:
    def homogeneous(name: str) -> float:
        cells = pd.DataFrame({"class": classes, "cell": problem.frame[name].array[kept]})
        return homogeneous_share(cells, ["class"], "cell")

    told = dict.fromkeys([*problem.sensitive, *filter(None, [problem.target])])
    return class_risk(*_class_sizes(problem, classes, kept)) | {
        "homogeneous": {name: homogeneous(name) for name in told}
    }


def _accuracy_figures(report: dict[str, Any]) -> list[Figure]:
    raw, release = report["raw"], report["release"]
    label = f"Held-out accuracy ({report['classifier']}; majority guess {report['majority']:.3f})"
    lines = [Figure(label, f"{release['accuracy']:.3f}", f"{raw['accuracy']:.3f}")]

    def pair(own: dict[str, float | None]) -> str:
        return " / ".join("none" if x is None else f"{x:.3f}" for x in own.values())

    for name in list(raw["classes"])[:MOST_CLASSES_SHOWN]:
        after, before = pair(release["classes"][name]), pair(raw["classes"][name])
        lines.append(Figure(f"  precision / recall of {name}", after, before))
    return lines
