"""The attacks count people and not rows, and know what follows from the quasi-identifiers."""

import numpy as np
import pandas as pd
import pytest

import anonopt
from tests.attacks.people import QI, people, tight

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
QUICK = {"evaluations": 100, "jobs": 1}


def visits(count, each, seed=0):
    table = people(count, seed).assign(patient=[f"p{n}" for n in range(count)])
    return table.loc[table.index.repeat(each)].reset_index(drop=True)


def stays(rows=900):
    rng = np.random.default_rng(0)
    admitted, nights = rng.integers(18_000, 19_400, rows), rng.geometric(0.12, rows)
    dates = {"admitted": admitted, "discharged": admitted + nights}
    days = {name: pd.to_datetime(own, unit="D").strftime("%Y-%m-%d") for name, own in dates.items()}
    return pd.DataFrame(days).assign(stay=nights)


def test_a_rehearsal_keeps_the_rows_of_a_pseudonym_together(tmp_path):
    members, others = visits(300, 5), visits(300, 5, seed=1)
    options = {"pseudonyms": "patient", "key_file": tmp_path / "key", "recoding": "local"}
    result = anonopt.anonymize(members, QI, attack=True, **options, **QUICK)
    real = anonopt.attack(result, members=members, others=others, qi=QI, person="patient")
    assert result.measures["attacks"]["members"] == 150
    assert result.measures["attacks"]["membership_auc"] > real.membership_auc - 0.1 > 0.6


def test_repeated_rows_make_no_interval_narrower():
    members, others, widths = visits(150, 20), visits(150, 20, seed=1), []
    for step in (1, 20):
        tables = {"members": members[::step], "others": others[::step]}
        found = anonopt.attack(tight(members[::20]), **tables, qi=QI, person="patient")
        assert (found.members, found.others) == (150, 150)
        widths.append(found.membership.auc.high - found.membership.auc.low)
    assert widths[0] == pytest.approx(widths[1], rel=0.2)
    with pytest.raises(anonopt.RequirementError, match="150 people are too few"):
        anonopt.anonymize(members, QI, person="patient", max_membership=0.55, **QUICK)


def test_a_rehearsed_attacker_knows_a_stay_despite_a_date_in_the_wrong_century():
    table = stays()
    table.loc[0, "admitted"] = "1923-05-01"
    result = anonopt.anonymize(table, "admitted,discharged", keep="stay", attack=True, **QUICK)
    unique = (result.table.value_counts() == 1).sum()
    assert result.measures["determined"]["unique_rows"] == unique > 100
    assert result.measures["attacks"]["known"] == ["admitted", "discharged", "stay"]


def test_a_front_counts_the_columns_that_follow():
    front = anonopt.front(stays(), "admitted,discharged", (2, 5), keep="stay", **QUICK)
    point = front.points.iloc[0]
    table = front.pick(int(point["k"])).table
    assert point["average_risk"] == pytest.approx(len(table.drop_duplicates()) / len(table))
    assert "With stay counted, k is 1" in front.warnings[0]


def test_a_small_class_that_covers_only_its_members_proves_them():
    rng = np.random.default_rng(0)
    members = pd.DataFrame({"age": [*rng.integers(20, 60, 997), 90, 91, 92]})
    others = pd.DataFrame({"age": rng.integers(20, 60, 200)})
    release = pd.DataFrame({"age": [f"[{n}0, {n}9]" for n in members["age"] // 10]})
    assert anonopt.attack(release, members=members, others=others, qi="age").members_proven == 3


def test_the_minutes_between_two_moments_follow_from_them():
    rng = np.random.default_rng(0)
    arrived, minutes = rng.integers(27_000_000, 27_500_000, 600), rng.integers(20, 600, 600)
    moments = {"arrived": arrived, "left": arrived + minutes}
    table = pd.DataFrame({name: pd.to_datetime(own, unit="m") for name, own in moments.items()})
    result = anonopt.anonymize(
        table.assign(minutes=minutes), "arrived,left", keep="minutes", **QUICK
    )
    assert result.measures["determined"]["unique_rows"] == (result.table.value_counts() == 1).sum()
    assert "With minutes counted" in repr(result)


def test_a_column_that_follows_can_undo_diversity_though_k_holds():
    ages = np.arange(60, 70).repeat(30)
    illness = np.where(ages >= 65, "dementia", np.tile(["flu", "gout"], 150))
    table = pd.DataFrame({"age": ages, "senior": np.where(ages >= 65, "y", "n"), "dx": illness})
    result = anonopt.anonymize(table, "age", keep="senior", sensitive="dx", l_diversity=2, **QUICK)
    alone = result.table.groupby(["age", "senior"])["dx"].transform("nunique") == 1
    found = result.measures["determined"]
    assert [*found["rows_failing"].values()] == [alone.sum()] and alone.sum() > 100
    assert found["homogeneous"]["dx"] == alone.mean()
    assert "At risk" in repr(result)


def test_publishing_a_column_that_follows_hides_no_deduced_record():
    members, others = (
        own.assign(decade=own["age"].str[0] + "0s") for own in (people(600, 0), people(600, 1))
    )
    plain, parted = (
        anonopt.attack(tight(members), members=members, others=others, qi=qi).records_deduced
        for qi in (QI, [*QI, "decade"])
    )
    assert parted >= plain > 20


def test_an_attack_reads_another_programs_spellings_or_says_that_it_cannot():
    rng = np.random.default_rng(0)
    born = pd.Series(pd.to_datetime(rng.integers(-9000, 9000, 800), unit="D"))
    everyone = pd.DataFrame({"born": born.astype(str), "pay": rng.integers(10**4, 10**5, 800)})
    everyone = everyone.assign(sex=rng.choice(["f", "m"], 800), dx=rng.choice(["flu", "gout"], 800))
    members, options = everyone[:400], {"others": everyone[400:], "qi": "born,sex"}

    def attacked(release):
        return anonopt.attack(release, members=members, sensitive="pay,dx", **options)

    bands = [f"{pay // 1000}000-{pay // 1000}999" for pay in members["pay"]]
    found = attacked(members.assign(pay=bands, dx=members["dx"].str.upper()))
    assert min(own.members.value for own in found.inference.values()) > 0.9 and not found.warnings
    for release, words in (
        (members.assign(dx="code " + members["dx"]), "could not be read"),
        (members.rename(columns={"born": "birth date"}), "has no column 'born'"),
        (members.assign(born=born.dt.strftime("%m/%d/%Y")), "taken to cover everyone"),
    ):
        assert words in " ".join(attacked(release).warnings)


def test_a_stay_in_calendar_days_follows_from_two_moments():
    rng = np.random.default_rng(0)
    came = pd.to_datetime(rng.integers(27_000_000, 27_500_000, 900), unit="m")
    left = came + pd.to_timedelta(rng.gamma(2, 2880, 900).astype(int), unit="m")
    stay = (left.normalize() - came.normalize()).days
    table = pd.DataFrame({"came": came, "left": left, "stay": stay})
    found = anonopt.anonymize(table, "came,left", keep="stay", **QUICK).measures["determined"]
    assert found["columns"] == {"stay": ["came", "left"]}


def test_top_coding_hides_no_rule():
    age = np.random.default_rng(0).normal(88, 8, 900).astype(int)
    table = pd.DataFrame({"age": age, "born": 2023 - age, "band": age // 5 * 5})
    result = anonopt.anonymize(table, "age", keep="born,band", top={"age": 90}, **QUICK)
    assert [*result.measures["determined"]["columns"]] == ["born", "band"]


def test_the_report_counts_pseudonyms_where_rows_are_not_people(tmp_path):
    options = {"pseudonyms": "patient", "key_file": tmp_path / "key", "out": tmp_path / "run"}
    result = anonopt.anonymize(visits(200, 6), QI, **options, **QUICK)
    sharing = result.table.groupby(QI)["patient"].transform("nunique")
    found = result.measures["linked_people"]["patient"]
    assert found["fewest_in_a_class"] == sharing.min() == 1
    assert found["average_risk"] == pytest.approx((1 / sharing).mean())
    page = (tmp_path / "run/report.html").read_text()
    assert "find the very pseudonym" in page and "narrow it down to one of 6" not in page
    most = result.table.groupby([*QI, "patient"]).size().groupby(QI).max().sum() / len(sharing)
    lines = [" ".join(line.split()) for line in str(result).splitlines()]
    assert f"Average risk, if patient stands for people {most:.1%}" in lines
    assert any(line.startswith("Average risk, if each row is a person") for line in lines)


@pytest.mark.parametrize("person", [None, "who"])
def test_the_pseudonyms_of_clinics_are_not_called_people(tmp_path, person):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"who": range(300), "area": rng.choice([*"abcdef"], 300)})
    table["clinic"] = rng.choice([*"xyz"], 300)
    options = {"pseudonyms": "clinic", "key_file": tmp_path / "key", "out": tmp_path / "run"}
    result = anonopt.anonymize(table, "area", person=person, **options, **QUICK)
    unique = (~pd.crosstab(table["clinic"], table["area"]).duplicated(keep=False)).sum()
    assert str(result).startswith(f"At risk: {unique} of 3 pseudonyms of clinic are unique")
    assert f"k counts {'people' if person else 'rows'}: by clinic" in str(result)
    assert "3 people" not in (tmp_path / "run/report.html").read_text()


def test_people_are_alike_only_if_their_rows_are(tmp_path):
    rows = [(f"P{area}_{n}", f"Z{area:02}") for area in range(30) for n in (0, 1, 2, 3, 4, 5, 5)]
    options = {"pseudonyms": "id", "person": "id", "key_file": tmp_path / "key"}
    result = anonopt.anonymize(
        pd.DataFrame(rows, columns=["id", "area"]), "area", **options, **QUICK
    )
    assert result.measures["linked_people"]["id"]["unique"] == 30


def test_a_projections_attacker_knows_a_target_that_follows_from_its_features():
    rng = np.random.default_rng(0)
    items = pd.DataFrame(rng.gamma(4, 100, (800, 3)).round(2), columns=["drugs", "ward", "lab"])
    table = items.assign(age=rng.integers(18, 90, 800), bill=items.sum(axis=1).round(2))
    options = {"private": "age", "target": "bill", "keep_rest": True, "max_leak": 0.5}
    noisy = {"family": "drop", "sigma": 1.0, "evaluations": 5, "jobs": 1}
    result = anonopt.project(table, attack=True, **options, **noisy)
    assert items.sum(axis=1).round(2).isin(result.table["bill"].astype(float)).all()
    assert result.measures["attacks"]["membership_auc"] > 0.95


def test_a_projections_attacker_knows_a_target_that_is_a_sum_of_products():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 30, (800, 3)).round(2), columns=["nights", "rate", "lab"])
    bills = (table["nights"] * table["rate"] + 10 * table["lab"]).round(2)
    table = table.assign(age=rng.integers(18, 90, 800), bill=bills)
    options = {"private": "age", "target": "bill", "keep_rest": True, "max_leak": 0.5}
    noisy = {"family": "drop", "sigma": 1.0, "evaluations": 5, "jobs": 1}
    result = anonopt.project(table, attack=True, **options, **noisy)
    assert bills.isin(result.table["bill"].astype(float)).all()
    assert result.measures["attacks"]["membership_auc"] > 0.95
    assert "attacker who knows a person's nights, rate, lab, bill." in str(result)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_stay_that_two_kept_columns_give_is_counted(sign, stream, tmp_path):
    table, path = stays(), tmp_path / "t.csv"
    table["b"] = np.random.default_rng(1).integers(200, size=len(table)) / 10
    table["a"] = (table.pop("stay") - sign * table["b"]).round(1)
    table.to_csv(path, index=False)
    result = anonopt.anonymize(path, "admitted,discharged", keep="a,b", stream=stream, **QUICK)
    result.save(tmp_path / "run")
    shown, found = pd.read_csv(tmp_path / "run/release/table.csv"), result.measures["determined"]
    sizes = shown.assign(a=(shown["a"] + sign * shown["b"]).round(), b=0).value_counts()
    assert [*found["columns"].values()] == [["admitted", "discharged"]]
    assert found["unique_rows"] == (sizes == 1).sum() > 100


def test_the_parts_of_a_code_that_follow_are_counted_and_its_serial_number_is_not():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 90, 600), "zip": rng.integers(10, 50, 600)})
    table["code"] = [f"P{n:04}-0{z}/{age}" for n, (age, z) in enumerate(table.to_numpy())]
    with pytest.warns(anonopt.AnonoptWarning, match="columns that give part 3 of code, part 4"):
        result = anonopt.anonymize(table, "age,zip", keep="code", attack=True, **QUICK)
    found, shown = result.measures["determined"], result.table
    assert found["columns"] == {"part 3 of code": ["zip"], "part 4 of code": ["age"]}
    sizes = shown.assign(code=shown["code"].str[5:]).value_counts()
    assert 600 > found["unique_rows"] == (sizes == 1).sum() > 100
    assert "the age shown by part 4 of code" in result.measures["attacks"]["known"]


def test_a_rehearsal_infers_an_answer_of_which_only_the_blank_follows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 90, 900), "sex": rng.choice(["F", "M"], 900)})
    answers = rng.choice(["yes", "no"], 900, p=[0.05, 0.95])
    table["pregnant"] = np.where(table["sex"] == "F", answers, "")
    result = anonopt.anonymize(table, "age,sex", sensitive="pregnant", attack=True, **QUICK)
    assert "pregnant" in result.measures["attacks"]["inference"]
    assert result.measures["attacks"]["known"][:3] == ["age", "sex", "the blank in pregnant"]
    assert "pregnant" not in result.measures["determined"]["columns"]


@pytest.mark.parametrize("stayed", [0.0, 0.2, 0.6])
def test_a_kept_column_that_repeats_a_quasi_identifier_in_some_rows_is_attacked(stayed):
    rng = np.random.default_rng(2)
    now, elsewhere = rng.integers(10_000, 99_999, (2, 2400))
    former = np.where(rng.random(2400) < stayed, now, elsewhere)
    people = pd.DataFrame({"zip": now, "former": former})
    result = anonopt.anonymize(
        people[:1200], qi=["zip"], keep=["former"], k=100, attack=True, evaluations=100
    )
    is_shown = people["zip"].isin(result.table["former"].astype(int))
    looked_up = 0.5 + (is_shown[:1200].mean() - is_shown[1200:].mean()) / 2
    assert result.measures["attacks"]["membership_auc"] == pytest.approx(looked_up, abs=0.06)


@pytest.mark.parametrize("share", [0.0, 0.25, 0.6])
def test_a_kept_column_that_follows_in_some_rows_is_named_and_attacked(share):
    rng = np.random.default_rng(2)
    pay = rng.integers(20_000, 90_000, 2400)
    # The other rows are only correlated, which is no rule.
    loosely = pay + rng.normal(0, 15_000, 2400)
    last = np.where(rng.random(2400) < share, pay * 0.97 - 500, loosely).round().astype(int)
    people = pd.DataFrame({"pay": pay, "last": last})
    result = anonopt.anonymize(
        people[:1200], qi=["pay"], keep=["last"], k=100, attack=True, evaluations=100
    )
    is_shown = np.isin((pay * 0.97 - 500).round(), last[:1200])
    looked_up = 0.5 + (is_shown[:1200].mean() - is_shown[1200:].mean()) / 2
    # The attacker is given a few rows that only seem to follow, so it may do a little better.
    assert -0.03 < result.measures["attacks"]["membership_auc"] - looked_up < 0.1
    assert result.measures.get("partly_determined") == ({"last": ["pay"]} if share else None)
    assert ("undoes its label: last from pay" in repr(result)) == bool(share)


def test_a_rule_that_no_search_finds_tells_no_more_than_the_summary_says_of_knowing_the_column():
    rng = np.random.default_rng(0)
    people = pd.DataFrame(rng.integers(100, 400, (3000, 2)), columns=["x", "y"])
    people["ticket"] = (people["x"] * 7919 + people["y"] ** 2 * 104_729) % 10_007
    result = anonopt.anonymize(
        people[:1500], qi=["x", "y"], keep=["ticket"], k=100, max_membership=0.65, evaluations=30
    )
    is_shown = people["ticket"].isin(result.table["ticket"].astype(int))
    by_the_rule = 0.5 + (is_shown[:1500].mean() - is_shown[1500:].mean()) / 2
    found = result.measures["attacks"]
    assert found["membership_auc"] < 0.65 < by_the_rule <= found["informed_auc"]
    [said] = [own for own in result.guarantee.limits if "does not bind" in own]
    assert "ticket" in said
    assert f"{found['informed_auc']:.3f}" in said
    assert "Membership AUC, knowing also 'ticket'" in repr(result)
