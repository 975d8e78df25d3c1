"""Run a task in an installed copy of ARX. It needs a JDK, version 17 or later."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .process import PeerRun, call, hierarchy_file, run_peer, separator_of

DRIVER = Path(__file__).with_name("ArxDriver.java")


def run_arx(classpath: str, table: str | Path, **task: Any) -> PeerRun:
    """`task` is as for `arx_command`."""
    return run_peer(arx_command(classpath, table, **task))


def arx_command(
    classpath: str,
    table: str | Path,
    *,
    qi: Sequence[str],
    hierarchies: str | Path,
    k: int,
    max_suppression: float = 0.05,
    objective: str = "loss",
    target: str | None = None,
    sensitive: str | None = None,
    l_diversity: str | None = None,
    t_closeness: float | None = None,
    local_rounds: int | None = None,
    genetic_seconds: float | None = None,
    repeats: int = 1,
    java_options: Sequence[str] = (),
) -> Callable[[Path], list[str]]:
    """Given the file to write, the command that finds ARX's proven optimum of `levels`.

    The first two options below ask for something else.

    local_rounds:     local recoding, as ARX's application does it (its default is 100 rounds).
                      ARX then sets its own suppression limit for each round.
    genetic_seconds:  its genetic search, for this long
    objective:        loss, discernibility, or classification (of `target`)
    l_diversity:      distinct:3, entropy:4 or recursive:3,4, of `sensitive`
    t_closeness:      by equal distance, of `sensitive`
    """
    if objective == "classification" and target is None:
        raise ValueError("The classification objective needs a target.")
    options = {
        "table": table,
        "separator": separator_of(table),
        "k": k,
        "max_suppression": max_suppression,
        "objective": objective,
        "target": target,
        "sensitive": sensitive,
        "l_diversity": l_diversity,
        "t_closeness": t_closeness,
        "local_rounds": local_rounds,
        "genetic_seconds": genetic_seconds,
        "repeats": repeats,
    }
    for i, column in enumerate(qi):
        options |= {f"qi.{i}": column, f"hierarchy.{i}": hierarchy_file(hierarchies, column)}
    arguments = [f"{name}={value}" for name, value in options.items() if value is not None]

    def command(release: Path) -> list[str]:
        # Compiled apart, so that the compiler's memory is not charged to ARX.
        call(["javac", "-proc:none", "-cp", classpath, "-d", release.parent, DRIVER])
        java = ["java", "-XX:+UseSerialGC", *java_options, "-cp", f"{release.parent}:{classpath}"]
        return [*java, DRIVER.stem, *arguments, f"out={release}"]

    return command
