import json

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt import AnonoptWarning, InputError, RequirementError, VerificationError
from anonopt.commands.apply import Apply
from anonopt.release import gate
from anonopt.runs.job import Job
from tests.clinic import QI, TOWNS, anonymize, clinic, command, quietly, read, smallest_class


def apply(run, table, **options):
    return quietly(anonopt.apply, run, table, **options)


def plan_of(column, lines=None, **requirement):
    return {
        "operator": "generalization",
        "recoding": "cuts",
        "requirement": {"k": 1, "max_suppression": 0.5, **requirement},
        "published": ["x"],
        "columns": {"x": column},
        "hierarchies": {"x": [line.split(";") for line in lines.split()]} if lines else {},
    }


def labels(plan, values):
    job = Job.parse(Apply(plan), {})
    data = job.load(pd.DataFrame({"x": values, "row": range(len(values))}))
    release = job.method.solve(job.options, data, None)
    gate.check(release, anonopt.tables.sort_rows(release.table), data)
    return release.table["x"].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"recoding": "levels", "hierarchies": {"town": TOWNS}},
        {"hierarchies": {"town": TOWNS}, "sensitive": "illness", "t_closeness": 0.3},
        {"labels": "free", "person": "patient", "medians": "age"},
    ],
)
def test_on_its_own_table_a_plan_gives_its_own_release(tmp_path, options):
    first = anonymize(clinic(), **options)
    with pytest.warns(AnonoptWarning) as caught:
        again = anonopt.apply(first.save(tmp_path / "run"), clinic())
    assert "can be combined" in str(caught[0].message)
    assert again.table.equals(first.table)
    assert again.plan == first.plan


def test_new_rows_keep_the_labels_and_exactly_the_failing_classes_go():
    options = {"recoding": "levels", "search": "exact", "hierarchies": {"town": TOWNS}}
    first = anonymize(clinic(), sensitive="illness", l_diversity=3, **options)
    new = clinic(80, seed=1)
    for name, column in first.plan["columns"].items():
        label = {value: text for text, values in column["groups"].items() for value in values}
        new = new[new[name].isin(label)].assign(**{f"{name}_label": new[name].map(label)})
    shown = [f"{name}_label" for name in QI]
    passing = new.groupby(shown).filter(lambda c: len(c) >= 4 and c["illness"].nunique() == 3)
    assert 0 < len(passing) < 0.95 * len(new)
    with pytest.raises(RequirementError, match=f"{len(new) - len(passing)} of {len(new)} rows"):
        apply(first, new)
    table = apply(first, new, max_suppression=1).table
    assert sorted(table.to_numpy().tolist()) == sorted(passing[[*shown, "illness"]].values.tolist())


def test_the_smallest_classes_go_until_the_average_risk_is_met():
    plan = plan_of({"labels": "sets", "groups": {v: [v] for v in "abc"}}, max_average_risk=0.2)
    assert labels(plan, [*"a", *"bb", *"c" * 9]) == [*"bb", *"c" * 9]


def test_unseen_numbers_take_an_interval_only_if_they_lie_in_it():
    groups = {"[20, 29]": ["20", "29"], "35": ["35"], "{[40, 50]|?}": ["40", "50", "?"]}
    plan = plan_of({"labels": "intervals", "groups": groups})
    values = ["25.5", "19", "30", "35", "45", "51", "?", ""]
    assert labels(plan, values) == [
        "[20, 29]",
        "*",
        "*",
        "35",
        "{[40, 50]|?}",
        "*",
        "{[40, 50]|?}",
        "*",
    ]
    with pytest.raises(InputError, match="should hold numbers"):
        labels(plan, ["25", "old", "young"])


def test_dates_are_placed_by_their_day_and_not_by_their_spelling():
    groups = {"[1990-04-03, 1990-04-25]": ["03/04/1990", "25/04/1990"]}
    plan = plan_of({"labels": "intervals", "dates": True, "groups": groups})
    assert labels(plan, ["04/20/1990", "03/04/1990"]) == ["[1990-04-03, 1990-04-25]", "*"]


def test_unseen_categories_are_hidden_unless_the_column_was_unchanged():
    assert labels(plan_of({"labels": "sets", "groups": {"{a|b}": ["a", "b"]}}), ["b", "c"]) == [
        "{a|b}",
        "*",
    ]
    assert labels(plan_of({"labels": "sets", "groups": {"a": ["a"]}}), ["a", "c"]) == ["a", "c"]


@pytest.mark.parametrize(
    ("lines", "values", "expected"),
    [
        ("a;AB;* b;AB;* c;CD;*", ["b", "c", "z", ""], ["AB", "CD", "*", ""]),
        ("21;20-29;* 38;30-39;*", ["29", "30", "40", "x"], ["20-29", "30-39", "*", "*"]),
        ("02139;021**;* 10001;100**;*", ["02144", "02200"], ["021**", "*"]),
        ("1990-04-03;1990;* 1991-01-01;1991;*", ["1990-12-31", "1992-01-01"], ["1990", "*"]),
        ("1;odd;* 3;odd;* 4;even;*", ["2"], ["*"]),
    ],
)
@pytest.mark.parametrize("level", [None, 1])
def test_a_value_outside_the_hierarchy_gets_a_label_that_plainly_holds_it(
    lines, values, expected, level
):
    leaf, label, _ = lines.split()[0].split(";")
    column = {"labels": "hierarchy", "level": level, "groups": {label: [leaf]}}
    assert labels(plan_of(column, lines), values) == expected


def test_a_plan_that_was_edited_into_a_lie_is_rejected():
    plan = plan_of({"labels": "intervals", "groups": {"[20, 29]": ["20", "75"]}})
    with pytest.raises(VerificationError, match="do not cover their value"):
        labels(plan, ["20", "75"])


def test_pseudonyms_carry_over_with_their_key(tmp_path):
    key = tmp_path / "key"
    first = anonymize(clinic(), pseudonyms="patient", key_file=key, max_suppression=0)
    assert apply(first, clinic()).table.equals(first.table)
    key.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="is gone"):
        apply(first, clinic())
    assert apply(first, clinic(), key_file=tmp_path / "moved").table.equals(first.table)
    fresh = apply(first, clinic(), key_file=tmp_path / "new")
    assert not set(fresh.table["patient"]) & set(first.table["patient"])
    assert "not the plan's" in " ".join(apply(first, clinic(), key_file=tmp_path / "new").warnings)


def test_the_command_finds_the_plans_columns_in_a_messy_file(tmp_path):
    run = anonymize(clinic(), keep="illness").save(tmp_path / "run")
    text = clinic(900, seed=2).rename(columns=str.title).to_csv(index=False, sep=";")
    (tmp_path / "new.csv").write_text(f"Visits in May\n\n{text}")
    assert command("apply", run, tmp_path / "new.csv", "--out", tmp_path / "out") == 0
    table = read(tmp_path / "out/release/table.csv")
    assert list(table) == [*QI, "illness"]
    assert smallest_class(table) >= 4 and len(table) >= 855
    assert f"anonopt apply {run}" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"recoding": "local"}, "local recoding cannot carry over"),
        ({"operator": "network sum"}, "network plan cannot carry over"),
        ({"operator": "mine"}, "operator is 'mine'"),
        ({"published": [*QI, "weight"]}, "no column 'weight'"),
    ],
)
def test_where_a_plan_cannot_carry_over_it_says_why(change, reason):
    result = anonymize(clinic())
    result.plan |= change
    with pytest.raises(InputError, match=reason):
        apply(result, clinic())


def _with_an_index_for_each_zip():
    rng = np.random.default_rng(5)
    zips = np.r_[rng.integers(0, 600, 2400), rng.permutation(600)[:120]]
    index = rng.permutation(600)[zips] / 10
    table = pd.DataFrame({"zip": [f"0{2000 + own}" for own in zips], "index": index})
    options = {"recoding": "levels", "min_level": {"zip": 2}, "evaluations": 20}
    return anonopt.anonymize(table[:2400], qi=["zip"], keep=["index"], **options), table[2400:]


@pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
def test_a_rule_of_the_plan_is_counted_in_rows_too_few_to_show_it(tmp_path):
    first, batch = _with_an_index_for_each_zip()
    first.save(tmp_path / "first")
    applied = anonopt.apply(tmp_path / "first", batch)
    unique = (~applied.table.duplicated(keep=False)).sum()
    assert applied.measures["determined"]["unique_rows"] == unique > 100
    assert "At risk: With index counted, k is 1" in str(applied)
    assert applied.plan["determined"] == {"index": ["zip"]}


@pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
def test_a_rule_goes_with_a_column_that_is_edited_out_of_the_plan(tmp_path):
    first, batch = _with_an_index_for_each_zip()
    first.save(tmp_path / "first")
    path = tmp_path / "first" / "plan.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"published": ["zip"]}))
    assert anonopt.apply(path, batch).measures["determined"] is None
