"""`python_driver.py TASK RELEASE`: runs in the peers' interpreter, which lacks anonopt."""

from __future__ import annotations

import json
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

# The peer's search, which is timed, and what turns its result into the in-order release.
Steps = tuple[Callable[[], Any], Callable[[Any], pd.DataFrame]]


def anjana_steps(
    table: pd.DataFrame, hierarchies: dict[str, str], k: int, max_suppression: float
) -> Steps:
    from anjana.anonymity import k_anonymity

    qi = list(hierarchies)
    levels = {
        column: dict(pd.read_csv(file, sep=";", header=None, dtype=str, keep_default_na=False))
        for column, file in hierarchies.items()
    }
    numbered = table.assign(input_row=range(len(table)))

    def in_order(result: pd.DataFrame) -> pd.DataFrame:
        if result.empty:
            sys.exit("anjana found no release.")
        return result.set_index("input_row")[table.columns].reindex(table.index, fill_value="*")

    return lambda: k_anonymity(numbered, [], qi, k, 100 * max_suppression, levels), in_order


def anonypy_steps(table: pd.DataFrame, qi: list[str], k: int) -> Steps:
    from anonypy.mondrian import Mondrian

    typed = pd.DataFrame({column: _typed(table[column]) for column in qi})

    # anonypy's own output merges rows and loses their order, so its parts are labelled here.
    def in_order(parts: list[pd.Index]) -> pd.DataFrame:
        part_of_row = pd.Series({row: i for i, rows in enumerate(parts) for row in rows})
        release = table.copy()
        for column in qi:
            label = _set if typed[column].dtype == "category" else _interval
            release[column] = table[column].groupby(part_of_row).transform(label)
        return release

    return lambda: Mondrian(typed, qi).partition(k), in_order


def _typed(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.notna().all() else column.astype("category")


def _interval(values: pd.Series) -> str:
    low, high = min(values, key=float), max(values, key=float)
    return low if low == high else f"[{low}, {high}]"


def _set(values: pd.Series) -> str:
    members = [re.sub(r"[\\|}]", r"\\\g<0>", value) for value in sorted(set(values))]
    return values.iloc[0] if len(members) == 1 else "{" + "|".join(members) + "}"


def _peak_bytes() -> int:
    # Not getrusage: its peak starts at that of the parent process.
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def main(task: dict[str, Any], release: str) -> None:
    table = pd.read_csv(task["table"], sep=task["separator"], dtype=str, keep_default_na=False)
    steps = anjana_steps if task["peer"] == "anjana" else anonypy_steps
    search, in_order = steps(table, **task["options"])
    figures: dict[str, Any] = {"seconds": [], "cpu_seconds": []}
    for repeat in range(task["repeats"]):
        start, cpu_start = time.perf_counter(), time.thread_time()
        result = search()
        figures["seconds"].append(time.perf_counter() - start)
        figures["cpu_seconds"].append(time.thread_time() - cpu_start)
        if repeat == 0:
            figures["peak_bytes"] = _peak_bytes()
            in_order(result).to_csv(release, index=False)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2])
