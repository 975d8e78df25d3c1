from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.errors import AnonoptWarning, InputError
from anonopt.tables import read_table


def data_set(folder, files):
    for name, columns in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(columns).to_parquet(folder / name)
    return folder


def test_a_folder_keeps_each_value_as_its_own_file_or_partition_has_it(tmp_path):
    files = {
        "zip=02139/a.parquet": {"pay": np.float32([1.5]), "job": [None]},
        "zip=2139/a.parquet": {"pay": [0.123456789012], "job": ["cook"]},
    }
    assert read_table(data_set(tmp_path, files)).to_dict("list") == {
        "pay": ["1.5", "0.123456789012"],
        "job": ["", "cook"],
        "zip": ["02139", "2139"],
    }


def test_a_partition_may_be_stored_in_its_files_too(tmp_path):
    files = {f"year={year}/a.parquet": {"year": [year], "n": [1]} for year in (2020, 2021)}
    assert read_table(data_set(tmp_path, files))["year"].tolist() == ["2020", "2021"]


@pytest.mark.parametrize(
    ("second", "message"),
    [({"id": ["007"]}, "id has incompatible types"), ({"ID": [7]}, "has the column 'ID', 'id'")],
)
def test_files_that_disagree_are_refused(tmp_path, second, message):
    with pytest.raises(InputError, match=message):
        read_table(data_set(tmp_path, {"a.parquet": {"id": [1]}, "b.parquet": second}))


def released(folder, stream):
    options = {"keep_rest": True, "evaluations": 5, "stream": stream, "jobs": 1}
    return anonopt.anonymize(folder, "q", 2, **options).table


both_ways = pytest.mark.parametrize("stream", [False, True])


@both_ways
@pytest.mark.parametrize(
    ("first", "second", "texts"),
    [
        (np.float32([0.1]), [0.1], ["0.1", "0.1"]),
        ([Decimal("12345678901234567.89")], [0.5], ["0.5", "12345678901234567.89"]),
        (pd.Categorical(["x"]), ["x"], ["x", "x"]),
    ],
)
def test_another_files_type_changes_no_value(tmp_path, stream, first, second, texts):
    files = {"a.parquet": {"q": ["a"], "v": first}, "b.parquet": {"q": ["a"], "v": second}}
    assert released(data_set(tmp_path, files), stream)["v"].tolist() == texts


@both_ways
def test_a_stored_column_outranks_its_folders_name(tmp_path, stream):
    files = {
        "year=2020/town=St%20Ives/a.parquet": {"q": ["a"], "year": [2018]},
        "year=2020/town=__HIVE_DEFAULT_PARTITION__/a.parquet": {"q": ["a"], "year": [2019]},
    }
    table = released(data_set(tmp_path, files), stream)
    assert table[["year", "town"]].to_numpy().tolist() == [["2018", "St Ives"], ["2019", ""]]


@both_ways
@pytest.mark.parametrize("target", ["2020", "2020/a.parquet", "."])
def test_a_link_does_not_make_one_person_two(tmp_path, stream, target):
    data_set(tmp_path, {"2020/a.parquet": {"q": [21, 47]}})
    (tmp_path / "latest").symlink_to(target)
    with pytest.raises(InputError, match="counted twice"):
        released(tmp_path, stream)


@pytest.mark.parametrize("named", [".", "y=1"])
def test_a_versioned_table_is_refused(tmp_path, named):
    data_set(tmp_path, {"y=1/old.parquet": {"q": [21]}, "y=1/new.parquet": {"q": [21]}})
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta Lake"):
        read_table(tmp_path / named)


def test_files_that_are_passed_over_are_named(tmp_path):
    data_set(tmp_path, {"a.parquet": {"q": [21]}, "_late/b.parquet": {"q": [47]}})
    (tmp_path / "_SUCCESS").touch()
    with pytest.warns(AnonoptWarning, match="so '_late/b.parquet' was not read"):
        assert read_table(tmp_path)["q"].tolist() == ["21"]
