from __future__ import annotations

import csv
from pathlib import Path

from anonopt.hierarchy.tree import Hierarchy


def read_hierarchy(path: str | Path, column: str) -> Hierarchy:
    lines = Path(path).read_text(encoding="utf-8-sig").splitlines()
    rows = csv.reader(lines, delimiter=";" if ";" in lines[0] else ",")
    return Hierarchy(column, tuple(dict.fromkeys(tuple(row) for row in rows if row)))


def write_hierarchy(hierarchy: Hierarchy, path: str | Path) -> None:
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=";", lineterminator="\n").writerows(hierarchy.chains)
