"""The risk and utility of a recoded table, counted from its labels and not by the kernels."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from anonopt.operators.generalization.labelling import Recoded
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.rows import first_rows, number_rows
from anonopt.operators.release import Figure
from anonopt.privacy.risk import homogeneous_share, risk
from anonopt.utility.cosine import mean_cosine
from anonopt.utility.features import Codes

MOST_CLASSES_SHOWN = 4


def drawn_values(problem: Problem, recoded: Recoded) -> dict[str, Codes]:
    """Per quasi-identifier, each published cell replaced by a random value that it covers."""
    rng, drawn = np.random.default_rng(problem.seed), {}
    for name, labels in recoded.labels.items():
        drawn[name] = np.zeros(len(recoded.kept), dtype=np.int32)
        drawn[name][recoded.kept] = labels.draw(rng)
    return drawn


def measure(problem: Problem, recoded: Recoded) -> dict[str, Any]:
    rows, kept, labels = len(recoded.kept), recoded.kept, list(recoded.labels.values())
    classes = number_rows((column.codes for column in labels), int(kept.sum()))
    raw_classes = number_rows((column.feature.codes for column in problem.columns), rows)
    suppressed, sizes = rows - len(classes), np.bincount(classes)
    losses = {
        column.name: float((own.covered[own.codes] - 1).sum() + suppressed * (column.domain - 1))
        / (rows * max(column.domain - 1, 1))
        for column, own in zip(problem.columns, labels, strict=True)
    }
    features = [column.feature for column in problem.columns]
    measures = {
        "rows": rows,
        "suppressed": suppressed,
        **_exposure(problem, classes, kept),
        "loss": float(np.mean(list(losses.values()))),
        "column_loss": losses,
        "discernibility": int(sizes @ sizes) + suppressed * rows,
        "cosine": mean_cosine(features, [column.codes for column in labels], kept),
        "before": _exposure(problem, raw_classes, np.ones(rows, dtype=bool)),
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


def _exposure(problem: Problem, classes: np.ndarray, kept: np.ndarray) -> dict[str, Any]:
    def beside_classes(name: str | None) -> pd.DataFrame:
        cells = {} if name is None else {"cell": problem.frame[name].array[kept]}
        return pd.DataFrame({"class": classes, **cells}, copy=False)

    told = dict.fromkeys([*problem.sensitive, *filter(None, [problem.target])])
    return risk(beside_classes(problem.person), ["class"], person=problem.person and "cell") | {
        "homogeneous": {n: homogeneous_share(beside_classes(n), ["class"], "cell") for n in told}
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
