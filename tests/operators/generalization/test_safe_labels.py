"""A label names only values that are public or that k people hold; other borders are round."""

import json
import re
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt import AnonoptWarning, VerificationError
from anonopt.datasets import load_adult
from anonopt.hierarchy import build_hierarchy, read_hierarchy, write_hierarchy
from anonopt.operators.generalization.holders import Holders
from anonopt.privacy.named_values import verify_named_values

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
QI = ["born", "income", "job", "sex"]
QUICK = {"evaluations": 60, "jobs": 1}


def people(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(18_000, size=rows), "D")
    columns = {
        "born": days.strftime("%Y-%m-%d"),
        "income": rng.lognormal(10, 1.2, rows).astype(int),
        "job": [f"job {chr(97 + n % 26)}{'x' * (n // 26)}" for n in rng.zipf(1.6, rows) % 60],
        "sex": rng.choice(["f", "m"], rows),
    }
    return pd.DataFrame(columns).astype(str)


def rare_values_named(labels, cells, k):
    """By a plain count and a plain parser. An end counts unless it is round."""
    rare, named = set(cells.value_counts().loc[lambda counts: counts < k].index), set()
    for label in set(labels):
        for part in label[1:-1].split("|") if label.startswith("{") else [label]:
            if not (ends := re.fullmatch(r"\[(.+), (.+)\]", part)):
                named.add(part)
            elif "-" in ends[1][1:]:
                after = date.fromisoformat(ends[2]) + timedelta(1)
                named |= {ends[1]} if not ends[1].endswith("-01") else set()
                named |= {ends[2]} if after.day != 1 else set()
            else:
                named |= {
                    end
                    for end, digit in zip(ends.groups(), (0, 4), strict=True)
                    if int(end) % 5 != digit
                }
    return named & rare


def assert_safe(release, table, k):
    for name in set(QI) & set(release):
        assert not rare_values_named(release[name], table[name], k), name


@pytest.mark.parametrize("recoding", ["levels", "cuts", "local"])
@pytest.mark.parametrize("max_suppression", [0, 0.05])
def test_no_recoding_names_a_rare_value(recoding, max_suppression):
    table = people()
    options = {"recoding": recoding, "max_suppression": max_suppression, **QUICK}
    assert_safe(anonopt.anonymize(table, qi=QI, k=5, **options).table, table, 5)


def test_tight_labels_are_given_only_when_asked_for_and_are_warned_of():
    table = people()
    with pytest.warns(AnonoptWarning, match="are tight"):
        result = anonopt.anonymize(table, qi=QI, k=5, recoding="local", labels="free", **QUICK)
    assert len(rare_values_named(result.table["born"], table["born"], 5)) > 100
    assert any("tightly" in limit for limit in result.guarantee.limits)


def test_the_intervals_of_cuts_are_round_and_do_not_overlap():
    table = people()
    result = anonopt.anonymize(
        table, qi=["income"], k=5, max_suppression=0, evaluations=3000, jobs=1
    )
    ends = np.array(sorted(json.loads(label) for label in set(result.table["income"])))
    assert len(ends) > 30
    assert (ends[1:, 0] > ends[:-1, 1]).all()
    assert (ends[:, 0] % 10 == 0).all()
    assert (ends[-1, 1] + 1) % 10_000 == 0
    covered = [
        table["income"].drop_duplicates().astype(int).between(*json.loads(label)).sum()
        for label in result.table["income"]
    ]
    assert result.measures["loss"] == pytest.approx(
        (np.mean(covered) - 1) / (table["income"].nunique() - 1)
    )


def test_a_rare_member_is_pooled_unless_a_hierarchy_makes_it_public():
    table = pd.DataFrame({"job": ["clerk"] * 20 + ["nurse"] * 9 + ["poet"] * 5 + ["spy"]})
    options = {"qi": ["job"], "k": 5, "max_suppression": 0, **QUICK}
    result = anonopt.anonymize(table, **options)
    assert set(result.table["job"]) == {"clerk", "nurse", "{poet|*}"}
    assert result.measures["loss"] == pytest.approx(6 / 35)
    tree = [[job, "{poet|spy}" if job in ("poet", "spy") else job, "*"] for job in table["job"]]
    assert "{poet|spy}" in set(
        anonopt.anonymize(table, hierarchies={"job": tree}, **options).table["job"]
    )


@pytest.mark.parametrize("recoding", ["levels", "cuts", "local"])
def test_many_rows_of_one_person_do_not_make_a_value_common(recoding):
    jobs = ["clerk"] * 9 + ["nurse"] * 9 + ["poet"] * 5
    table = pd.DataFrame({"job": jobs + ["spy"] * 8, "id": [*map(str, range(23)), *"x" * 8]})
    options = {"person": "id", "max_suppression": 0, "recoding": recoding, **QUICK}
    assert (
        not anonopt.anonymize(table, qi=["job"], k=5, **options)
        .table["job"]
        .str.contains("spy")
        .any()
    )


@pytest.mark.parametrize("recoding", ["cuts", "local"])
def test_each_point_of_a_front_is_safe_at_its_own_k(recoding):
    table = people(300)
    front = anonopt.front(table, qi=QI[1:], k=(2, 12), recoding=recoding, evaluations=300, jobs=1)
    points = front.points
    for point in points.iloc[[0, len(points) // 2, -1]].itertuples():
        result = front.pick(point.k)
        assert_safe(result.table, table, point.k)
        assert result.measures["loss"] == pytest.approx(point.loss)


def test_local_classes_spell_out_no_record():
    """Try as someone would who knows the trees, and that a class takes its lowest node."""
    table = load_adult()[["sex", "race", "marital-status", "education", "age"]].head(2000)
    result = anonopt.anonymize(table, qi=list(table), k=5, recoding="local", **QUICK)
    classes = result.table.drop_duplicates()
    is_wide = classes.apply(lambda cells: cells.str[0].isin(["*", "{", "["]))
    alone = is_wide[is_wide.sum(axis=1) == 1]
    assert len(alone) > 10
    for name, chains in result.plan["hierarchies"].items():
        for label in classes.loc[alone.index[alone[name]], name]:
            level = (
                len(chains[0]) - 1
                if label == "*"
                else min(c.index(label) for c in chains if label in c)
            )
            children = pd.Series([c[level - 1] for c in chains if c[level] == label]).value_counts()
            assert len(children) > 2 or children.min() > 1, (name, label)


@pytest.mark.parametrize("recoding", ["levels", "cuts"])
def test_apply_keeps_safe_labels_and_redraws_those_of_a_first_plan(tmp_path, recoding):
    table, names = people(), ["income", "job"]
    options = {"qi": names, "k": 5, "max_suppression": 0, "recoding": recoding, **QUICK}
    first = anonopt.anonymize(table, **options)
    assert anonopt.apply(first.save(tmp_path / "safe"), table).table.equals(first.table)

    groups = {
        name: table[name].groupby(table[name].rank(method="dense") // cut).unique()
        for name, cut in (("job", 12),)
    }
    incomes = table["income"].astype(int)
    bands = incomes.groupby(pd.qcut(incomes, 3, labels=False)).unique()
    plan = json.loads((tmp_path / "safe/plan.json").read_text()) | {
        "recoding": "cuts",
        "hierarchies": {},
    }
    plan["columns"] = {
        "income": {
            "labels": "intervals",
            "groups": {f"[{own.min()}, {own.max()}]": [*map(str, own)] for own in bands},
        },
        "job": {
            "labels": "sets",
            "groups": {"{" + "|".join(own) + "}": list(own) for own in groups["job"]},
        },
    }
    (tmp_path / "safe/plan.json").write_text(json.dumps(plan))
    assert all(rare_values_named(plan["columns"][n]["groups"], table[n], 5) for n in names)
    with pytest.warns(AnonoptWarning, match="drawn anew"):
        again = anonopt.apply(tmp_path / "safe", table, max_suppression=0.1)
    assert not any("No label of the plan covers" in warning for warning in again.warnings)
    assert_safe(again.table, table, 5)
    assert again.table["income"].nunique() == 3


@pytest.mark.parametrize("builder", ["auto", "quantiles", "quantiles:4,2", "groups", "rare:20"])
def test_built_hierarchies_name_no_rare_value(builder):
    table = people()
    name = "job" if builder in ("groups", "rare:20") else "income"
    chains = build_hierarchy(name, table[name], builder, k=5).chains
    assert len(chains[0]) > 3
    assert not rare_values_named([label for c in chains for label in c[1:]], table[name], 5)


@pytest.mark.parametrize(
    ("values", "unsafe", "safe"),
    [
        (["a"] * 3 + ["spy"], "{a|spy}", "{a|*}"),
        (["21"] * 3 + ["37"], "[21, 37]", "[21, 39]"),
        (["21"] * 3 + ["12", "?"], "{[12, 21]|?}", "{[10, 21]|?}"),
        (["1.5"] * 3 + ["2.70"], "[1.5, 2.7]", "[1.5, 2.9]"),
        (
            ["03.02.1990"] * 3 + ["17.05.1991"],
            "[1990-02-03, 1991-05-17]",
            "[1990-02-03, 1991-12-31]",
        ),
    ],
)
def test_the_verifier_rejects_a_label_that_names_a_rare_value(values, unsafe, safe):
    cells = pd.Series(values, name="x")
    verify_named_values([safe], cells, 3)
    verify_named_values([unsafe], cells, 1)
    with pytest.raises(VerificationError, match="fewer than 3"):
        verify_named_values([unsafe], cells, 3)


def test_the_gate_stops_a_run_whose_labelling_is_broken(monkeypatch):
    monkeypatch.setattr(Holders, "ends", lambda self, k: None)
    with pytest.raises(VerificationError, match="labels of 'income' name"):
        anonopt.anonymize(people(), qi=["income"], k=5, **QUICK)


_NUMBERS = st.decimals(-50, 50, places=1) | st.integers(-(10**19), 10**19).map(Decimal)
_COLUMNS = st.one_of(
    *(
        st.lists(own.map(str) | st.just("?"), min_size=4, max_size=12)
        for own in (
            _NUMBERS,
            st.integers(0, 12),
            st.floats(0, 1),
            st.dates(date(1900, 1, 1), date(2100, 1, 1)),
            st.dates(date(2020, 1, 1), date(2020, 4, 1)),
            st.text("ab|*}{", min_size=1, max_size=2),
        )
    )
)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(_COLUMNS, st.sampled_from(["levels", "cuts", "local"]), st.integers(2, 4), st.randoms())
def test_any_column_passes_the_gate_with_true_and_safe_labels(values, recoding, k, random):
    table = pd.DataFrame({"x": random.choices(values, k=20), "y": random.choices("pq", k=20)})
    result = anonopt.anonymize(table, qi=["x", "y"], k=k, recoding=recoding, evaluations=12, jobs=1)
    assert result.table.value_counts().min() >= k


def one_person_with_many_rows():
    jobs, ages = [*"abcd"] * 20 + ["astronaut"] * 6, [*range(20, 40)] * 4 + [41] * 6
    return pd.DataFrame({"id": [*range(80)] + [99] * 6, "job": jobs, "age": ages})


@pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
def test_an_exported_tree_does_not_make_its_values_public(tmp_path):
    table, run = one_person_with_many_rows(), tmp_path / "run"
    options = {"qi": "job", "person": "id", "recoding": "levels", "max_suppression": 0}
    first = anonopt.anonymize(table, out=run, **options)
    assert "astronaut|" in (run / "hierarchies/job.csv").read_text().replace("}", "|")
    second = anonopt.anonymize(table, hierarchies=run / "hierarchies", **options)
    assert not second.table["job"].str.contains("astronaut").any()
    assert second.table.equals(first.table)


def test_only_bands_whose_widths_are_given_are_public():
    ages = one_person_with_many_rows()["age"].astype(str)
    assert build_hierarchy("age", ages, "bands:top=90").origin == "built"
    assert build_hierarchy("age", ages, "bands:2,top=90").origin == "declared"


@pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
def test_the_recipient_is_told_that_a_mean_among_blanks_may_be_one_persons_value():
    table = pd.DataFrame({"sex": [*"FFFFFMMMMM"], "pay": ["71234"] + [""] * 4 + [*"12345"]})
    result = anonopt.anonymize(table, ["sex", "pay"], means="pay", evaluations=30)
    assert any("its mean is that person's own" in limit for limit in result.guarantee.limits)


@pytest.mark.parametrize("recoding", ["levels", "cuts", "local"])
def test_an_exported_hierarchy_names_no_rare_value_when_it_is_supplied(tmp_path, recoding):
    table, trees, k = people(), tmp_path / "trees", 10
    trees.mkdir()
    built = {name: build_hierarchy(name, table[name]) for name in ("income", "job")}
    for name, tree in built.items():
        write_hierarchy(tree, trees / f"{name}.csv")
    read = {name: read_hierarchy(trees / f"{name}.csv", name) for name in built}
    for source in (trees, read, built):
        options = {"hierarchies": source, "recoding": recoding, **QUICK}
        result = anonopt.anonymize(table, list(built), k=k, **options)
        for name in built:
            assert result.plan["columns"][name]["origin"] == "built"
            assert not rare_values_named(result.table[name], table[name], k)


def test_the_codebook_lists_no_leaf_of_an_exported_hierarchy_while_its_note_is_there(tmp_path):
    table = pd.DataFrame({"job": ["nurse"] * 9 + ["embalmer"] + ["clerk", "typist"] * 5})
    words = {"nurse": "care", "embalmer": "care", "clerk": "office", "typist": "office"}
    tree = {"job": [[job, word, "*"] for job, word in words.items()]}
    options = {"k": 10, "recoding": "levels", "jobs": 1}
    anonopt.anonymize(table, "job", hierarchies=tree, out=tmp_path / "first", **options)
    trees = tmp_path / "first" / "hierarchies"

    def published(name):
        anonopt.anonymize(table, "job", hierarchies=trees, out=tmp_path / name, **options)
        return b"".join(file.read_bytes() for file in (tmp_path / name / "release").iterdir())

    noted = published("noted")
    assert b"care" in noted and b"embalmer" not in noted
    (trees / "job.csv.private").unlink()
    assert b"embalmer" in published("public")


@pytest.mark.parametrize(("greatest", "end"), [(103, 109), (187, 199), (1234, 1999)])
def test_the_last_interval_ends_near_a_tail_and_far_from_an_outlier(greatest, end):
    table = pd.DataFrame({"age": [*range(20, 100), *range(20, 100), greatest]})
    result = anonopt.anonymize(table, "age", 10, max_suppression=0, evaluations=300, jobs=1)
    assert max(json.loads(label)[1] for label in result.table["age"]) == end
