"""The benchmark tables, and operators set up on them."""

from __future__ import annotations

import argparse
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from anonopt.commands.registry import make_job
from anonopt.engine.operator import Operator
from anonopt.storage.bundled import bundled
from anonopt.tables import read_table

ADULT_QI = (
    *("sex", "age", "race", "marital-status"),
    *("education", "native-country", "workclass", "occupation"),
)


def data_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "data",
        type=Path,
        help="a folder with adult/{train.csv,test.csv,hierarchies} and "
        "creditcard/{creditcard.csv,hierarchies}; see docs/benchmarks.md",
    )
    return parser


def adult(data: Path) -> dict[str, Any]:
    folder = data / "adult"
    return {"table": folder / "train.csv", "hierarchies": folder / "hierarchies", "qi": ADULT_QI}


def creditcard(data: Path) -> dict[str, Any]:
    table, hierarchies = data / "creditcard/creditcard.csv", data / "creditcard/hierarchies"
    qi = list(read_table(table).columns)
    return {"table": table, "hierarchies": hierarchies, "qi": qi, "max_suppression": 1}


def housing() -> dict[str, Any]:
    qi = ["longitude", "latitude", "age", "rooms", "population", "income"]
    return {"table": bundled("datasets/california_housing.csv.gz"), "qi": qi}


def registry() -> dict[str, Any]:
    """Invented patients, in whose table every column has thousands of values."""
    rng, rows = np.random.default_rng(0), 20_000
    diagnoses = [f"{letter}{number:02}" for letter in ascii_uppercase for number in range(100)]
    table = pd.DataFrame(
        {
            "born": (np.datetime64("1940-01-01") + rng.integers(29_000, size=rows)).astype(str),
            "postcode": np.char.zfill(rng.integers(100_000, size=rows).astype(str), 5),
            "diagnosis": rng.permutation(diagnoses)[
                (rng.random(rows) ** 3 * len(diagnoses)).astype(int)
            ],
            "bill": rng.lognormal(7, 1, rows).round(2),
        }
    )
    return {"frame": table, "qi": list(table), "recoding": "cuts"}


def operator(options: dict[str, Any]) -> Operator:
    """Read, coded and compiled, so that what is timed next is the search alone."""
    job = make_job("anonymize", {name: own for name, own in options.items() if name != "frame"})
    ready = job.operator(options.get("frame"))
    ready.warm_up()
    return ready
