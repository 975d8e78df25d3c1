"""What new weights, shifted dates and means could tell beyond the labels, by plain counts."""

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.cli import main
from anonopt.errors import InputError, RequirementError

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.errors.AnonoptWarning")
QUICK = {"evaluations": 30, "jobs": 1}
WEIGHTED = {"sample_weight": "w", "max_level": {"region": 0}, **QUICK}


def people(rows=600):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "region": rng.choice([*"ABC"], rows),
            "sex": rng.choice([*"FM"], rows),
            "dx": rng.choice(["flu", "none", "hiv"], rows),
            "wage": rng.integers(10, 60, rows) * 1000,
            "w": 1000,
        }
    )


def with_strangers(count, **cells):
    own = {"region": "Z", "sex": "F", "dx": "hiv", "wage": 250_000, "w": 1000} | cells
    return pd.concat([people(), pd.DataFrame(own, index=range(count))], ignore_index=True)


def weights(table, k, **options):
    result = anonopt.anonymize(table, "region,sex", k, **WEIGHTED | options)
    assert len(result.table) == 600
    return result.table.groupby(["region", "sex"])["w"].first()


def test_at_k_of_1_the_weights_tell_nothing_of_a_removed_row():
    table = with_strangers(1)
    options = {"population": pd.concat([people()] * 5 + [table]), "k_map": 5, "keep": "dx,wage"}
    assert weights(table, 1, **options).nunique() == 1


@pytest.mark.parametrize("role", [{}, {"target": "ill", "objective": "loss"}])
def test_the_weights_do_not_depend_on_the_secrets_of_removed_rows(role):
    def of(dx):
        table = with_strangers(12, dx=dx).assign(ill=lambda own: own["dx"] == "hiv")
        return weights(table, 5, sensitive="dx", l_diversity="distinct:2", **role)

    assert of("hiv").equals(of("flu"))


def test_nor_on_an_amount_that_one_of_many_removed_people_has():
    def of(wage):
        table = with_strangers(12, region=[*"OPQRSTUVWXYZ"], wage=[wage] + [0] * 11)
        return weights(table, 5, keep="wage")

    assert of(900_000).equals(of(20_000))


def island():
    table = pd.concat([people(), people(20).assign(region="Island")], ignore_index=True)
    return table.assign(w=table["region"].map({"A": 300, "B": 200, "C": 250, "Island": 10}))


def test_a_small_regions_total_holds():
    result = anonopt.anonymize(island(), "region,sex", 3, **WEIGHTED)
    totals = result.table["w"].astype(float).groupby(result.table["region"]).sum()
    assert totals["Island"] == pytest.approx(200, rel=0.01)
    assert not any("eighted totals" in warning for warning in result.warnings)


def test_a_small_total_that_would_give_a_key_back_is_named_to_the_owner_alone():
    table = island()
    table.loc[table["region"] == "Island", "sex"] = "X"
    trees = {"region": pd.DataFrame([[name, "*"] for name in table["region"].unique()])}
    options = {"min_level": {"region": 1}, "max_level": {"sex": 0}, "hierarchies": trees}
    result = anonopt.anonymize(table, "region,sex", 3, **WEIGHTED | options)
    assert result.table["w"].astype(float).min() > 200
    (warning,) = (text for text in result.warnings if "small labels" in text)
    assert "sex 'X' has" in warning and "not 200" in warning and "suppression" not in warning
    (limit,) = (text for text in result.guarantee.limits if "small labels of sex" in text)
    assert "200" not in limit


@pytest.fixture(scope="module")
def stays():
    rng = np.random.default_rng(0)
    who, first = rng.integers(0, 200, 500), pd.Timestamp("1940-01-01")
    came = first + pd.to_timedelta(29_000 + rng.integers(0, 1500, 500), "D")
    born = first + pd.to_timedelta(rng.integers(0, 20_000, 200)[who], "D")
    table = pd.DataFrame({"who": who, "ward": rng.choice([*"abcdef"], 500), "born": born})
    parts = {"month": came.month, "year": came.year, "day": came.day_name()}
    return table.assign(came=came, cost=rng.integers(0, 999, 500), **parts)


def test_a_shifted_birth_date_links_a_persons_rows(stays, tmp_path):
    options = {"person": "who", "shift_dates": "born,came", "out": tmp_path / "run", **QUICK}
    result = anonopt.anonymize(stays, "ward", 3, **options)
    assert result.table["ward"].value_counts().equals(stays["ward"].value_counts())
    histories = stays.groupby("who")["ward"].agg(sorted).map(tuple)
    unique = (~histories.duplicated(keep=False)).sum()
    assert list(result.measures["linked_people"]) == ["born"]
    assert repr(result).startswith(f"At risk: {unique} of {len(histories)} people")
    assert "born link rows" in result.guarantee.statement
    assert "The shifted dates of born link" in (tmp_path / "run/report.html").read_text()
    assert "same shifted born" in (tmp_path / "run/release/datasheet.md").read_text()


def test_true_parts_of_a_shifted_date_draw_a_warning(stays):
    options = {"person": "who", "shift_dates": "came", "keep": "cost,month,year,day", **QUICK}
    result = anonopt.anonymize(stays, "ward", 3, **options)
    assert any("true came shows in month, year, day." in text for text in result.warnings)


def test_a_limit_on_household_risk_says_what_it_leaves_out():
    options = {"household": "home", "max_risk": {"household_risk": 0.2}, **WEIGHTED}
    result = anonopt.anonymize(people().assign(home=np.arange(600) // 3), "region,sex", **options)
    assert "does not limit the chance of matching them all at once" in result.guarantee.statement


def test_at_k_of_1_amounts_are_still_means():
    table = people(90).assign(wage=np.arange(90) ** 2)
    result = anonopt.anonymize(table, "sex", 1, microaggregate="wage", keep_zeros="wage", **QUICK)
    assert result.table["wage"].value_counts().min() >= 3
    assert "groups of at least 3 rows" in result.guarantee.statement
    with pytest.raises(InputError, match="exact value"):
        anonopt.anonymize(table, "wage", 1, recoding="clusters", **QUICK)


def test_variance_lost_is_that_of_the_published_rows():
    table = with_strangers(2)
    table.loc[:599, "wage"] += np.arange(600) - 10_000
    table.loc[:9, "wage"] = 0
    options = {"microaggregate": "wage", "keep_zeros": "wage", "max_level": {"region": 0}}
    result = anonopt.anonymize(table, "region", 5, **options, **QUICK)
    shrunk = 1 - result.table["wage"].astype(float).var() / table["wage"][:600].var()
    lost = result.measures["microaggregation"]["variance_lost"]["wage"]
    assert lost == pytest.approx(shrunk, abs=1e-6)
    assert any("undo a star" in limit for limit in result.guarantee.limits)


def homes():
    rng = np.random.default_rng(0)
    sizes = rng.choice([1, 2, 3, 4], 150)
    home = np.repeat(np.arange(150), sizes)
    own = {"region": rng.choice([*"ABCDEF"], 150)[home], "job": rng.choice([*"pqrstu"], len(home))}
    return pd.DataFrame({"home": home, "size": sizes[home], **own})


def narrowing(result):
    return [line for line in repr(result).splitlines() if "narrows the labels" in line]


def test_one_members_region_undoes_anothers_star():
    options = {"household": "home", "recoding": "cells", "weights": {"job": 9}, **QUICK}
    result = anonopt.anonymize(homes(), "region,job", 10, **options)
    table = result.table.astype(str)
    region = table["region"].groupby(table["home"]).transform("max")
    sizes = table.groupby([region, "job"])["job"].transform("size")
    (alarm,) = narrowing(result)
    assert alarm.startswith("At risk: home narrows the labels of region, which")
    assert f"{(sizes == 1).sum()} rows are unique, and {(sizes < 10).sum()} are in" in alarm
    assert "Nor are single rows" in result.guarantee.statement
    exact = anonopt.anonymize(homes(), "region,job", 10, max_level={"region": 0}, **options)
    assert not narrowing(exact) and "single rows" not in exact.guarantee.statement


def test_the_number_of_members_undoes_the_label_of_the_size():
    options = {"household": "home", "max_suppression": 0, "min_level": {"size": 1}, **QUICK}
    result = anonopt.anonymize(homes(), "size,region,job", 5, **options)
    table = result.table.astype(str)
    size = table.groupby("home")["job"].transform("size")
    sizes = table.groupby([size, "region", "job"])["job"].transform("size")
    (alarm,) = narrowing(result)
    assert "labels of size, which" in alarm and f"and {(sizes < 5).sum()} are in" in alarm


def test_no_limit_on_suppression_is_advised_that_households_would_not_get():
    options = {"household": "home", "recoding": "local", "max_level": {"region": 0, "job": 0}}
    with pytest.raises(RequirementError, match="max_suppression, with the recoding cuts"):
        anonopt.anonymize(homes(), "region,job", 8, **options, **QUICK)


@pytest.mark.parametrize("role", ["keep", "microaggregate"])
def test_a_total_out_of_reach_does_not_ruin_the_weights(role):
    rng = np.random.default_rng(0)
    keys = {"region": rng.choice([*"ABCDEF"], 900), "sector": rng.choice([*"pqrstu"], 900)}
    staff = np.ceil(rng.lognormal(2, 1.5, 900))
    firms = pd.DataFrame({**keys, "staff": staff, "w": np.where(staff > 20, 2, 40)})
    result = anonopt.anonymize(firms, list(keys), 3, **WEIGHTED, **{role: "staff"})
    table = result.table.astype({"w": float, "staff": float})
    ratios = table.groupby(list(keys))["w"].sum() / firms.groupby(list(keys))["w"].sum()
    assert len(ratios) == 36 and ratios.between(0.7, 1.4).all()
    (warning,) = (text for text in result.warnings if "of staff differ" in text)
    assert role == "keep" or f"not {firms['w'] @ staff:,.0f}." in warning


def test_means_that_undo_the_labels_are_not_called_unchanged():
    table = people().assign(age=np.arange(600) % 80)
    table["months"] = 12 * table["age"]
    result = anonopt.anonymize(table, "region,sex,age", microaggregate="months", **QUICK)
    (warning,) = (text for text in result.warnings if "months follows from age" in text)
    assert "unchanged" not in warning


@pytest.mark.parametrize("further", [0, 3])
def test_a_drafted_job_keeps_k_for_someone_who_reads_the_ids(tmp_path, further):
    rng = np.random.default_rng(1)
    frame = homes().rename(columns={"home": "hh_id", "size": "hsize"})
    frame = frame.assign(**{f"trait{n}": rng.choice([*"xyz"], len(frame)) for n in range(further)})
    frame.to_csv(tmp_path / "homes.csv", index=False)
    anonopt.inspect(tmp_path / "homes.csv", k=3).write(job := tmp_path / "job.toml")
    with pytest.raises(SystemExit, match="0"):
        main(["anonymize", str(job), "--out", str(tmp_path / "run"), "--evaluations", "30"])
    table = pd.read_csv(tmp_path / "run/release/table.csv", dtype=str)
    members = table.groupby("hh_id")
    assert (members["region"].nunique() == 1).all()
    assert (table["hsize"] == members["job"].transform("size").astype(str)).all()
    assert table.drop(columns="hh_id").value_counts().min() >= 3


@pytest.mark.parametrize("recoding", ["local", "cells"])
def test_only_the_households_that_exact_columns_isolate_are_removed(recoding):
    frame, options = homes(), {"max_level": {"size": 0, "region": 0}, **QUICK}
    alike = frame.groupby(["size", "region"])["job"].transform("size")
    result = anonopt.anonymize(
        frame, "size,region,job", 6, household="home", recoding=recoding, **options
    )
    assert len(result.table) == (alike >= 6).sum() < len(frame)


@pytest.fixture(scope="module")
def patients():
    rng, table = np.random.default_rng(1), people()
    born = pd.Timestamp("1935-01-01") + pd.to_timedelta(rng.integers(0, 25_000, 600), "D")
    came = pd.Timestamp("2015-01-01") + pd.to_timedelta(rng.integers(0, 3_600, 600), "D")
    return table.assign(
        born=born.astype(str),
        came=came.astype(str),
        age=2025 - born.year,
        age_then=(came - born).days * 4 // 1461,
        month=came.month,
        row=range(600),
    )


def test_a_shifted_birth_date_that_narrows_ages_leads_the_summary(patients, tmp_path):
    options = {"shift_dates": "born", "keep": "row", "out": tmp_path / "run", **QUICK}
    result = anonopt.anonymize(patients, "age,sex,region", 5, **options)
    # Whoever knows an age can rule out the classmates whose shifted years are over one from it.
    table = result.table.assign(year=result.table["born"].str[:4].astype(int))
    table["true"] = patients["age"].to_numpy()[table["row"].astype(int)]
    pairs = table.merge(table, on=["age", "sex", "region"])
    fitting = pairs[(2025 - pairs["year_y"] - pairs["true_x"]).abs() <= 1].groupby("row_x").size()
    assert len(fitting) == len(table) and (fitting < 5).mean() > 0.2
    assert result.measures["narrowed_by_dates"] == {"born": ["age"]}
    assert str(result).startswith("At risk: The shifted born is within a year")
    alike = table.groupby(["age", "sex", "region", "true"])["row"].transform("size")
    worst = result.measures["at_worst"]
    assert worst["unique_rows"] == (alike == 1).sum() >= (fitting == 1).sum()
    assert worst["average_risk"] == pytest.approx((1 / alike).mean())
    assert worst["average_risk"] >= (1 / fitting).mean() > result.measures["average_risk"]
    assert f"Then k is 1, not 5: {worst['unique_rows']} rows are unique" in str(result)
    assert "Highest risk, at worst, with the age shown by born" in str(result)
    page, datasheet = (tmp_path / "run" / name for name in ("report.html", "release/datasheet.md"))
    assert f"Now {worst['unique_rows']} rows are" in page.read_text()
    assert "narrows the labels of age. None of this is promised" in datasheet.read_text()


def test_a_top_code_is_no_shelter_from_a_shifted_birth_date(patients):
    options = {"shift_dates": "born", "max_level": {"age": 0}, "top": {"age": 70}, **QUICK}
    result = anonopt.anonymize(patients, "age", 2, **options)
    assert result.measures["at_worst"]["unique_rows"] == (patients["age"] >= 70).sum()


@pytest.mark.parametrize(
    ("qi", "options", "expected"),
    [
        ("born,sex", {"shift_dates": "came", "keep": "age_then"}, {"came": ["born"]}),
        ("born,sex", {"shift_dates": "came"}, None),
        ("month,sex,region,age", {"shift_dates": "came"}, None),
        ("age,sex", {"shift_dates": "born", "max_level": {"age": 0}}, None),
    ],
)
def test_a_shifted_date_is_blamed_only_for_labels_that_it_narrows(patients, qi, options, expected):
    result = anonopt.anonymize(patients, qi, 5, **options, **QUICK)
    assert result.measures.get("narrowed_by_dates") == expected


def test_a_register_is_credited_with_the_people_who_have_most_rows(tmp_path):
    table = people(200).assign(who=range(200))
    table = table.loc[table.index.repeat(np.where(table.index % 20, 1, 40))].reset_index(drop=True)
    options = {"person": "who", "keep_order": True, "out": tmp_path / "run", **QUICK}
    result = anonopt.anonymize(table, "region,sex,wage", 5, max_suppression=0, **options)
    shown = pd.read_csv(tmp_path / "run/in-order.csv").assign(who=table["who"])
    classes = shown.value_counts().groupby(level=["region", "sex", "wage"])
    matched, highest = classes.max().sum() / len(table), (classes.max() / classes.sum()).max()
    assert matched > 2 * result.measures["average_risk"]
    expected = {"highest_risk": highest, "average_risk": matched}
    assert result.measures["by_rows_owned"] == pytest.approx(expected)
    starred = pd.concat([shown.head(9).assign(region="*", sex="*", wage="*"), shown])
    audit = anonopt.audit(starred, qi="region,sex,wage", person="who")
    assert audit.to_json()["by_rows_owned"] == pytest.approx(expected)
    assert f"{matched:.6g}" in str(audit).partition("As some people have more rows")[2]
    page = (tmp_path / "run/report.html").read_text()
    assert f"Now they can expect {100 * matched:.0f} in 100" in page


@pytest.mark.parametrize(
    ("person", "pseudonyms", "words"),
    [
        ("who", "who", "they can expect to get"),
        (None, "who", "they can expect to get"),
        ("who", "episode", "Now they can expect"),
    ],
)
def test_pseudonyms_do_not_lower_what_a_register_can_match(tmp_path, person, pseudonyms, words):
    table = people(200).assign(who=range(200))
    table = table.loc[table.index.repeat(np.where(table.index % 20, 2, 40))].reset_index(drop=True)
    table["episode"] = table.index // 2
    key = tmp_path / "key"
    key.write_text("0123456789abcdef" * 4)
    key.chmod(0o600)
    options = {"person": person, "pseudonyms": pseudonyms, "key_file": key, "keep_order": True}
    qi = ["region", "sex", "wage"]
    anonopt.anonymize(table, qi, 5, max_suppression=0, out=tmp_path / "run", **options, **QUICK)
    shown = pd.read_csv(tmp_path / "run/in-order.csv")[qi].assign(who=table["who"])
    classes = shown.value_counts().groupby(level=qi)
    matched, highest = classes.max().sum() / len(table), (classes.max() / classes.sum()).max()
    page = (tmp_path / "run/report.html").read_text()
    assert f"{words} {100 * matched:.0f} in 100" in page
    assert f"up to {100 * highest:.0f} in 100 of the rows" in page


def visits_with_a_lasting_illness(visits):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"who": range(100), "illness": rng.integers(20, size=100)})
    table = table.loc[table.index.repeat(visits)].reset_index(drop=True)
    return table.assign(ward=rng.choice([f"ward {n}" for n in range(10 * visits)], len(table)))


@pytest.mark.parametrize(
    ("visits", "stream", "diversity"),
    [(1, False, 3), (4, False, 3), (4, True, 3), (4, False, None)],
)
def test_people_whose_classes_share_one_value_are_counted(tmp_path, visits, stream, diversity):
    table = visits_with_a_lasting_illness(visits)
    table.assign(row=np.random.default_rng(1).permutation(len(table))).to_csv(
        tmp_path / "in.csv", index=False
    )
    options = {"person": "who", "sensitive": "illness", "keep": "row", "l_diversity": diversity}
    options |= {"max_suppression": 0, "stream": stream, "out": tmp_path / "run", **QUICK}
    result = anonopt.anonymize(tmp_path / "in.csv", "ward", 5, **options)
    shown = pd.read_csv(tmp_path / "run/release/table.csv")
    shown = shown.merge(pd.read_csv(tmp_path / "in.csv")[["row", "who"]])
    possible = shown["ward"].map(shown.groupby("ward")["illness"].agg(set))
    told = possible.groupby(shown["who"]).agg(lambda own: len(set.intersection(*own)) == 1).sum()
    assert result.measures["homogeneous"]["illness"] == 0 and bool(told) == (visits > 1)
    expected = {"people": 100, "columns": {"illness": told}} if told else None
    assert result.measures.get("given_away_together") == expected
    page, datasheet = (tmp_path / "run" / name for name in ("report.html", "release/datasheet.md"))
    assert (f"learn illness for {told} of 100 people" in page.read_text()) == bool(told)
    assert (f"gives it away for {told:.1f}% of the people" in datasheet.read_text()) == bool(told)
    assert ("People whose classes together give away illness" in str(result)) == bool(told)
    assert str(result).startswith("At risk: Each class") == bool(told and diversity)


def test_a_front_warns_of_what_classes_give_away_together():
    options = {"person": "who", "sensitive": "illness", "l_diversity": 3, **QUICK}
    result = anonopt.front(visits_with_a_lasting_illness(4), "ward", **options)
    assert any("together give away illness" in text for text in result.warnings)
