"""What the yardstick says of a plug-in's release, for its summary and result.json."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from anonopt.release.release import Figure, Release
from anonopt.utility.classifiers import model_name
from anonopt.utility.yardstick import SCORE_WORDS, Measured, Yardstick


def with_figures(release: Release, yardstick: Yardstick, rehearsal: pd.DataFrame | None) -> Release:
    """Made-up rows have learnt from the test rows too, so their accuracy takes a `rehearsal`: the
    same plan on the tuning rows alone."""
    assert release.table is not None
    table, aligned = release.table.rename(columns=str), not release.artificial
    whole = Measured(yardstick, table, np.arange(len(yardstick.frame)), aligned)
    measures: dict[str, Any] = whole.likeness()
    labels = {"marginal_error": ("Marginal error, triples", "0"), "cosine": ("Cosine utility", "1")}
    figures = [
        Figure(label, f"{measures[key]:.4f}", before)
        for key, (label, before) in labels.items()
        if measures[key] is not None
    ]
    if (prediction := yardstick.prediction) and (aligned or rehearsal is not None):
        train, test, name = prediction.tuning, prediction.test, prediction.target.score_name
        taught = table[~prediction.hidden[table.index]] if aligned else rehearsal
        projected = table.reindex(test).reset_index(drop=True) if aligned else None
        score = Measured(yardstick, taught, train).score(test, projected)[0]
        raw, blind = yardstick.raw_score(train, test), yardstick.blind_score(train, test)
        is_quantity = prediction.target.is_quantity
        model = model_name(yardstick.classifier, regression=is_quantity)
        measures["prediction"] = {
            "classifier": model,
            "score": name,
            "test_rows": len(test),
            "mean_guess" if is_quantity else "majority": blind,
            "raw": {name: raw},
            "release": {name: score},
        }
        label = f"Held-out {SCORE_WORDS[name]} ({model}; blind guess {blind:.3f})"
        figures.append(Figure(label, f"{score:.3f}", f"{raw:.3f}"))
    return replace(
        release, measures=measures | dict(release.measures), figures=(*release.figures, *figures)
    )
