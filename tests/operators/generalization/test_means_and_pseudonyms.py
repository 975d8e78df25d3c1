import hashlib
import hmac
import os
import statistics
from dataclasses import replace
from fractions import Fraction

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt import InputError, VerificationError
from anonopt.operators.generalization import publishing
from tests.clinic import QI, anonymize, clinic, command, read, smallest_class

NUMBERS = st.one_of(
    st.integers(-50, 50).map(str),
    st.decimals(-5, 5, places=3).map(str),
    st.sampled_from(["", "?", "1e300", "1.7e308", "2e-9"]),
)


def with_truth(frame, column):
    return frame.assign(truth=frame[column])


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(st.lists(NUMBERS, min_size=5, max_size=25), st.sampled_from(["mean", "median"]))
def test_each_cell_is_its_published_classes_average(cells, statistic):
    frame = pd.DataFrame({"x": ["1", *cells]}).assign(side=lambda f: f.index % 2)
    options = {f"{statistic}s": "x", "keep": "truth", "evaluations": 30}
    table = anonymize(with_truth(frame, "x"), ["x", "side"], 2, **options).table
    for (shown, _), rows in table.groupby(["x", "side"]):
        known = [Fraction(text) for text in rows["truth"] if text not in ("", "?")]
        assert len(rows) >= 2
        if not known:
            assert shown == ""
            continue
        slack = Fraction(5, 1000) + max(map(abs, known)) / 10**13
        assert abs(Fraction(shown) - getattr(statistics, statistic)(known)) <= slack


def test_dates_have_a_median_day():
    born = ["25.01.1990", "27.01.1990", "13.03.1990", "14.06.2001", "16.06.2001", "30.06.2001"]
    result = anonymize(pd.DataFrame({"born": born}), ["born"], 3, medians="born")
    assert result.table["born"].tolist() == ["1990-01-27"] * 3 + ["2001-06-16"] * 3


def test_a_mean_is_marked_wherever_the_release_is_described(tmp_path):
    result = anonymize(clinic(), means="AGE")
    folder = result.save(tmp_path / "run")
    assert "the mean of the row's class" in (folder / "release/datasheet.md").read_text()
    assert "the mean of the row's class" in repr(result)
    assert result.plan["columns"]["age"]["publish"] == "mean"
    table = read(folder / "release/table.csv")
    assert result.measures["classes"] == table.groupby(QI).ngroups
    assert smallest_class(table) >= 4


@pytest.mark.parametrize("option", ["means", "medians"])
def test_the_verifier_notices_a_wrong_average(monkeypatch, option):
    honest = publishing.class_averages

    def shifted(problem, recoded):
        own = honest(problem, recoded)["age"]
        return {"age": replace(own, texts=[f"{float(text) + 0.02:.2f}" for text in own.texts])}

    monkeypatch.setattr(publishing, "class_averages", shifted)
    with pytest.raises(VerificationError, match=f"'age' are not their class's {option[:-1]}"):
        anonymize(clinic(), **{option: "age"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"means": "town"}, "neither numbers, dates nor times"),
        ({"means": "illness"}, "not a quasi-identifier"),
        ({"means": "age", "medians": "age"}, "both means and medians"),
        ({"pseudonyms": "patient"}, "go together"),
        ({"key_file": "key"}, "go together"),
        ({"pseudonyms": "age", "key_file": "key"}, "both qi and pseudonyms"),
        ({"pseudonyms": "patient", "keep": "patient", "key_file": "key"}, "both keep and pseud"),
    ],
)
def test_options_that_make_no_sense_are_refused(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        anonymize(clinic(), **options)
    assert not list(tmp_path.iterdir())


def test_pseudonyms_are_the_keys_hmac_and_gaps_stay_gaps(tmp_path):
    (key := tmp_path / "key").write_text("correct horse battery staple, and more\r\n")
    frame = with_truth(clinic(), "patient")
    frame.loc[:9, ["patient", "truth"]] = ""
    result = anonymize(frame, pseudonyms="patient", key_file=key, keep_rest=True)
    secret = b"correct horse battery staple, and more"
    assert result.table["patient"].tolist() == [
        name and "p" + hmac.new(secret, name.encode(), hashlib.sha256).hexdigest()[:24]
        for name in result.table["truth"]
    ]
    assert any("chmod 600" in warning for warning in result.warnings) == (os.name == "posix")


def test_a_new_key_is_private_and_nowhere_in_the_run(tmp_path):
    key = tmp_path / "secrets" / "key"
    result = anonymize(clinic(), pseudonyms="patient", person="patient", key_file=key)
    folder, secret = result.save(tmp_path / "run"), key.read_bytes().strip()
    assert len(secret) == 64
    assert key.stat().st_mode & 0o777 == 0o600
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        assert secret not in file.read_bytes()
        assert b"P00" not in file.read_bytes()
    assert "linked rows taken together may be unique" in result.guarantee.statement
    assert "patient" in result.guarantee.not_covered
    assert any("links all rows of one person" in limit for limit in result.guarantee.limits)
    other = anonymize(clinic(), pseudonyms="patient", key_file=tmp_path / "other")
    assert not set(other.table["patient"]) & set(result.table["patient"])


def test_the_verifier_notices_an_identifier_left_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(publishing, "pseudonymize", lambda cells, key: cells)
    with pytest.raises(VerificationError, match="pseudonym"):
        anonymize(clinic(), pseudonyms="patient", key_file=tmp_path / "key")


def test_a_key_inside_a_run_folder_is_refused(tmp_path, capsys):
    clinic().to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "link").symlink_to(tmp_path / "run")
    earlier = anonymize(clinic()).save(tmp_path / "earlier")
    for key in (tmp_path / "run/key", tmp_path / "link/key", earlier / "release/key"):
        flags = ["--qi", "age", "--pseudonyms", "patient", "--key-file", key]
        assert command("anonymize", tmp_path / "t.csv", *flags, "--out", tmp_path / "run") == 2
        assert "inside the run folder" in capsys.readouterr().err
        assert not key.exists()


@pytest.mark.parametrize("content", ["", "secret", "x" * 5000])
def test_a_file_that_is_no_key_is_refused_and_left_alone(tmp_path, content):
    (key := tmp_path / "key").write_text(content)
    with pytest.raises(InputError, match="does not hold a key"):
        anonymize(clinic(), pseudonyms="patient", key_file=key)
    assert key.read_text() == content


def test_pseudonyms_do_not_quietly_make_more_people(tmp_path):
    frame = pd.DataFrame({"q": ["a"] * 4, "id": ["ann", "Ann", "bob", "*"]})
    options = {"person": "id", "pseudonyms": "id", "key_file": tmp_path / "key"}
    result = anonymize(frame, ["q"], 2, **options)
    assert "*" in result.table["id"].tolist()
    assert any("get different pseudonyms" in warning for warning in result.warnings)
    assert not anonymize(frame.drop(1), ["q"], 2, **options).warnings
