"""`anonopt project`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import typer

from anonopt.cli.execute import execute
from anonopt.cli.options import SEARCH, TABLE, Flags, Source, flag, listing, with_flags

PROJECTION: Flags = {
    "private": listing("a,b", "The columns that attackers must not be able to read."),
    "target": flag(str, "y", "The column that a classifier should still predict. It is published."),
    "agent": flag(str, "COL", "Whose record a row is. It is not published."),
    "max_leak": flag(float, "R2", "The most that any attacker may explain. Default: 0.1."),
    "min_cosine": flag(float, "U", "The floor on cosine utility. Default: 0.6."),
    "floor_column": flag(str, "COL", "Each agent's own floor; a blank means --min-cosine."),
    "floor_mode": flag(str, "mean|gate|prefix", "How a floor is made to hold. Default: mean."),
    "objective": flag(
        str, "NAME", "accuracy, cosine, paper or a mix. Default: accuracy:10,cosine:1."
    ),
    "classifier": flag(str, "NAME", "logistic (default), boosting, naive-bayes or neural-net."),
    "family": flag(str, "NAME", "nrp, brp, pca, asup, drop or shaped. Default: the best."),
    "m": flag(int, "M", "Fix the number of coordinates.", "-m", "--m"),
    "sigma": flag(float, "S", "Fix the deviation of the noise."),
    "norm_bound": flag(float, "B", "Fix the matrix's Frobenius norm."),
    "clip": flag(float, "C", "Fix the length to which vectors are clipped."),
    "cell": flag(float, "L", "Keep the norm within the paper's bound for cells of this side."),
    "fix": flag(str, "GENE=V,...", "Fix other genes, as in mask=1,penalty=100."),
    "epsilon": flag(
        float, "E", "Differential privacy for each record; needs --delta and --public."
    ),
    "delta": flag(float, "D", "The delta of differential privacy."),
    "public": flag(Path, "TABLE", "Records of other people, on which all is fitted and tuned."),
    "date_format": flag(str, "FORMAT", "How dates are written, such as %d.%m.%Y."),
}


def register(app: typer.Typer) -> None:
    @app.command()
    @with_flags(PROJECTION, TABLE, SEARCH)
    def project(source: Source, **options: Any) -> None:
        """Turn records into vectors that train a classifier and tell little of private columns."""
        execute("project", source, options)
