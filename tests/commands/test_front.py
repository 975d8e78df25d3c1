import shutil
import signal
from itertools import product

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt import InputError, RequirementError
from anonopt.commands import front_search
from anonopt.commands.front_points import greatest_accurate
from anonopt.commands.registry import make_job
from anonopt.engine.loop import Loop
from anonopt.engine.saved import SearchFile
from tests.clinic import QI, TOWNS, clinic, command, quietly, read, smallest_class, stored
from tests.paths import SAMPLES

AGES = [[age, f"{age // 10}x", "young" if age < 50 else "old", "*"] for age in range(20, 80)]
SEXES = [["f", "*"], ["m", "*"]]
TREES = {"age": AGES, "town": TOWNS, "sex": SEXES}


def front(table, k="2..20", **options):
    return quietly(anonopt.front, table, QI, k, **{"evaluations": 400, "jobs": 1} | options)


@pytest.fixture
def saved(tmp_path):
    clinic().to_csv(tmp_path / "t.csv", index=False)
    return front(tmp_path / "t.csv").save(tmp_path / "front")


def least_losses(frame, ks):
    """By brute force over the levels, with 5% suppression."""
    least = dict.fromkeys(ks, 1.0)
    for levels in product(range(4), range(3), range(2)):
        labels, lost = {}, 0
        for (name, lines), level in zip(TREES.items(), levels, strict=True):
            label = pd.Series({str(line[0]): str(line[level]) for line in lines})
            labels[name] = frame[name].map(label)
            lost += (labels[name].map(label.value_counts()) - 1) / (len(lines) - 1) / 3
        sizes = pd.DataFrame(labels).groupby(QI)["age"].transform("size").to_numpy()
        for k in ks:
            if (sizes < k).sum() <= 0.05 * len(frame):
                least[k] = min(least[k], np.where(sizes < k, 1, lost).mean())
    return least


def test_a_front_of_levels_is_the_brute_force_front():
    frame = clinic()
    points = front(frame, recoding="levels", hierarchies=TREES, evaluations=2500).points
    for k, loss in least_losses(frame, range(2, 21)).items():
        assert points[points["k"] >= k]["loss"].min() == pytest.approx(loss)
    assert points["k"].is_monotonic_increasing
    assert (points["cost"].diff().dropna() > 0).all()


@pytest.mark.parametrize("recoding", ["levels", "cuts", "local"])
def test_pick_releases_the_stored_point_without_searching(tmp_path, monkeypatch, recoding):
    clinic().to_csv(tmp_path / "t.csv", index=False, sep=";")
    options = {"sensitive": "illness", "l_diversity": 2, "hierarchies": {"town": TOWNS}}
    found = front(tmp_path / "t.csv", recoding=recoding, evaluations=120, **options)
    folder = found.save(tmp_path / "front")
    names = {"front.json", "job.toml", "points", "report.html", "result.json"}
    assert {path.name for path in folder.iterdir()} == names
    assert all(path.stat().st_mode & 0o077 == 0 for path in folder.rglob("*"))

    monkeypatch.setattr(Loop, "run", None)
    assert command("pick", folder, "-k", 7, "--out", tmp_path / "picked") == 0
    table, point = read(tmp_path / "picked/release/table.csv"), found.points.query("k >= 7").iloc[0]
    assert table.to_numpy().tolist() == quietly(found.pick, 7).table.to_numpy().tolist()
    assert smallest_class(table) >= point["k"] >= 7
    assert table.groupby(QI)["illness"].nunique().min() >= 2
    result = stored(tmp_path / "picked/result.json")
    assert result["guarantee"]["parameters"]["k"] == point["k"]
    assert result["measures"]["loss"] == pytest.approx(point["loss"])
    assert len(table) == 240 - point["suppressed"]


def test_pick_refuses_a_changed_table_and_accepts_one_saved_anew(saved, tmp_path, capsys):
    frame = clinic()
    frame.loc[5, "age"] = "33"
    frame.to_csv(tmp_path / "t.csv", index=False)
    assert command("pick", saved, "-k", 5, "--out", tmp_path / "out") == 2
    assert "has changed" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    clinic().rename(columns=str.upper).to_csv(tmp_path / "moved.tsv", index=False, sep="\t")
    moved = ["--table", tmp_path / "moved.tsv"]
    assert command("pick", saved, "-k", 5, *moved, "--out", tmp_path / "out") == 0


def test_pick_reads_a_moved_table_as_the_front_did(tmp_path):
    frame = clinic().replace("f", "féminin")
    frame.to_csv(tmp_path / "t.csv", index=False, encoding="cp850")
    folder = front(tmp_path / "t.csv", encoding="cp850", max_level="sex=0").save(tmp_path / "front")
    (tmp_path / "t.csv").rename(tmp_path / "moved.csv")
    frame.to_csv(tmp_path / "anew.csv", index=False)
    for name in ("moved", "anew"):
        flags = ["--table", tmp_path / f"{name}.csv", "--out", tmp_path / name]
        assert command("pick", folder, "-k", 5, *flags) == 0
        assert set(read(tmp_path / name / "release/table.csv")["sex"]) == set(frame["sex"])


def test_pick_goes_through_the_verifier(saved, tmp_path, capsys):
    files = sorted((saved / "points").iterdir(), key=lambda path: int(path.stem[1:]))
    shutil.copy(files[0], files[-1])
    assert command("pick", saved, "-k", 20, "--out", tmp_path / "out") == 1
    assert "verifier rejected" in capsys.readouterr().err
    files[-1].write_bytes(files[-1].read_bytes()[:100])
    assert command("pick", saved, "-k", 20, "--out", tmp_path / "out") == 2
    assert command("pick", saved, "-k", 21, "--out", tmp_path / "out") == 1
    assert "the greatest is 20" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_command_keeps_to_its_budget_and_repeats(tmp_path):
    clinic().to_csv(tmp_path / "t.csv", index=False)
    flags = ["--qi", ",".join(QI), "-k", "2..500", "--evaluations", 300, "--person", "patient"]
    assert command("front", tmp_path / "t.csv", *flags, "--jobs", 1, "--out", tmp_path / "a") == 0
    assert command("front", tmp_path / "a/job.toml", "--jobs", 2, "--out", tmp_path / "b") == 0
    assert stored(tmp_path / "a/front.json") == stored(tmp_path / "b/front.json")
    result = stored(tmp_path / "a/result.json")
    assert result["search"]["evaluations"] <= 300
    assert result["measures"]["front"]["points"][-1]["k"] == clinic()["patient"].nunique()


#: With ages in decades at most, only the low ks of the range can be met.
CAPPED = {"k": "2..240", "hierarchies": TREES, "max_level": "age=1", "max_suppression": 0}


@pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
@pytest.mark.parametrize("evaluations", [20, 200])
def test_a_range_that_is_mostly_out_of_reach_gives_the_ks_that_are_not(evaluations):
    frame = clinic()
    greatest = (frame["age"].astype(int) // 10).value_counts().min()
    found = front(frame, evaluations=evaluations, **CAPPED)
    assert found.points["k"].max() == greatest == smallest_class(found.pick(greatest).table)
    with pytest.raises(RequirementError, match="raise max_level of age"):
        front(frame, evaluations=evaluations, **CAPPED | {"k": (greatest + 1, 240)})


def test_ks_out_of_reach_count_against_the_budget(monkeypatch):
    budgets, start = [], Loop.__init__

    def noted(loop, operator, backend, budget, *rest):
        budgets.append(budget)
        start(loop, operator, backend, budget, *rest)

    monkeypatch.setattr(Loop, "__init__", noted)
    found = front(clinic(), **CAPPED)
    assert sum(budget.spent for budget in budgets) == found.search["evaluations"] <= 400


def test_ctrl_c_at_a_k_out_of_reach_ends_the_search(monkeypatch):
    ks, evaluate = [], front_search.AtOneK.evaluate

    def pressed(operator, genomes):
        ks.append(genomes[0, -1])
        if ks[-1] == 240:
            signal.raise_signal(signal.SIGINT)
        return evaluate(operator, genomes)

    monkeypatch.setattr(front_search.AtOneK, "evaluate", pressed)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert front(clinic(), **CAPPED).search["interrupted"]
    finally:
        signal.signal(signal.SIGINT, before)
    assert ks[-1] == 240


@pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
def test_a_front_resumes_past_ks_out_of_reach(tmp_path, monkeypatch, saving_always):
    frame, save = clinic(), SearchFile.save

    def failing(file, arrays):
        save(file, arrays)
        if file.path.name == "search-8.npz":
            raise MemoryError

    unbroken = front(frame, **CAPPED)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(SearchFile, "save", failing)
        front(frame, out=tmp_path / "run", **CAPPED)
    assert anonopt.resume(tmp_path / "run", frame).points.equals(unbroken.points)


def test_min_accuracy_releases_the_greatest_k_that_keeps_it(tmp_path):
    options = {"k": (2, 240), "target": "frail", "classifier": "logistic"}
    found = front(clinic(), min_accuracy="80%", **options)
    k, points = found.result.guarantee.parameters["k"], found.points.set_index("k")
    assert 2 < k < 240
    assert points.loc[k, "validation_accuracy"] >= 0.8
    assert (points.loc[k + 1 :, "validation_accuracy"].dropna() < 0.8).all()
    assert points.loc[240, "validation_accuracy"] < 0.65
    assert found.result.measures["prediction"]["test_rows"] == 48
    folder = found.save(tmp_path / "run")
    assert smallest_class(read(folder / "release/table.csv")) >= k
    assert (folder / "front.json").exists()
    with pytest.raises(RequirementError, match="No point of the front keeps"):
        front(clinic(), min_accuracy=1, **options)
    with pytest.raises(InputError, match="no target"):
        front(clinic(), min_accuracy=0.5)


def test_the_greatest_accurate_k_is_found_though_accuracy_is_uneven():
    rng, ks = np.random.default_rng(0), list(range(2, 60))
    for floor in np.linspace(0.65, 0.95, 40):
        accuracy = {k: 0.9 - k / 300 + rng.uniform(-0.01, 0.01) for k in ks}
        with_error = {k: (found, 0.007) for k, found in accuracy.items()}
        expected = max((k for k in ks if accuracy[k] >= floor), default=None)
        assert greatest_accurate(ks, with_error.get, floor) == expected


def test_a_front_with_projected_columns(tmp_path):
    frame = clinic(400).join(pd.DataFrame(np.random.default_rng(1).normal(size=(400, 3))).round(3))
    frame.rename(columns={0: "a", 1: "b", 2: "c"}).to_csv(tmp_path / "t.csv", index=False)
    options = {"project": "a,b,c", "max_leak": 0.6, "recoding": "levels", "evaluations": 40}
    folder = front(tmp_path / "t.csv", "2..5", **options).save(tmp_path / "front")
    assert command("pick", folder, "-k", 4, "--out", tmp_path / "picked") == 0
    table = read(tmp_path / "picked/release/table.csv")
    assert smallest_class(table) >= 4
    assert "z1" in table and "a" not in table
    assert stored(tmp_path / "picked/result.json")["guarantee"]["kind"] == "composite"
    assert "Part 2 (empirical, verified)" in (tmp_path / "picked/report.html").read_text()
    flags = ["--out", tmp_path / "applied"]
    assert command("apply", tmp_path / "picked", tmp_path / "t.csv", *flags) == 0
    assert read(tmp_path / "applied/release/table.csv")[QI].equals(table[QI])


def test_a_version_1_front_with_projected_columns_opens(tmp_path):
    run = SAMPLES / "front-project-1" / "run"
    assert command("pick", run, "-k", 5, "--out", tmp_path) == 0
    table, point = read(tmp_path / "release/table.csv"), stored(run / "front.json")["points"][-1]
    assert smallest_class(table) >= 5
    assert len(table.groupby(QI)) == point["classes"]
    assert not {"a", "b", "c"} & set(table)


@pytest.mark.parametrize("k", ["2..9", " 2 - 9", "2–9", "2,9", (2, 9), [2, 9], range(2, 10)])
def test_ways_to_write_a_range(k):
    assert make_job("front", {"qi": "a", "k": k}).options.k == (2, 9)


@pytest.mark.parametrize("k", [5, "9..2", "0..5", "2..", "2.5", [2, 5, 9], range(0)])
def test_what_is_no_range(k):
    with pytest.raises(InputError, match="rising range"):
        make_job("front", {"qi": "a", "k": k})
