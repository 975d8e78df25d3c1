"""Streaming gives the files of the in-memory path, byte for byte."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from anonopt.commands.registry import make_job
from anonopt.report.distributions import distributions
from anonopt.streaming import sorting, writing
from anonopt.tables import read_table, read_written
from anonopt.utility import accuracy
from tests.streaming.registry import QI, anonymized, assert_same_run, registry, saved

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
ILLNESS = {"sensitive": "illness", "max_suppression": 0.2}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"keep_rest": True},
        {"qi": ["age"], "k": 20},
        {"recoding": "levels", "search": "exact", "keep": "note", "evaluations": None},
        {"recoding": "levels", "builders": "age=quantiles:4", "objective": "discernibility"},
        {"objective": "cosine", "labels": "hierarchy", "max_average_risk": 0.1},
        {"person": "patient", "keep": "fee", "k": 8},
        {"l_diversity": ["distinct:3", "entropy:2", "recursive:3,2"], "alpha": 0.7, **ILLNESS},
        {"t_closeness": 0.2, "beta_likeness": 1, "delta_disclosure": 1.5, **ILLNESS},
        {"t_closeness": "hierarchical:0.2", "builders": "illness=groups", **ILLNESS},
        {"t_closeness": "ordered:0.15", "sensitive": "days"},
        {"target": "ill", "classifier": "naive-bayes", "keep": "note,fee", "person": "patient"},
        {"target": "ill", "classifier": "naive-bayes", "objective": "classification"},
        {"format": "parquet", "keep_rest": True},
    ],
    ids=lambda options: "-".join(options) or "plain",
)
def test_options(tmp_path, options):
    assert_same_run(saved(registry(), tmp_path), tmp_path, **options)


def test_keys_that_fit_in_memory_are_sorted_alike_without_duckdb(tmp_path, monkeypatch):
    monkeypatch.setattr(sorting, "MEMORY_SORT_BYTES", 1 << 30)
    monkeypatch.delattr(sorting, "engine")
    assert_same_run(saved(registry(), tmp_path), tmp_path, keep_rest=True)


def test_the_report_shows_the_same_distributions(tmp_path):
    path = saved(registry(), tmp_path)
    in_memory, streamed = (anonymized(path, keep="note", stream=s)._release for s in (False, True))
    sampled = distributions(replace(streamed, table=streamed.file.after), streamed.file.before)
    assert sampled == distributions(in_memory, read_table(path))
    assert len(sampled[0]) == 4


def test_a_stretch_whose_rows_are_all_suppressed(tmp_path):
    frame = registry(600)
    frame.loc[200:399, "sex"] = [f"x{number}" for number in range(200)]
    options = {"max_level": "sex=0", "max_suppression": 0.5, "keep_rest": True}
    assert (
        assert_same_run(saved(frame, tmp_path), tmp_path, **options).measures["suppressed"] >= 200
    )


def test_pseudonyms(tmp_path):
    options = {"pseudonyms": "patient", "key_file": tmp_path / "key", "keep": "note"}
    result = assert_same_run(saved(registry(), tmp_path), tmp_path, **options)
    assert result.measures["linked_rows"]["patient"] > 0


@pytest.mark.parametrize("temporary", ["plain", "value=1"])
def test_an_identifier_that_is_carried_gets_its_warning(tmp_path, monkeypatch, temporary):
    (tmp_path / temporary).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / temporary))
    frame = registry().assign(number=np.arange(400) % 390)
    result = assert_same_run(saved(frame, tmp_path), tmp_path, keep="number,patient")
    assert [w.split(" values")[0] for w in result.warnings if "unchanged" in w] == [
        "number is published unchanged and has 390 different"
    ]


def test_only_published_cells_decide_whether_a_column_sorts_as_numbers(tmp_path):
    frame = registry()
    frame.loc[399, ["sex", "fee"]] = "x", "waived"
    result = assert_same_run(saved(frame, tmp_path), tmp_path, keep="fee", max_level="sex=0")
    assert list(result.table["fee"].unique()) == ["-3", "9", "10", "10.0", "100", "NA"]


def test_parquet_rows_survive_the_borders_of_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "GROUP_ROWS", 150)
    path = saved(registry(), tmp_path)
    out = anonymized(path, stream=True, keep_rest=True, format="parquet").save(tmp_path / "run")
    expected = anonymized(path, keep_rest=True).table
    pd.testing.assert_frame_equal(read_written(out / "release" / "table.parquet"), expected)


class TestSampledTarget:
    OPTIONS = {"target": "ill", "classifier": "naive-bayes", "stream": True}  # noqa: RUF012

    @pytest.fixture(autouse=True)
    def small_sample(self, monkeypatch):
        monkeypatch.setattr(accuracy, "MOST_ROWS", 300)

    def test_the_release_is_the_same_where_the_objective_needs_no_labels(self, tmp_path):
        path, options = saved(registry(900), tmp_path), self.OPTIONS | {"objective": "loss"}
        streamed = anonymized(path, keep="fee", **options)
        in_memory = anonymized(path, keep="fee", **options | {"stream": False})
        pd.testing.assert_frame_equal(streamed.table, in_memory.table)
        assert streamed.measures["classification"] == in_memory.measures["classification"]
        report = streamed.measures["prediction"]
        assert 40 <= report["test_rows"] <= 60
        assert report["raw"]["accuracy"] > report["majority"] + 0.15

    @pytest.mark.parametrize("person", [None, "patient"])
    def test_the_search_never_sees_the_labels_that_it_is_judged_on(self, tmp_path, person):

        options = {"qi": QI, "objective": "classification,accuracy", "person": person}
        job = make_job("anonymize", self.OPTIONS | options)
        problem = job.operator(saved(registry(900), tmp_path)).problem
        (rows, rules), test = problem.coded(), problem.prediction.test
        assert problem.total == 900 > len(problem.frame)
        assert (problem.weight[test] == 1).all()
        assert not set(test) & set(problem.prediction.tuning)
        if person:
            test = problem.frame[person].isin(problem.frame[person].iloc[test]).to_numpy()
        assert (rows.tallied[rules.target, test] == -1).all()
        assert rows.weight[rows.tallied[rules.target] >= 0].sum() > 600
