import json

import pandas as pd
import pytest

import anonopt
from anonopt.cli import main
from anonopt.errors import AnonoptWarning
from tests.paths import SAMPLES

CLEAN = "age,ill,id\n20,flu,a\n20,gout,a\n30,flu,b\n30,gout,c\n30,gout,d\n"


@pytest.fixture
def command(tmp_path, capsys):
    def run(text, flags):
        path = tmp_path / "table.csv"
        path.write_text(text, encoding="utf-8")
        with pytest.raises(SystemExit) as ended:
            main(["audit", str(path), *flags.split()])
        return ended.value.code, *capsys.readouterr()

    return run


def audit(rows, **options):
    frame = pd.DataFrame([row.split(",") for row in rows.split()], columns=["age", "ill"])
    return anonopt.audit(frame, **{"qi": "age", "sensitive": "ill"} | options)


def test_people_who_are_unique_by_their_linked_rows_lead_the_verdict(command):
    visits = {"a": "xy", "b": "yx", "c": "xz", "d": "zy", "e": "xxz", "": "xyz"}
    text = "id,ward\n" + "".join(f"{who},{own}\n" for who in visits for own in visits[who])
    status, out, err = command(text, "--qi ward --person id -k 3")
    assert status == 0
    assert out.startswith("At risk: 3 of 5 people are unique by their rows together")
    assert "5 are in groups of fewer than k" in err
    found = json.loads(command(text, "--qi ward --person id -k 2 --json")[1])
    assert found["linked_people"] == {"people": 5, "unique": 3, "below_k": 3}
    assert command("id,ward\na,x\nb,x\n", "--qi ward --person id -k 2")[1].startswith("Passed")


def test_json_figures(command):
    status, out, _ = command(CLEAN + "*,*,*\n", "--qi AGE --sensitive ill --json")
    found = json.loads(out)
    expected = {
        "passed": None,
        "rows": 6,
        "suppressed": 1,
        "k": 2,
        "classes": 2,
        "unique_rows": 0,
        "highest_risk": 0.5,
        "average_risk": 0.4,
        "not_examined": ["id"],
        "warnings": [],
    }
    assert (status, {key: found[key] for key in expected}) == (0, expected)
    ill = {"l": 2, "entropy_l": 3 / 2 ** (2 / 3), "t": 0.1, "beta": 0.25, "alpha": 2 / 3}
    assert {key: found["sensitive"]["ill"][key] for key in ill} == pytest.approx(ill)


@pytest.mark.parametrize(
    ("met", "unmet"),
    [
        ("-k 2", "-k 3"),
        ("-k 1 --person id", "-k 2 --person id"),
        ("--max-average-risk 0.4", "--max-average-risk 0.39"),
        ("--max-suppression 0.17", "--max-suppression 0.16"),
        ("--l-diversity 2", "--l-diversity 3 --l-diversity 2"),
        ("--t-closeness 0.1", "--t-closeness 0"),
        ("--beta-likeness 0.25", "--beta-likeness 0.24"),
        ("--delta-disclosure 0.23", "--delta-disclosure 0.22"),
        ("--alpha 0.67", "--alpha 0.66"),
    ],
)
def test_the_exit_status_gates_on_each_requirement(command, met, unmet):
    for flags, status, verdict in [(met, 0, "Passed"), (unmet, 1, "FAILED")]:
        code, out, _ = command(CLEAN + "*,*,*\n", f"--qi age --sensitive ill {flags}")
        assert (code, out[:6]) == (status, verdict)


@pytest.mark.parametrize(
    ("text", "flags", "why"),
    [
        (CLEAN, "-k 2", "qi is required"),
        (CLEAN, "--qi ,", "needs quasi-identifiers"),
        (CLEAN, "--qi agee", "Did you mean 'age'"),
        (CLEAN, "--qi age -k 0", "k is 0"),
        (CLEAN, "--qi age --l-diversity 2", "--sensitive"),
        (CLEAN, "--qi age --sensitive age", "two roles"),
        (CLEAN, "--qi age --max-average-risk nan", "max_average_risk"),
        (CLEAN, "--qi age --sensitive ill --t-closeness ordered:1", "needs numbers"),
        (CLEAN, "--qi age --sensitive ill --t-closeness hierarchical:1", "needs a hierarchy"),
        ("age,ill\n", "--qi age -k 1", "0 rows"),
    ],
)
def test_what_cannot_be_checked_is_refused(command, text, flags, why):
    status, out, error = command(text, flags)
    assert (status, out) == (2, "")
    assert why in error


def test_a_frame_of_no_rows_is_refused():
    with pytest.raises(anonopt.InputError, match="0 rows"):
        audit("", k=1)


def test_a_row_that_the_reader_left_out_is_reported(command):
    _, out, error = command("job,n\ncook,1\ncook,2\nTotal,3\n", "--qi job -k 2 --json")
    (warning,) = json.loads(out)["warnings"]
    assert "totals" in warning
    assert error == f"Warning: {warning}\n"


def test_the_hierarchies_of_the_whole_job_may_be_given():
    trees = {"age": [["20", "*"]], "ill": [["flu", "lung", "*"], ["cold", "lung", "*"]]}
    result = audit("20,flu 20,* 30,cold", hierarchies=trees)
    assert result.sensitive["ill"]["t_hierarchical"] == 0.25


def test_no_requirement_is_not_a_pass(command):
    assert "nothing was checked" in command(CLEAN, "--qi age")[1]
    assert not audit("20,flu 20,gout")
    assert audit("20,flu 20,gout", k=2)


def test_table_flags_and_hierarchical_distance(command, tmp_path):
    (tmp_path / "trees").mkdir()
    (tmp_path / "trees" / "ill.csv").write_text("flu;lung;*\ncold;lung;*\n")
    flags = (
        f"--separator | --columns age,ill --qi age --sensitive ill --hierarchies {tmp_path}/trees"
    )
    assert command("20|flu\n30|cold\n", f"{flags} --t-closeness hierarchical:0.25")[0] == 0
    assert command("20|flu\n30|cold\n", f"{flags} --t-closeness 0.25")[0] == 1


def test_a_missing_value_is_a_class_of_its_own(command):
    assert command("job,n\ncook,1\ncook,2\n,3\n", "--qi job -k 2")[0] == 1
    assert anonopt.audit(pd.DataFrame({"age": [20, 20, None]}), qi="age").unique_rows == 1


def test_blanks_and_stars_add_no_diversity():
    assert audit("20,flu 20, 20,* 20,?").sensitive["ill"]["l"] == 1


@pytest.mark.parametrize("model", ["l_diversity", "t_closeness", "alpha"])
@pytest.mark.parametrize("rows", ["20, 20,?", "20,flu 30,", "*,* *,*"])
def test_a_class_with_no_known_value_fails(rows, model):
    with pytest.warns(AnonoptWarning):
        result = audit(rows, **{model: 1})
    assert result.passed is False
    assert result.sensitive["ill"]["l"] == 0
    json.dumps(result.to_json(), allow_nan=False)


def test_suppressed_rows_that_show_a_value_must_meet_its_models():
    table = "20,flu 20,gout 20,flu *,hiv *,hiv *,*"
    with pytest.warns(AnonoptWarning, match="in 2 rows.*smaller than 3"):
        result = audit(table, k=3, l_diversity=2)
    assert (result.k, result.suppressed, result.sensitive["ill"]["l"]) == (3, 3, 2)
    assert [check.passed for check in result.checks] == [True, False]
    assert result.sensitive["ill"]["suppressed_rows"]["l"] == 1
    # Their values are published, so they are part of what the other classes are compared with.
    assert result.sensitive["ill"]["t"] == pytest.approx(0.4)
    with pytest.warns(AnonoptWarning):
        assert audit(f"{table} *,flu", k=3, l_diversity=2).passed
    assert audit("20,flu 20,gout *,", l_diversity=2).warnings == ()


@pytest.mark.parametrize(("rows", "k"), [("*,flu *,gout *,", 3), ("*,flu *,gout *,*", 2)])
def test_a_fully_generalized_table_is_one_class(rows, k):
    with pytest.warns(AnonoptWarning, match="one class"):
        result = audit(rows, k=k, l_diversity=2, t_closeness=0)
        assert not audit(rows, k=k + 1).passed
    assert (result.passed, result.k, result.classes, result.suppressed) == (True, k, 1, 3)


def test_a_table_of_stars_alone_is_one_class():
    with pytest.warns(AnonoptWarning, match="one class"):
        assert anonopt.audit(pd.DataFrame({"age": ["*"] * 4}), qi="age").k == 4


def test_column_names_cannot_drive_the_terminal():
    shown = str(anonopt.audit(pd.DataFrame({"age": [1], "[red]\x1b[2J": [2]}), qi="age"))
    assert r"[red]\x1b[2J" in shown


def test_an_even_spread_has_a_whole_entropy_l():
    assert audit("20,a 20,b 20,c").sensitive["ill"]["entropy_l"] == 3


def test_json_keeps_the_keys_of_its_first_format(command):
    sample = json.loads((SAMPLES / "audit-1.json").read_text())
    found = json.loads(command(CLEAN, "--qi age --sensitive ill -k 2 --json")[1])
    assert sample.keys() <= found.keys()
    assert sample["sensitive"]["ill"].keys() <= found["sensitive"]["ill"].keys()
    assert sample["checks"][0].keys() <= found["checks"][0].keys()


@pytest.mark.parametrize(
    ("text", "skipped"),
    [
        ("age,sex\n30,F\n,\n30,F\n", "1 row with every cell empty"),
        ("age,sex\n30,F\nage,sex\n30,F\n", "1 row repeating the header"),
        ("age,sex\n(unknown),M\n30,F\n30,F\n", "1 row below the header"),
        ("x,y\n99,M\nage,sex\n30,F\n30,F\n", "2 rows above the table"),
    ],
)
def test_rows_that_the_reader_skips_are_owned_up_to(command, text, skipped):
    _, out, err = command(text, "--qi age,sex -k 2 --json")
    assert json.loads(out)["rows"] + int(skipped[0]) == len(text.splitlines()) - 1
    assert f"Not counted as data: {skipped}" in err


def test_and_so_is_a_last_row_that_looks_like_a_footnote(tmp_path):
    table = pd.DataFrame({"age": [30, 30, None, 99], "sex": ["F", "F", None, None]})
    table.to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.warns(AnonoptWarning, match="1 row set apart below the table"):
        anonopt.audit(tmp_path / "t.xlsx", qi="age,sex", k=2)


def test_an_id_declared_missing_is_not_one_more_person():
    frame = pd.DataFrame({"age": [20, 20, 30, 30], "id": [1, 999, 2, 999]})
    found = anonopt.audit(frame, qi="age", person="id", k=2, missing={"id": ["999"]})
    assert found.k == frame[frame["id"] != 999].groupby("age")["id"].nunique().min() == 1
    assert found.passed is False


def test_a_weight_declared_missing_stands_for_nobody():
    frame = pd.DataFrame({"age": [20, 20, 30, 30], "w": [2, 9999] * 2})
    with pytest.raises(anonopt.InputError, match="Every row needs a weight"):
        anonopt.audit(frame, qi="age", sample_weight="w", missing={"w": ["9999"]})


def test_moments_that_are_nanoseconds_past_midnight_are_not_one_class():
    frame = pd.DataFrame({"seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(range(5), "ns")})
    assert anonopt.audit(frame, qi="seen").classes == frame["seen"].nunique() == 5
