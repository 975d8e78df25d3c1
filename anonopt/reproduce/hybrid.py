"""The experiment of "A Hybrid Algorithm for Privacy Preserving in Data Mining" (IJISA 2013).

All of Adult, with only age and native-country generalized, and income as the label.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from anonopt.commands.registry import make_job
from anonopt.engine.optimize import optimize
from anonopt.hierarchy import interval_label
from anonopt.runs.job import Job
from anonopt.runs.result import Result
from anonopt.storage.bundled import bundled
from anonopt.tables import read_table

PAPER_ACCURACY = {
    **{5: 0.8804, 10: 0.8756, 15: 0.8706, 20: 0.8625, 25: 0.8558},
    **{30: 0.8472, 35: 0.8404, 40: 0.8361, 45: 0.8331, 50: 0.8325},
}
# Bands of 20 and of 30 years do not nest, so each has its own tree and the better one is kept.
AGE_BANDS = ((10, 20), (10, 30))
CLASSES = ("<=50K", ">50K")


def reproduce(out: Path, *, quick: bool = False) -> str:
    """Write the table and the three plots into `out`, and return the table as text."""
    adult = read_table(bundled("datasets/adult.csv.gz")).iloc[: 1500 if quick else None]
    table = pd.DataFrame(_row(adult, k, quick) for k in ((5, 50) if quick else PAPER_ACCURACY))
    out.mkdir(parents=True, exist_ok=True)
    table.to_csv(out / "hybrid.csv", index=False)
    accuracies = ["paper", "held-out", "training", "raw held-out"]
    _plot(table, accuracies, "Accuracy").savefig(out / "accuracy.png")
    for measure in ("precision", "recall"):
        columns = [f"{measure} {name}" for name in CLASSES]
        _plot(table, columns, f"Held-out {measure}").savefig(out / f"{measure}.png")
    return (
        f"Accuracy on {len(adult):,} rows of Adult; the paper does not say which kind its own is.\n"
        + table[["k", *accuracies]].to_string(index=False, float_format="{:.4f}".format)
    )


def _row(adult: pd.DataFrame, k: int, quick: bool) -> dict[str, Any]:
    runs = []
    for widths in AGE_BANDS:
        job = _job(k, widths, "logistic" if quick else "boosting")
        operator = job.operator(adult)
        runs.append((optimize(operator, preset="paper"), operator, job))
    outcome, operator, job = min(runs, key=lambda run: run[0].scores.objectives[0, 0])
    report = Result(job, job.load(adult), operator.release(outcome.plan), {}).measures["prediction"]
    ours = report["release"]
    return {
        "k": k,
        "paper": PAPER_ACCURACY[k],
        "held-out": ours["accuracy"],
        "training": ours["training_accuracy"],
        "raw held-out": report["raw"]["accuracy"],
        **{f"{m} {name}": x for name in CLASSES for m, x in ours["classes"][name].items()},
    }


def _job(k: int, widths: tuple[int, ...], classifier: str) -> Job:
    def band(age: int, width: int) -> str:
        return interval_label(str(age - age % width), str(age - age % width + width - 1))

    ages = [[str(age), *(band(age, width) for width in widths), "*"] for age in range(17, 91)]
    countries = bundled("hierarchies/adult/native-country.csv")
    return make_job(
        "anonymize",
        {
            "qi": ["age", "native-country"],
            "target": "salary-class",
            "keep_rest": True,
            "k": k,
            "hierarchies": {"age": ages, "native-country": countries},
            "min_level": {"age": 1},
            "objective": "accuracy",
            "classifier": classifier,
        },
    )


def _plot(table: pd.DataFrame, columns: list[str], title: str) -> Figure:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="k", title=title)
    for column in columns:
        axes.plot(table["k"], table[column], marker="o", label=column)
    axes.legend()
    return figure
