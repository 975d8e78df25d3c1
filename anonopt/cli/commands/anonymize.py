"""`anonopt anonymize` and `demo`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import typer

from anonopt.cli.execute import execute
from anonopt.cli.options import SEARCH, TABLE, Flags, Source, flag, listing, switch, with_flags
from anonopt.storage.bundled import bundled

ROLES: Flags = {
    "qi": listing("a,b,c", "Quasi-identifiers: what an outsider may know about a person."),
    "sensitive": listing("s,t", "Columns whose values the privacy models protect."),
    "target": flag(str, "y", "The column that a classifier should still predict."),
    "person": flag(str, "COL", "Count distinct values of this column, not rows."),
}
K: Flags = {"k": flag(int, "K", "The least size of a class. Default: 5.", "-k", "--k")}
STREAM: Flags = {
    "stream": switch("--stream/--no-stream", "Keep the rows on disk. Default: if there are many.")
}
GENERALIZATION: Flags = {
    "max_suppression": flag(float, "SHARE", "Rows that may be left out. Default: 0.05."),
    "l_diversity": flag(list[str], "SPEC", "distinct:3, entropy:4 or recursive:3,4."),
    "t_closeness": flag(list[str], "SPEC", "0.2, ordered:0.2 or hierarchical:0.2."),
    "beta_likeness": flag(list[str], "SPEC", "2 or enhanced:2."),
    "delta_disclosure": flag(list[str], "DELTA", "A limit on |ln(class share / table share)|."),
    "alpha": flag(list[str], "ALPHA", "The greatest share of one sensitive value in a class."),
    "max_average_risk": flag(float, "RISK", "A limit on the average re-identification risk."),
    "hierarchies": flag(Path, "DIR", "A folder with COLUMN.csv or *_COLUMN.csv."),
    "builders": flag(list[str], "COL=SPEC", "Build a hierarchy, as in age=bands:5,10,20."),
    "date_format": flag(str, "FORMAT", "How dates are written, such as %d.%m.%Y."),
    "recoding": flag(str, "levels|cuts|local", "How values may be grouped. Default: cuts."),
    "labels": flag(str, "hierarchy|free", "free also allows [lo, hi] and {a|b}."),
    "objective": flag(
        str,
        "NAME",
        "accuracy, cosine, loss, discernibility or classification; or a mix, accuracy:2,cosine:1.",
    ),
    "classifier": flag(str, "NAME", "logistic, boosting (default), naive-bayes or neural-net."),
    "weights": listing("a=2,b=1", "How much each column's detail matters. Default: 1."),
    "min_level": listing("a=1", "The least generalization of a column, as a hierarchy level."),
    "max_level": listing("a=2", "The greatest generalization of a column."),
    "means": listing("a,b", "Publish a class's mean in place of these columns' intervals."),
    "medians": listing("a,b", "Publish a class's median in place of these columns' intervals."),
    "pseudonyms": listing("a,b", "Publish keyed pseudonyms of these identifiers."),
    "key_file": flag(Path, "FILE", "The pseudonyms' secret key; it stays out of the run folder."),
    "project": listing("c,d", "Project these numeric columns in the same search."),
    "max_leak": flag(float, "R2", "The most that they may add about the quasi-identifiers."),
    "min_cosine": flag(float, "U", "The least mean cosine of the projected columns."),
}


def register(app: typer.Typer) -> None:
    @app.command()
    @with_flags(ROLES, K, GENERALIZATION, TABLE, STREAM, SEARCH)
    def anonymize(source: Source, **options: Any) -> None:
        """Generalize a table until it meets k-anonymity and its relatives."""
        execute("anonymize", source, options)

    @app.command()
    @with_flags({name: SEARCH[name] for name in ("out", "quiet", "keep_order", "time", "seed")})
    def demo(**options: Any) -> None:
        """Publish a 5-anonymous version of the bundled Adult census table."""
        execute("anonymize", bundled("datasets/adult.toml"), options)
