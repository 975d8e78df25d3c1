from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.errors import AnonoptWarning, InputError, VerificationError
from anonopt.release import gate

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
DATES = ["came", "left"]


@pytest.fixture(scope="module")
def stays():
    rng = np.random.default_rng(0)
    patient = rng.integers(0, 150, 400)
    came = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 400), "D")
    left = came + pd.to_timedelta(rng.integers(0, 20, 400), "D")
    table = pd.DataFrame({"patient": patient, "age": 20 + patient % 40, "stay": range(400)})
    table = table.assign(came=came.strftime("%d.%m.%Y"), left=left.strftime("%d.%m.%Y 14:30"))
    table.loc[::50, "left"] = "NA"
    return table


def shifted(stays, **options):
    usual = {
        "person": "patient",
        "keep": "stay",
        "shift_dates": DATES,
        "evaluations": 50,
        "jobs": 1,
    }
    return anonopt.anonymize(stays, "age", 3, **usual | options)


def days_moved(stays, table):
    table = table.set_index(table["stay"].astype(int))
    moves = {
        name: pd.to_datetime(table[name])
        - pd.to_datetime(stays[name].str[:10], format="%d.%m.%Y", errors="coerce")
        for name in DATES
    }
    return pd.DataFrame({name: own.dt.days for name, own in moves.items()}).loc[table.index]


def test_each_person_has_one_shift_that_no_seed_repeats(stays):
    first, second = (days_moved(stays, shifted(stays).table) for _ in range(2))
    assert first["left"].isna().equals(stays["left"].eq("NA")[first.index])
    assert (first["came"] - first["left"]).abs().max() == 0
    by_person = first["came"].groupby(stays["patient"])
    assert by_person.nunique().max() == 1 and by_person.first().nunique() > 80
    assert first["came"].abs().between(1, 365).all()
    assert first["came"].min() < -200 and first["came"].max() > 200
    assert (first["came"] - second["came"]).eq(0).mean() < 0.2


def test_the_folder_has_real_dates_and_states_the_limits(stays, tmp_path):
    result = shifted(stays, out=tmp_path / "run", format="parquet", typed=True)
    read = anonopt.read_release(tmp_path / "run/release")
    assert days_moved(stays, read).sort_index().equals(days_moved(stays, result.table).sort_index())
    assert "k does not cover shifted" in (tmp_path / "run/release/datasheet.md").read_text()
    assert result.guarantee.verified and set(DATES) <= set(result.guarantee.not_covered)


def test_households_share_a_shift(stays):
    result = shifted(stays, person=None, household="patient")
    assert days_moved(stays, result.table)["came"].groupby(stays["patient"]).nunique().max() == 1


@pytest.mark.parametrize(
    ("days", "message"),
    [(0, "not shifted by"), (366, "not shifted by"), (7, "everyone's"), (None, "one person")],
)
def test_the_gate_rejects_other_shifts(stays, days, message):
    result = shifted(stays, shift_dates="came")
    table = result._release.table.copy()
    moves = pd.to_timedelta(1 + table.index % 9 if days is None else days, "D")
    dates = pd.to_datetime(stays["came"], format="%d.%m.%Y")[table.index] + moves
    table["came"] = dates.dt.strftime("%Y-%m-%d")
    release = replace(result._release, table=table, claims=result._release.claims[-1:])
    with pytest.raises(VerificationError, match=message):
        gate.check(release, table, result._data)


def test_what_gives_a_shift_away_is_refused_or_warned_of(stays):
    still_in = stays.replace({"left": {"NA": "01.01.1900"}})
    with pytest.raises(InputError, match="stands for no date"):
        shifted(still_in)
    assert shifted(still_in, missing="left=01.01.1900").table["left"].eq("").any()
    with pytest.raises(InputError, match="needs dates with days"):
        shifted(stays.assign(came="2020-03"))
    with pytest.warns(AnonoptWarning, match="same date in left"):
        shifted(stays.assign(left="31.12.2022"))
    with pytest.warns(AnonoptWarning, match="left are not shifted"):
        shifted(stays, shift_dates="came", keep="left")


@pytest.mark.parametrize("qi", [["age", "nights"], ["age"]])
def test_an_interval_that_gives_back_a_quasi_identifier_is_counted(qi):
    rng = np.random.default_rng(1)
    came = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, 400), "D")
    table = pd.DataFrame({"age": rng.integers(18, 90, 400), "nights": rng.integers(1, 60, 400)})
    table = table.assign(came=came, left=came + pd.to_timedelta(table["nights"], "D"))
    table.loc[::50, "left"] = pd.NaT
    result = anonopt.anonymize(table, qi, 5, shift_dates=DATES, evaluations=100, jobs=1)
    found = result.measures["determined"]
    if "nights" not in qi:
        assert found is None
        return
    between = pd.to_datetime(result.table["left"]) - pd.to_datetime(result.table["came"])
    sizes = result.table.groupby([*qi, between], dropna=False).size()
    assert found["columns"] == {"the time between came and left": ["nights"]}
    assert found["unique_rows"] == (sizes == 1).sum() > 0
    assert "does not hold once the time between came and left" in str(result.guarantee)
    assert any("leave one of them out" in own and "--qi" not in own for own in result.warnings)
