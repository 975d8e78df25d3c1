import json
import tomllib

import pandas as pd
import pytest

from anonopt.cli import main
from anonopt.commands.inspect import inspect
from anonopt.commands.registry import read_job
from anonopt.datasets import load_adult
from anonopt.errors import AnonoptWarning, InputError
from tests.commands.inspection.clinic import HEADER, patients, save_workbook


def command(*arguments):
    with pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    return ended.value.code


def roles(found):
    return {column.name: column.role for column in found.columns}


def clinic(rows=None):
    return pd.DataFrame(rows or patients(), columns=HEADER).astype(str)


@pytest.fixture(scope="module")
def adult():
    return load_adult()[:8000]


def test_the_figures_agree_with_pandas(adult):
    found = inspect(adult)
    for column in found.columns:
        cells = adult[column.name]
        assert column.missing == (cells == "?").sum()
        assert column.distinct == cells[cells != "?"].nunique()
        assert column.unique_rows == (~cells.duplicated(keep=False)).sum()
    assert len(found.combinations) == 6
    for step in found.combinations:
        assert step.unique_rows == (~adult.duplicated(list(step.columns), keep=False)).sum()
    sizes = adult.groupby(found.named("qi")).size()
    assert found.risk["unique_rows"] == (sizes == 1).sum()
    assert found.risk["average_risk"] == pytest.approx(len(sizes) / len(adult))


def test_adults_roles(adult):
    guessed = roles(inspect(adult))
    assert (guessed["fnlwgt"], guessed["salary-class"]) == ("left out", "sensitive")
    assert guessed["education-num"] == "left out"
    assert {guessed[name] for name in ("age", "sex", "race", "education")} == {"qi"}


def test_identifiers_are_known_by_their_values_alone():
    frame = clinic().set_axis(list("abcdefghi"), axis=1)
    frame["j"] = [name.split()[0] for name in frame["b"][:150]] * 4
    frame["k"] = ["fine"] * 599 + ["write to ann@example.org"]
    reasons = {c.name: c.reason for c in inspect(frame).columns if c.role == "identifier"}
    assert {name: reason.removeprefix("seems to hold ") for name, reason in reasons.items()} == {
        "a": "values that are nearly all different",
        "b": "names",
        "f": "phone numbers",
        "g": "e-mail addresses",
        "i": "free text",
        "j": "names",
        "k": "e-mail addresses",
    }


@pytest.mark.parametrize("name", ["PatientID", "e_mail", "Prénom", "LASTNAME", "SSN", "Tel."])
def test_identifiers_are_known_by_their_names_alone(name):
    frame = pd.DataFrame({name: ["a", "b"] * 20, "hotel": ["x", "x", "y", "y"] * 10})
    assert inspect(frame).named("qi") == ["hotel"]


def test_exact_amounts_are_never_published_as_they_are():
    frame = clinic().assign(salary=range(30_000, 30_600))
    assert roles(inspect(frame))["salary"] == "qi"


def test_repeated_visits_count_as_one_person():
    visits = clinic(patients(100) * 3)
    assert inspect(visits).named("person") == ["Patient No"]
    assert inspect(visits).risk["k"] == 1
    assert inspect(visits.drop(columns="Patient No")).named("person") == ["Name"]
    assert inspect(clinic()).named("person") == []


@pytest.mark.parametrize(
    ("name", "spelling", "ages_drift"),
    [("patient", "P{:05}", True), ("Subject", "{}", True), ("kunde", "K{:04}", False)],
)
def test_an_id_that_repeats_often_is_the_person_and_no_quasi_identifier(name, spelling, ages_drift):
    rows = [
        (spelling.format(who), 20 + who % 60 + visit * ages_drift, "FM"[who % 7 % 2])
        for who in range(100)
        for visit in range(6)
    ]
    frame = pd.DataFrame(rows, columns=[name, "age", "sex"])
    found = inspect(frame)
    assert (found.named("person"), found.named("qi")) == ([name], ["age", "sex"])
    alone = (frame.groupby(["age", "sex"])[name].transform("nunique") == 1).sum()
    assert found.risk["unique_rows"] == found.combinations[-1].unique_rows == alone > 0


def test_the_chance_of_finding_a_row_allows_for_people_who_own_most_of_a_class():
    rows = [
        (f"P{group}{who:03}", 30 + group % 5 * 10, "FM"[group // 5])
        for group in range(10)
        for who in range(10)
        for _ in range(2 if who else 60)
    ]
    frame = pd.DataFrame(rows, columns=["patient_id", "age", "sex"])
    share = frame.groupby(["age", "sex"])["patient_id"].value_counts(normalize=True).max()
    assert f"{share:.1%} on average, and {share:.1%} at worst" in str(inspect(frame))


def test_a_column_that_cannot_be_read_for_sure_is_left_out_with_the_fix(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("born;pay;sex;age\n" + "03.04.1990;1,234;F;30\n05.04.1990;2,345;M;31\n" * 5)
    with pytest.warns(AnonoptWarning) as caught:
        found = inspect(path)
    assert found.named("left out")[:2] == ["born", "pay"]
    assert "--date-format" in str(caught[0].message)
    assert "decimals or thousands" in str(caught[1].message)
    with pytest.warns(AnonoptWarning):
        inspect(path, date_format="%d.%m.%Y").write(tmp_path / "job.toml")
    job = read_job(tmp_path / "job.toml")
    assert (job.options.date_format, job.options.builders) == ("%d.%m.%Y", {"born": "dates"})


def test_a_columns_name_stays_text_in_the_job_and_the_terminal(tmp_path):
    names = ['age "\\', "sex\x1b[31m", "name\x7f'''", "a,b # c"]
    found = inspect(pd.DataFrame([[n % (c + 2) for c in range(4)] for n in range(60)], None, names))
    found.write(tmp_path / "job.toml")
    job = tomllib.loads((tmp_path / "job.toml").read_text(encoding="utf-8"))
    assert job["qi"] == [names[0], names[1], names[3]]
    assert "\x1b" not in repr(found)


def test_writing_is_refused_where_it_would_lose_or_mean_nothing(tmp_path):
    (tmp_path / "job.toml").write_text("# my edits")
    with pytest.raises(InputError, match="exists"):
        inspect(clinic()).write(tmp_path / "job.toml", hierarchies=tmp_path / "trees")
    with pytest.raises(InputError, match="No column could serve"):
        inspect(clinic()[["Name"]]).write(tmp_path / "other.toml")
    with pytest.raises(InputError, match="not guessed to be a quasi-identifier"):
        inspect(clinic(), builders={"name": "prefix"})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["# my edits"]


def release_of(job, out, evaluations=600):
    assert command("anonymize", job, "--evaluations", evaluations, "--out", out, "--quiet") == 0
    return pd.read_csv(out / "release" / "table.csv", dtype=str, keep_default_na=False)


@pytest.mark.parametrize("exported", [False, True])
def test_from_a_clinics_workbook_to_an_audited_release(tmp_path, capsys, exported):
    rows = patients()
    book, job = save_workbook(tmp_path / "clinic.xlsx", rows), tmp_path / "jobs" / "job.toml"
    trees = ["--export-hierarchies", tmp_path / "trees"] * exported
    assert command("inspect", book, "--write", job, *trees) == 0
    assert rows[0][1] not in capsys.readouterr().out + job.read_text()
    assert 'table = "../clinic.xlsx"' in job.read_text()
    assert not exported or "02139;" in (tmp_path / "trees" / "ZIP.csv").read_text()

    release, qi = release_of(job, tmp_path / "run"), ["Date of birth", "Sex", "ZIP"]
    assert list(release) == [*qi, "Diagnosis"]
    classes = release.groupby(qi)["Diagnosis"]
    assert classes.size().min() >= 5
    assert classes.nunique().min() >= 2
    assert classes.ngroups >= 20
    assert len(release) >= 570
    table = tmp_path / "run" / "release" / "table.csv"
    assert command("audit", table, "--qi", ",".join(qi), "-k", 5) == 0


def test_a_file_without_a_header_is_protected_in_every_published_column(tmp_path, adult, capsys):
    path, job = tmp_path / "adult.data", tmp_path / "job.toml"
    path.write_text("".join(", ".join(row) + "\n" for row in adult[:2000].to_numpy()) + "\n")
    assert command("inspect", path, "--write", job, "--json") == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["rows"] == 2000
    assert "no header" in printed.err
    release = release_of(job, tmp_path / "run", evaluations=5)
    assert "column_3" not in release
    assert release.value_counts().min() >= 5
    assert len(release.value_counts()) >= 20
