"""`anonopt network sum`, `histogram` and `sgd`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import typer

from anonopt.cli.execute import execute
from anonopt.cli.options import SEARCH, TABLE, Flags, Source, flag, listing, switch, with_flags

STUDY: Flags = {
    "user": flag(str, "COL", "The column that tells whose each row is."),
    "users": flag(int, "N", "Deal the rows out to N made-up users instead."),
    "epsilon": flag(float, "E", "The privacy budget for all the rows of one user."),
    "delta": flag(float, "D", "The chance that it fails; well below 1 / users, such as 1e-6."),
    "topology": flag(str, "ring|complete|EDGES.csv", "Who may pass the token to whom."),
    "trust": flag(str, "network|local|central", "Who sees what. Default: network."),
    "colluders": flag(int, "C", "The most users who pool what they see. Default: 1, no pooling."),
    "rows_per_user": flag(int, "K", "The most rows that count for one user."),
    "public": flag(Path, "TABLE", "Similar rows that are not private, to scale and tune on."),
    "tune_on_private": switch("--tune-on-private", "Tune on the private rows; ε excludes that."),
    "hops": flag(int, "T", "The length of a walk. Default: tuned."),
}
WALK: Flags = {
    "visits": flag(int, "K", "The most contributions by one user, or a ring's rounds."),
    "closing_hops": flag(int, "R", "Noise-only hops before publishing. Default: tuned."),
}
COLUMN: Flags = {
    "column": flag(str, "x", "The column to add up or count."),
    "bounds": flag(str, "LO,HI", "The range of a value, known without the private rows."),
}
BINS: Flags = {
    "bins": flag(str, "N|EDGES|NAMES", "10 equal bins, edges as in 0,18,65, or names as in a,b."),
    "categories": listing("a,b,c", "Values to count as they are, even if they are numbers."),
    "hierarchies": flag(Path, "DIR", "Search the cuts of COLUMN.csv in this folder for bins."),
}
TRAINING: Flags = {
    "target": flag(str, "y", "The binary column to predict."),
    "positive": flag(str, "VALUE", "Its class that a score above 0 stands for."),
    "keep": listing("c,d", "The features."),
    "keep_rest": switch("--keep-rest", "Use every other column as a feature."),
    "bounds": flag(str, "LO,HI|a=LO:HI,...", "The features' ranges, to scale without --public."),
    "clip": flag(float, "C", "The greatest norm of a gradient, up to 1. Default: tuned."),
    "step_size": flag(float, "ETA", "The constant step size. Default: tuned."),
    "radius": flag(float, "R", "How far the model may move from its start. Default: tuned."),
    "warm_start": switch("--warm-start", "Start from a model of the public rows, not from zero."),
}
_FOR_TABLES = ("keep", "keep_rest", "keep_order", "format")
TUNING: Flags = {name: kind for name, kind in SEARCH.items() if name not in _FOR_TABLES}


def register(app: typer.Typer) -> None:
    network = typer.Typer(
        help="Private sums, histograms and models with no trusted curator.", no_args_is_help=True
    )
    app.add_typer(network, name="network")

    @network.command("sum")
    @with_flags(COLUMN, STUDY, WALK, TABLE, TUNING)
    def total(source: Source, **options: Any) -> None:
        """Estimate the sum of a column."""
        execute("network sum", source, options)

    @network.command()
    @with_flags(COLUMN, BINS, STUDY, TABLE, TUNING)
    def histogram(source: Source, **options: Any) -> None:
        """Estimate how many rows fall in each bin of a column."""
        execute("network histogram", source, options)

    @network.command()
    @with_flags(TRAINING, STUDY, WALK, TABLE, TUNING)
    def sgd(source: Source, **options: Any) -> None:
        """Train a logistic regression by private gradient descent."""
        execute("network sgd", source, options)
