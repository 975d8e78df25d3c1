"""Record pycanon's figures on slices of the bundled Adult, for tests/privacy/test_pycanon.py.

pycanon pins an older pandas, so run this in an environment of its own:

    python benchmarks/pycanon_figures.py > tests/privacy/pycanon_figures.json
"""

from __future__ import annotations

import json
import math
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from pycanon import anonymity

ADULT = Path(__file__).parents[1] / "datasets" / "adult.csv.gz"
# (how many of the first complete rows, quasi-identifiers, sensitive column)
CASES = [
    (3000, ["sex"], "occupation"),
    (3000, ["sex", "race"], "occupation"),
    (3000, ["sex", "salary-class"], "race"),
    (3000, ["relationship"], "salary-class"),
    (3000, ["marital-status", "sex"], "education"),
    (3000, ["race", "salary-class"], "hours-per-week"),
    (8000, ["workclass"], "age"),
    (8000, ["sex", "race"], "education-num"),
    (500, ["age", "sex"], "occupation"),
]


def figures(table: pd.DataFrame, qi: list[str], sensitive: str) -> dict[str, Any]:
    arguments = (table, qi, [sensitive])
    alpha, k = anonymity.alpha_k_anonymity(*arguments)
    c = anonymity.recursive_c_l_diversity(*arguments)[0]
    return {
        "k": k,
        "alpha": alpha,
        "l": anonymity.l_diversity(*arguments),
        "entropy_l": anonymity.entropy_l_diversity(*arguments),
        "c": None if math.isnan(c) else int(c),
        "t_ordered" if table[sensitive].dtype.kind == "i" else "t": anonymity.t_closeness(
            *arguments
        ),
        "beta": anonymity.basic_beta_likeness(*arguments),
        "enhanced_beta": anonymity.enhanced_beta_likeness(*arguments),
        "delta": anonymity.delta_disclosure(*arguments),
    }


def main() -> None:
    adult = pd.read_csv(ADULT)
    complete = adult[(adult != "?").all(axis=1)].reset_index(drop=True)
    cases = [
        {"rows": rows, "qi": qi, "sensitive": column, **figures(complete[:rows], qi, column)}
        for rows, qi, column in CASES
    ]
    print(json.dumps({"pycanon": version("pycanon"), "cases": cases}, indent=1))


if __name__ == "__main__":
    main()
