"""The command as outside scripts see it, and what a host program finds afterwards."""

import hashlib
import json
import os
import subprocess
import sys
import tomllib

import pandas as pd
import pytest

from anonopt.datasets import load_adult
from anonopt.storage.bundled import bundled
from tests.toys import command


def test_the_demo_publishes_a_true_5_anonymous_adult(tmp_path, capsys):
    run = tmp_path / "run"
    assert command("demo", "--out", run, "--keep-order", "--time", 1) == 0
    assert "5-anonymous" in capsys.readouterr().out
    qi = tomllib.loads(bundled("datasets/adult.toml").read_text())["qi"]
    table, in_order = (
        pd.read_csv(run / name, dtype=str, keep_default_na=False)
        for name in ("release/table.csv", "in-order.csv")
    )
    assert (len(qi), sorted(table)) == (8, sorted([*qi, "salary-class"]))
    assert table.groupby(qi).size().min() >= 5
    assert len(table) >= 0.95 * 48_842

    adult, kept = load_adult(), in_order["salary-class"] != "*"
    assert in_order[kept].value_counts().sort_index().equals(table.value_counts().sort_index())
    assert in_order["salary-class"][kept].equals(adult["salary-class"][kept])
    bounds = (
        in_order["age"][kept].str.extract(r"^\[?(\d+)(?:, (\d+)\])?$").astype(float).ffill(axis=1)
    )
    assert adult["age"][kept].astype(int).between(bounds[0], bounds[1]).all()

    assert {file.name for file in (run / "release").iterdir()} == {
        "table.csv",
        "datasheet.md",
        "datapackage.json",
    }
    checksum = hashlib.sha256((run / "release/table.csv").read_bytes()).hexdigest()
    assert checksum in (run / "release/datasheet.md").read_text()
    assert {"job.toml", "plan.json", "report.html"} <= {file.name for file in run.iterdir()}
    result = json.loads((run / "result.json").read_text())
    assert {"format_version", "guarantee", "measures"} <= set(result)
    assert {"evaluations", "seconds", "proven_optimal", "seed"} <= set(result["search"])
    assert result["measures"]["suppressed"] == 48_842 - len(table)


def test_users_text_stays_text(tmp_path, capsys):
    rows = "".join(f"{cell},{n}\n" for n, cell in enumerate(["=1+1", "=1+1", "-5", "-5"]))
    (tmp_path / "t.csv").write_text("x,[red]\x1b[2Jy\n" + rows)
    assert (
        command("anonymize", tmp_path / "t.csv", "--qi", "x", "-k", 2, "--out", tmp_path / "r") == 0
    )
    assert "[red]\\x1b[2Jy" in capsys.readouterr().out
    assert set((tmp_path / "r/release/table.csv").read_text().split()) == {"x", "'=1+1", "-5"}


HOST = """
import logging, random, warnings
import numpy as np, pandas as pd, sklearn.ensemble, numba

logging.basicConfig(level=logging.ERROR)

def state():
    root, legacy = logging.getLogger(), np.random.get_state()
    return root.level, root.handlers[:], random.getstate(), legacy[1].tolist(), legacy[2]

before = state()
import anonopt

frame = pd.DataFrame({"age": range(200), "job": list("abcd") * 50, "y": [0] * 100 + [1] * 100})
for search in ("hybrid", "ga", "pso"):
    result = anonopt.anonymize(frame, "age,job", target="y", search=search, evaluations=100)
anonopt.network_sum(frame, users=200, column="age", bounds=(0, 200), epsilon=1, delta=1e-6)
assert state() == before
"""


def test_a_host_finds_no_stray_file_and_its_logging_and_generators_unchanged(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", HOST], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert list(tmp_path.iterdir()) == []


def test_help_imports_nothing_heavy():
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    arguments = [sys.executable, "-m", "anonopt", "--help"]
    done = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "numba"}


def test_the_papers_experiment_is_reproduced(tmp_path, capsys):
    assert command("reproduce", "hybrid", "--quick", "--out", tmp_path / "out") == 0
    table = pd.read_csv(tmp_path / "out/hybrid.csv")
    assert table["paper"].tolist() == [0.8804, 0.8325]
    assert table["held-out"].tolist() == pytest.approx(table["raw held-out"].tolist(), abs=0.04)
    assert len(list((tmp_path / "out").glob("*.png"))) == 3
    assert command("reproduce", "hybrid", "--out", tmp_path / "out") == 2
    assert "already in use" in capsys.readouterr().err


def test_an_ambiguous_comma_is_settled_by_a_flag_and_the_readers_notes_are_shown(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("job;pay\ncook;52,000\ncook;52,000\nTotal;104,000\n")
    arguments = (
        "anonymize",
        tmp_path / "t.csv",
        "--qi",
        "job,pay",
        "-k",
        2,
        "--out",
        tmp_path / "r",
    )
    assert command(*arguments) == 2
    assert "--decimal" in capsys.readouterr().err
    assert command(*arguments, "--decimal", ".") == 0
    assert capsys.readouterr().err.startswith("Warning: ")
    assert (tmp_path / "r/release/table.csv").read_text().split()[1:] == ["cook,52000"] * 2
