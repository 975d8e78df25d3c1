"""The comparison of Ghoshal & Sairam 2024, beside adversaries who use what they know."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from anonopt.attacks import reconstruction
from anonopt.attacks.attackers import CONFIRMING, Attack, Sample, squared_errors
from anonopt.errors import InputError
from anonopt.operators.projection import matrices
from anonopt.operators.projection.encoding import Encoder
from anonopt.operators.projection.mechanism import Mechanism
from anonopt.operators.projection.split import agent_codes
from anonopt.reproduce.synthetic import PRIVATE, papers_records
from anonopt.tables import find_columns, read_table
from anonopt.tables.schema import guess_schema, read_frame
from anonopt.tables.vectors import Floats, Rows

M, KNOWN_PAIRS = 25, 25
AGENTS = (50, 100, 200, 300, 400, 500, 600)
FAMILIES = ("NRP", "BRP", "PCA", "ASUP-style")
METRICS = ("breach", "displacement", "resemblance")
#: The paper's mean breach counts. For the other two measures its text gives only orderings.
PAPER = {
    "synthetic": dict(zip(FAMILIES, (0.11, 0.3791, 0.7992, 0.0902), strict=True)),
    "hospital": dict(zip(FAMILIES, (0.0805, 0.3757, 0.0837, 0.5253), strict=True)),
}
PAPERS_ADVERSARY, INFORMED, BLIND = "random inverse", "knows matrix and prior", "mean guess"
_HOSPITAL_PRIVATE, _PATIENT = ("AGE", "GENDER", "DURATION OF STAY"), "MRD No."
_HOSPITAL_UNUSED = {"sno", "mrd no.", "d.o.a", "d.o.d", "month year", "outcome", "bnp"}
_AUXILIARY = 3000
_READING = """\
The paper's breach counts do not reproduce: it gives neither m, the scaling nor the breach radius.
Ours are m = 25, standardized columns, a radius of half a record's length, and 10 neighbours.
Its adversary inverts some other random matrix. A displacement above the mean guess's means that it
does worse than ignoring the release: that shows a poor attack, not privacy.
Leak is the largest R² of a private column. A plain projection leaves those columns readable."""


def reproduce(out: Path, *, table: Path | None = None, quick: bool = False) -> str:
    """Write the comparison and its plots into `out`. `table` is the paper's hospital data."""
    sets: dict[str, Any] = {"synthetic": None}
    if table is not None:
        sets["hospital"] = _hospital(table)
    sizes, repeats = ((50, 150), 1) if quick else (AGENTS, 5)
    rows = [
        {"data": name, "agents": agents, "repeat": repeat, **row}
        for name, records in sets.items()
        for agents in sizes
        for repeat in range(repeats)
        for row in _compare(records, agents, repeat, learned=agents == sizes[-1], quick=quick)
    ]
    keys = ["data", "agents", "family", "adversary"]
    results = (
        pd.DataFrame(rows).drop(columns="repeat").groupby(keys, sort=False).mean().reset_index()
    )
    out.mkdir(parents=True, exist_ok=True)
    results.round(4).to_csv(out / "projection.csv", index=False)
    accounts = []
    for name in sets:
        own = results[results["data"] == name]
        _plot(own).savefig(out / f"projection-{name}.png")
        accounts.append(_account(name, own, repeats))
    return "\n\n".join([*accounts, _READING])


def _hospital(path: Path) -> tuple[Floats, int]:
    """One admission of each patient, private columns first, and how many coordinates those have."""
    frame = read_table(path, wanted=_HOSPITAL_PRIVATE)
    *private, patient = find_columns([*_HOSPITAL_PRIVATE, _PATIENT], frame)
    frame = frame.iloc[np.unique(agent_codes(frame, patient), return_index=True)[1]]
    if len(frame) < 2 * AGENTS[-1]:
        raise InputError(
            f"{path} has {len(frame):,} patients, and the comparison needs {2 * AGENTS[-1]:,}."
        )
    names = [n for n in frame if n not in private and n.strip().casefold() not in _HOSPITAL_UNUSED]
    # The hospital file writes EMPTY, or a stray character, where a number is missing.
    used = frame[[*private, *names]]
    cells = read_frame(used, guess_schema(used))
    frame = pd.DataFrame(
        {name: own for name, own in cells.items() if own.nunique() > 1 or name in private}
    )
    encoder = Encoder.fit(frame, list(frame), np.arange(len(frame)))
    if encoder.width < M:
        raise InputError(
            f"{path} has {encoder.width} usable columns, and the comparison needs {M}."
        )
    return encoder.encode(frame), int((encoder.owners < len(private)).sum())


def _compare(
    hospital: tuple[Floats, int] | None, agents: int, repeat: int, *, learned: bool, quick: bool
) -> Iterator[dict[str, Any]]:
    """The first `agents` records are attacked. The adversaries hold the rest."""
    rng, count = np.random.default_rng([agents, repeat]), agents + (300 if quick else _AUXILIARY)
    if hospital is None:
        records, private = papers_records(count, rng), PRIVATE
    else:
        records, private = rng.permutation(hospital[0])[:count], hospital[1]
    records = (records - records.mean(axis=0)) / np.maximum(records.std(axis=0), 1e-9)
    truth, prior = records[:agents], np.cov(records[agents:], rowvar=False)
    n, total = records.shape[1], squared_errors(truth[:, :private], truth[:, :private].mean(axis=0))
    for family in FAMILIES:
        mechanism = _mechanism(family, rng, records, private)
        sent = mechanism.clean(records)
        if mechanism.draws:
            sent += mechanism.noise(rng.standard_normal((len(sent), mechanism.draws)))
        vectors, pairs = sent[:agents], (records[-KNOWN_PAIRS:], sent[-KNOWN_PAIRS:])
        other = (matrices.nrp if family == "NRP" else matrices.brp)(rng, n, M)
        rebuilt = {
            # ASUP-style has no matrix to guess: its release is taken as it is.
            PAPERS_ADVERSARY: vectors
            if mechanism.m == n and mechanism.draws
            else reconstruction.random_inverse(vectors, other),
            BLIND: reconstruction.mean_guess(vectors, n),
            f"knows {KNOWN_PAIRS} pairs": reconstruction.knows_pairs(
                vectors, mechanism, prior, pairs
            ),
            "knows matrix": reconstruction.knows_matrix(vectors, mechanism),
            INFORMED: reconstruction.knows_prior(vectors, mechanism, prior),
        }
        for adversary, guesses in rebuilt.items():
            errors = squared_errors(truth[:, :private], guesses[:, :private])
            metrics = asdict(reconstruction.attack_metrics(truth, guesses))
            yield {
                "family": family,
                "adversary": adversary,
                **metrics,
                "leak": _leak(errors, total),
            }
        if learned:
            errors = _learned_errors(records, sent, private, agents, repeat)
            yield {"family": family, "adversary": "learned", "leak": _leak(errors, total)}


def _mechanism(family: str, rng: np.random.Generator, records: Floats, private: int) -> Mechanism:
    n, covariance = records.shape[1], np.cov(records, rowvar=False)
    if family == "ASUP-style":
        jitter = matrices.asup_directions(covariance, np.arange(n) < private)
        return Mechanism(np.eye(n), np.zeros(n), jitter=jitter)
    if family == "PCA":
        return Mechanism(matrices.top_eigenvectors(covariance, M), np.zeros(M))
    return Mechanism((matrices.nrp if family == "NRP" else matrices.brp)(rng, n, M), np.zeros(M))


def _learned_errors(records: Floats, sent: Floats, private: int, agents: int, seed: int) -> Floats:
    test, tune, train = np.split(np.arange(len(sent)), [agents, agents + (len(sent) - agents) // 4])

    def sample(rows: Rows) -> Sample:
        return Sample(rows, sent[rows], np.empty((len(rows), 0)), records[rows, :private])

    everyone = np.zeros(len(sent), dtype=np.intp), np.ones(private, dtype=bool)
    attack = Attack(
        [sample(train), sample(tune), sample(test)], records, [everyone], CONFIRMING, seed
    )
    attack.grow_trees(np.argsort(attack.tuning_errors())[:1])
    return np.min(list(attack.errors().values()), axis=0)


def _leak(errors: Floats, total: Floats) -> float:
    return float(np.max(1 - errors / np.maximum(total, 1e-9)))


def _account(name: str, results: pd.DataFrame, repeats: int) -> str:
    means = results.groupby(["family", "adversary"], sort=False)[[*METRICS, "leak"]].mean()
    means.insert(0, "paper's breach", np.nan)
    for family, breach in PAPER[name].items():
        means.loc[(family, PAPERS_ADVERSARY), "paper's breach"] = breach
    agents = results["agents"]
    sizes = f"{agents.min()} to {agents.max()} agents"
    table = means.loc[list(FAMILIES)].to_string(float_format="{:.3f}".format, na_rep="")
    return f"{name.capitalize()} data: means over {sizes}, {repeats} draw(s) each\n{table}"


def _plot(results: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(12, 7), layout="constrained")
    grid = figure.subplots(2, len(METRICS), sharex=True, sharey="col")
    for row, adversary in zip(grid, (PAPERS_ADVERSARY, INFORMED), strict=True):
        for axes, metric in zip(row, METRICS, strict=True):
            by_family = results.pivot(
                index="agents", columns=["adversary", "family"], values=metric
            )
            for family in FAMILIES:
                (line,) = axes.plot(by_family[adversary, family], marker="o", label=family)
                if (adversary, metric) == (PAPERS_ADVERSARY, "breach"):
                    stated = PAPER[results["data"].iloc[0]][family]
                    axes.axhline(stated, color=line.get_color(), ls=":", label=f"{family}, paper")
            axes.plot(by_family[BLIND, FAMILIES[0]], "k--", label=BLIND)
            axes.set(title=f"{metric.capitalize()}: {adversary}", xlabel="agents")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")
    return figure
