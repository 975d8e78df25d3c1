"""The commands of docs/recipes.md run as they stand, and do what the page says of them."""

import json
import re

import pandas as pd
import pytest

import anonopt
from tests.paths import ROOT
from tests.product.test_manual import commands
from tests.toys import command

SURVEY = pd.read_csv(ROOT / "docs/tables/survey.csv")
STAYS = pd.read_csv(ROOT / "docs/tables/admissions.csv", parse_dates=["admitted", "discharged"])


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder, page = tmp_path_factory.mktemp("recipes"), (ROOT / "docs/recipes.md").read_text()
    (folder / "docs").symlink_to(ROOT / "docs")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for words in commands(page):
            assert command(*words) == 0
        exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    return folder / "runs"


def published(run):
    table = pd.read_csv(run / "release/table.csv", keep_default_na=False)
    return table, json.loads((run / "result.json").read_text())["alarms"]


def regional_totals(table, name=None):
    return (
        (table["weight"] * (table[name] if name else 1)).groupby(table["region"]).sum().to_numpy()
    )


def test_the_survey_keeps_its_households_totals_and_zeros(runs):
    table, alarms = published(runs / "survey")
    keys = ["region", "hh_size", "age", "sex", "citizenship", "activity"]
    assert len(table) == len(SURVEY) == 1645 and table["hh_id"].nunique() == 700
    assert table.groupby([*keys, "weight"]).size().min() >= 3
    assert table.groupby("hh_id")["age"].transform("size").equals(table["hh_size"])
    assert set(table["age"]) <= {"*", ">=80", *(f"[{n}, {n + 9}]" for n in range(0, 80, 10))}
    assert regional_totals(table) == pytest.approx(regional_totals(SURVEY), rel=0.01)
    assert regional_totals(table, "wage") == pytest.approx(
        regional_totals(SURVEY, "wage"), rel=0.02
    )
    for name in ("wage", "pension"):
        assert (table[name] == 0).sum() == (SURVEY[name] == 0).sum()
        assert table[name].value_counts().min() >= 3
    assert (table["activity"] == "*").mean() < (table["age"] == "*").mean() / 2
    assert len(alarms) == 2
    assert "region by activity" in (runs / "survey/report.html").read_text()


def test_the_open_survey_raises_no_alarm(runs):
    table, alarms = published(runs / "survey-open")
    classes = table.groupby(list(table.drop(columns="health")))["health"]
    assert classes.size().min() >= 5 and classes.nunique().min() >= 2 and not alarms
    assert regional_totals(table) == pytest.approx(regional_totals(SURVEY), rel=0.01)


def test_the_extract_keeps_every_stay_and_its_length(runs):
    table, alarms = published(runs / "stays")
    assert len(table) == len(STAYS) == 1160 and STAYS["patient_id"].nunique() == 800
    assert "patient_id" not in table and not alarms
    assert table.groupby(["age", "sex", "zip"])["diagnosis"].nunique().min() >= 3
    assert max(map(int, re.findall(r"\d+", " ".join(table["age"].astype(str))))) <= 90
    read = anonopt.read_release(runs / "stays")
    lengths = (sorted((own["discharged"] - own["admitted"]).dropna()) for own in (read, STAYS))
    assert next(lengths) == next(lengths)


def test_the_extract_by_season_keeps_its_dates_in_order(runs):
    table, alarms = published(runs / "stays-by-season")
    assert table.groupby(list(table.drop(columns="diagnosis"))).size().min() >= 5 and not alarms
    for values in ("mean", "draw"):
        read = anonopt.read_release(runs / "stays-by-season", values)
        assert not (read["discharged"] < read["admitted"]).any()
    assert table["admitted"].str.fullmatch(r"\d{4}-(Q\d|\d\d)").mean() > 0.6
