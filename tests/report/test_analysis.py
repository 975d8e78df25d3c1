import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt.errors import InputError
from anonopt.report.analysis import _summary
from anonopt.report.crosstabs import _borders
from tests.toys import command

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
HOSTILE = "<script>alert(1)</script>"
QI = ["region", "age", "sex"]


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"region": rng.choice([HOSTILE, *"BCD"], 700, p=[0.5, 0.3, 0.19, 0.01])})
    table["age"] = rng.gamma(4, 9, 700).astype(int)
    table["sex"] = rng.choice(["f", "m"], 700)
    table["pay"] = (rng.gamma(2, 9000, 700)).round()
    table.loc[::9, "pay"] = np.nan
    return table.assign(wgt=np.where(table["region"] == "B", 900, 150))


def run(table, folder, **options):
    usual = {"keep": "pay", "evaluations": 60, "jobs": 1, "out": folder}
    return anonopt.anonymize(table, QI, 5, **usual | options)


def shown(folder):
    """The section's tables as a reader sees them: before and after, by their rows and columns."""
    section = (folder / "report.html").read_text().split('id="analysis"')[1].split("</section>")[0]
    assert "<script" not in section
    for table in re.findall(r"<table.*?</table>", section, re.DOTALL):
        head, *rows = re.findall(r"<tr>(.*?)</tr>", table, re.DOTALL)
        heads, *names = (
            [*map(unescape, re.findall(r"<th.*?>(.*?)</th>", own))] for own in (head, *rows)
        )
        yield [
            pd.DataFrame(
                [
                    [float(n.replace(",", "")) for n in re.findall(f"<{tag}>(.*?)<", row)]
                    for row in rows
                ],
                [name for (name,) in names],
                heads[1:],
            )
            for tag in ("small", "b")
        ]


def expanded(table, name):
    """Each number as often as its weight says."""
    return table[name].repeat(table["wgt"].round().astype(int)).dropna().astype(float)


def test_weighted_figures_are_those_of_plain_pandas(survey, tmp_path):
    run(survey, tmp_path, sample_weight="wgt", crosstab=["Region,sex", ["age"]], recoding="local")
    statistics, by_region, by_age = shown(tmp_path)
    middles, drawn = (anonopt.read_release(tmp_path, values) for values in ("mean", "draw"))
    assert list(statistics[0].index) == ["age", "pay"]
    for name, close in ("age", 0.06), ("pay", 15):
        before, after = (own.loc[name] for own in statistics)
        old = expanded(survey, name)
        quantiles = old.quantile([0.1, 0.25, 0.5, 0.75, 0.9], "lower")
        assert list(before) == pytest.approx([old.mean(), old.std(), *quantiles], abs=close)
        assert after["Mean"] == pytest.approx(expanded(middles, name).mean(), abs=close)
        assert after["Median"] == pytest.approx(expanded(drawn, name).median(), rel=0.05)
    plain = pd.crosstab(survey["region"], survey["sex"], survey["wgt"], aggfunc="sum", margins=True)
    assert by_region[0].to_numpy().tolist() == plain.fillna(0).to_numpy().tolist()
    assert by_region[1].loc["Total", "Total"] == pytest.approx(drawn["wgt"].sum(), abs=1)
    border = int(by_age[0].index[0].removeprefix("under "))
    assert by_age[0].iloc[0, 0] == survey["wgt"][survey["age"] < border].sum()


@pytest.mark.parametrize("stream", [False, True])
def test_labels_are_counted_as_published_and_the_input_stays_private(survey, tmp_path, stream):
    survey.to_csv(path := tmp_path / "survey.csv", index=False)
    result = run(path, tmp_path / "run", crosstab="region,sex", stream=stream)
    statistics, (before, after) = shown(tmp_path / "run")
    plain = pd.crosstab(result.table["region"], result.table["sex"])
    assert after.loc[plain.index, plain.columns].to_numpy().tolist() == plain.to_numpy().tolist()
    assert before.loc["Total"].tolist() == [*survey["sex"].value_counts().sort_index(), 700]
    mean = round(survey["pay"].mean())
    assert statistics[0].loc["pay", "Mean"] == mean
    for file in (tmp_path / "run/release").iterdir():
        assert not re.search(rf"\b({mean}|{mean:,})\b", file.read_text())
    assert (tmp_path / "run/report.html").stat().st_mode & 0o077 == 0


def test_the_flag_is_stored_and_apply_takes_it(survey, tmp_path):
    survey.to_csv(path := tmp_path / "survey.csv", index=False)
    job = ["anonymize", path, "--qi", "region,age", "--keep", "sex", "--evaluations", "30"]
    assert (
        command(*job, "--crosstab", "region,sex", "--crosstab", "sex", "--out", tmp_path / "a") == 0
    )
    assert command("anonymize", tmp_path / "a/job.toml", "--out", tmp_path / "b") == 0
    assert command("apply", tmp_path / "a", path, "--crosstab", "sex", "--out", tmp_path / "c") == 0
    assert [len([*shown(tmp_path / name)]) for name in "abc"] == [3, 3, 2]
    assert "--crosstab sex" in (tmp_path / "c/report.html").read_text()


def test_the_days_between_dates_are_compared(survey, tmp_path):
    came = pd.Timestamp("2020-01-01") + pd.to_timedelta(survey.index * 7 % 900, "D")
    table = survey.assign(left=came + pd.to_timedelta(survey.index % 9, "D"), came=came)
    run(table, tmp_path, shift_dates="left,came", max_suppression=0, crosstab="came")
    before, after = (own.loc["Days from came to left"] for own in next(shown(tmp_path)))
    assert before.equals(after) and before["Median"] == 4


def test_a_date_that_few_rows_have_takes_its_place_within_those_rows(survey, tmp_path):
    came = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(survey.index * 7 % 900, "D"))
    died = (came + pd.Timedelta(days=5)).where(came < "2020-06-01")
    run(survey.assign(came=came, died=died), tmp_path, shift_dates="died,came", max_suppression=0)
    assert next(shown(tmp_path))[0].loc["Days from came to died", "Median"] == 5


def test_the_days_between_generalized_dates_are_those_that_a_reader_gets(tmp_path):
    came = pd.Timestamp("2020-01-01") + pd.to_timedelta([*range(300), 5000], "D")
    table = pd.DataFrame({"came": came, "left": came + pd.Timedelta(days=3)})
    result = anonopt.anonymize(table, "came,left", max_level="came=1", evaluations=60, out=tmp_path)
    before, after = (own.loc["Days from came to left", "Mean"] for own in next(shown(tmp_path)))
    read = anonopt.read_release(tmp_path, "mean")
    assert len(result.table) < len(table) and before == 3
    assert after == pytest.approx((read["left"] - read["came"]).dt.days.mean(), abs=0.01)


def test_numbers_too_large_for_an_integer_are_drawn(tmp_path):
    table = pd.DataFrame({"mass": [f"{n}e30" for n in range(1, 41)]})
    anonopt.anonymize(table, "mass", recoding="levels", evaluations=20, out=tmp_path)
    assert next(shown(tmp_path))[0].loc["mass", "Mean"] == pytest.approx(20.5e30)


@pytest.mark.parametrize(
    ("crosstab", "message"),
    [
        ("regoin,sex", "Did you mean 'region'"),
        ("wgt", "does not hold"),
        (QI[0] + ",age,sex", "or two"),
    ],
)
def test_a_crosstab_that_cannot_be_made_is_refused_at_once(survey, crosstab, message):
    with pytest.raises(InputError, match=message):
        run(survey, None, crosstab=crosstab, evaluations=10**9)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=12))
def test_any_numbers_have_figures_and_bands(numbers):
    numbers = np.array(numbers)
    figures = _summary(numbers, np.ones(len(numbers)))
    assert not np.isnan(figures).any() and set(figures[2:]) <= set(numbers)
    borders = _borders(numbers)
    assert 1 <= len(borders) <= 5 and (borders[:-1] < borders[1:]).all()
