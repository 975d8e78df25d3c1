"""Each attack catches a leak that was planted, and finds nothing in an independent sample."""

import json
import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

import anonopt
from anonopt import InputError
from anonopt.attacks import scene
from anonopt.attacks.battery import Battery
from anonopt.attacks.images import KnownMechanism
from anonopt.attacks.rates import area_under_curve, true_positives
from tests.attacks.people import QI, coarse, people, projected, tight

MEMBERS, OTHERS, STRANGERS = (people(1500, seed) for seed in range(3))


def attack_release(*tables, **options):
    return Battery(*tables, **options).run()


def noisy(table):
    ages = table["age"].astype(int) + np.random.default_rng(0).normal(0, 0.5, len(table))
    return table.assign(age=ages.round(2).astype(str))


RELEASES = {"tight": tight, "copied": pd.DataFrame.copy, "noisy": noisy, "coarse": coarse}


@cache
def attacked(kind, independent=False):
    release = RELEASES[kind](STRANGERS if independent else MEMBERS)
    return attack_release(release, MEMBERS, OTHERS, QI, sensitive=["illness"])


def covers(label, value):
    if ends := re.fullmatch(r"\[(\d+), (\d+)\]", label):
        return int(ends[1]) <= int(value) <= int(ends[2])
    return value in label.strip("{}").split("|")


@pytest.mark.parametrize(("kind", "least"), [("tight", 0.7), ("copied", 0.85), ("noisy", 0.75)])
def test_members_are_told_from_others(kind, least):
    found = attacked(kind)
    assert found.membership.auc.low > least
    assert found.membership.true_positives.low > 0.02
    assert found.register.auc.value >= found.membership_auc
    assert found.inference["illness"].harm.low > 0.02


@pytest.mark.parametrize("kind", RELEASES)
def test_nothing_is_found_in_a_release_of_other_people(kind):
    found = attacked(kind, independent=True)
    assert found.membership.auc.low < 0.5 < found.membership.auc.high + 0.01
    assert found.register.auc.low < 0.5
    assert found.membership.true_positives.low < 0.02
    assert (found.records_deduced, found.members_proven) == (0, 0)
    for rates in (found.singling_out, found.linkage, found.inference["illness"], found.proof.rates):
        assert rates.harm.low <= 0 <= rates.harm.high + 0.01


def test_round_labels_give_little_away():
    found = attacked("coarse")
    assert found.kind == "generalized"
    assert found.membership_auc < 0.54
    assert (found.records_deduced, found.members_proven, found.warnings) == (0, 0, ())


def test_deduced_records_are_those_of_a_plain_count():
    deduced = set()
    for labels in tight(MEMBERS)[QI].drop_duplicates().itertuples(index=False):
        wide = [place for place, label in enumerate(labels) if label[0] in "[{"]
        if len(wide) == 1:
            for value in re.split(r", |\|", labels[wide[0]][1:-1]):
                deduced.add((*labels[: wide[0]], value, *labels[wide[0] + 1 :]))
    assert attacked("tight").records_deduced == len(deduced) > 100


def test_a_star_over_two_values_names_both_if_labels_are_tight():
    release = tight(MEMBERS, by=("job", "town", "age"), k=2)
    spelt, starred = (
        attack_release(own, MEMBERS, OTHERS, QI) for own in (release, release.replace("{f|m}", "*"))
    )
    assert starred.records_deduced == spelt.records_deduced > 0


def test_proven_members_are_those_of_a_plain_count():
    members, others = MEMBERS[:200], OTHERS[:200]
    release, register, proven = tight(members), pd.concat([members, others])[QI].to_numpy(), set()
    for labels, size in release[QI].value_counts().items():
        covered = [n for n, row in enumerate(register) if all(map(covers, labels, row))]
        proven |= set(covered) if len(covered) == size else set()
        for place, label in enumerate(labels):
            for value in re.split(r", |\|", label[1:-1]) if label[0] in "[{" else ():
                holders = [n for n in covered if register[n, place] == value]
                proven |= set(holders) if len(holders) == 1 else set()
    found = attack_release(release, members, others, QI)
    assert found.members_proven == len(proven) > 50
    assert found.proof.rates.others.value == 0


@pytest.mark.parametrize("kind", ["tight", "copied"])
def test_members_are_singled_out(kind):
    assert attacked(kind).singling_out.harm.low > 0.3


def test_singling_out_counts_every_member_however_few_the_others_are():
    found = attack_release(MEMBERS, MEMBERS, OTHERS[:150], QI)
    assert found.singling_out.members.value < 0.15 and found.singling_out_of_all.value == 1
    assert "one of all 1,500 members  100.0%" in repr(found)


def test_singling_out_does_not_apply_where_no_class_gives_a_description():
    assert attack_release(MEMBERS[["sex"]], MEMBERS, OTHERS, ["sex"]).singling_out is None


def test_a_person_s_own_rows_do_not_hide_them():
    members, others = (own.loc[own.index.repeat(3)] for own in (MEMBERS, OTHERS))
    whose = np.arange(3000).repeat(3)
    found = attack_release(members[QI].reset_index(drop=True), members, others, QI, people=whose)
    lone = MEMBERS[QI].value_counts().loc[lambda rows: rows == 1].index
    assert found.singling_out.members.value == 1
    fitting = OTHERS[QI].value_counts().reindex(lone)
    assert found.singling_out.others.value == pytest.approx((fitting == 1).mean())
    assert found.linkage.members.value == pytest.approx(len(lone) / 1500)


def test_a_swapped_column_does_not_hide_what_the_others_tell():
    rng = np.random.default_rng(0)
    sizes = {"age": 70, "pay": 5000, "county": 20, "ill": 4}
    table = pd.DataFrame({name: rng.integers(size, size=600) for name, size in sizes.items()})
    table = table.astype(str).assign(county=lambda own: "c" + own["county"])
    members, others = table[:300], table[300:]
    swapped = members.assign(county=rng.permutation(members["county"]))
    found = attack_release(swapped, members, others, ["age", "pay", "county"], sensitive=["ill"])
    alone = (~members.duplicated(["age", "pay"], keep=False)).mean()
    assert found.linkage.members.value == pytest.approx(alone)
    assert found.inference["ill"].members.value >= alone > 0.95
    assert found.inference["ill"].others.value < 0.35


def test_a_rare_value_is_suspected_though_it_is_never_the_likeliest():
    rng = np.random.default_rng(0)
    members, others, strangers = (
        pd.DataFrame({"street": np.arange(1500) // 5, "ill": rng.random(1500) < 0.04}).astype(str)
        for _ in range(3)
    )
    found, none = (
        attack_release(own, members, others, ["street"], sensitive=["ill"])
        for own in (members, strangers)
    )
    assert found.inference["ill"].harm.low < 0
    rare, streets = found.rare_inference["ill"], members.query("ill == 'True'")["street"]
    assert rare.members.value == 1
    assert rare.others.value == others.query("ill == 'True'")["street"].isin(streets).mean() < 0.3
    assert none.rare_inference["ill"].harm.low < 0


def test_a_kept_column_links_a_person_to_one_row_of_a_class():
    release = coarse(MEMBERS)
    alone = (release.groupby(["age", "sex", "stay"])["stay"].transform("size") == 1).mean()
    assert attacked("coarse").linkage.members.value == pytest.approx(alone)
    assert attacked("tight").linkage.harm.low > 0.5


def test_a_projection_is_learnt_from_rows_in_order():
    leaky, drowned = (
        attack_release(projected(MEMBERS, noise), MEMBERS, OTHERS, QI, sensitive=["illness"])
        for noise in (0.01, 3.0)
    )
    assert leaky.kind == "projected"
    assert leaky.membership.auc.low > 0.8
    assert leaky.vector_linkage.harm.low > 0.6
    assert leaky.inference["illness"].harm.low > 0.2
    assert drowned.membership.auc.low < 0.5
    assert drowned.vector_linkage.harm.value < 0.02


@pytest.mark.parametrize("whose", ["members", "strangers"])
def test_a_sorted_projection_is_attacked_by_its_mechanism(whose):
    clean = projected(pd.concat([MEMBERS, OTHERS], ignore_index=True), 0).drop(columns="illness")
    mechanism = KnownMechanism(QI, clean, 0.01**2 * np.eye(6))
    release = projected(MEMBERS if whose == "members" else STRANGERS, 0.01)
    release = release.sort_values("z0", ignore_index=True)
    found = attack_release(release, MEMBERS, OTHERS, QI, mechanism=mechanism).membership.auc
    assert found.low > 0.85 if whose == "members" else found.low < 0.5


def test_a_sorted_projection_alone_is_refused_and_not_called_safe():
    release = projected(MEMBERS, 0.01).sort_values("z0", ignore_index=True)
    with pytest.raises(InputError, match="give the run folder"):
        attack_release(release, MEMBERS, OTHERS, QI)


@pytest.mark.parametrize("vectors", ["birthday", "noise"])
def test_a_projected_birthday_links_a_birth_date_to_its_row(vectors):
    rng = np.random.default_rng(0)
    days = pd.DatetimeIndex(np.datetime64("1950-01-01") + rng.integers(18_000, size=1600))
    table = pd.DataFrame({"born": days.strftime("%Y-%m-%d")})
    parts = np.c_[days.month / 3.5, days.day / 9] if vectors == "birthday" else 0
    release = pd.DataFrame(parts + rng.normal(0, 0.02, (1600, 2))).add_prefix("z")
    release["born"] = days.year.astype(str)
    found = attack_release(release[:800], table[:800], table[800:], ["born"])
    assert found.kind == "joint"
    assert found.vector_linkage.others.value == pytest.approx(1 / 16, abs=0.02)
    harm = found.vector_linkage.harm
    assert harm.low > 0.8 if vectors == "birthday" else harm.low < 0


def test_labels_that_cannot_be_read_are_owned_up_to():
    release = MEMBERS.assign(job=np.where(MEMBERS["job"] < "job 5", "manual", "office"))
    blind = attack_release(release, MEMBERS, OTHERS, QI)
    assert "--hierarchies" in blind.warnings[0]
    words = {"job": MEMBERS["job"].groupby(release["job"]).unique().map(list).to_dict()}
    informed = attack_release(release, MEMBERS, OTHERS, QI, hierarchies=words)
    assert informed.warnings == ()
    assert informed.membership_auc > blind.membership_auc + 0.03


@pytest.mark.parametrize("block", [2**27, 500])
def test_the_covering_classes_are_those_of_a_plain_search(block, monkeypatch):
    monkeypatch.setattr(scene, "_BLOCK", block)
    release, everyone = tight(MEMBERS[:400]), pd.concat([MEMBERS[:60], OTHERS[:60]])
    found = Battery(release, MEMBERS[:60], OTHERS[:60], QI).scene
    plain = [
        [all(map(covers, labels, row)) for labels in release[QI].to_numpy()]
        for row in everyone[QI].to_numpy()
    ]
    assert (found.links().toarray()[found.record_of][:, found.class_of] == plain).all()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.data())
def test_any_small_table_gives_figures_in_range(data):
    cells = st.sampled_from(["1", "2", "2.0", "7", "", "a", "*", "[1, 2]", "{1|a}", "{a|*}", "9-3"])
    release, members, others = (
        pd.DataFrame(
            data.draw(st.lists(st.tuples(cells, cells, cells), min_size=least, max_size=14))
        )
        .add_prefix("c")
        .astype(str)
        for least in (1, 10, 10)
    )
    found = attack_release(release, members, others, ["c0", "c1"], sensitive=["c2"]).to_json()
    json.dumps(found, allow_nan=False)
    low, high = found["membership_auc_interval"]
    assert 0 <= low <= found["membership_auc"] <= high <= 1


def test_the_area_is_scikit_learns_and_its_interval_holds_the_truth():
    rng, is_member, held = np.random.default_rng(0), np.arange(300) < 100, 0
    for _ in range(300):
        scores = rng.normal(is_member * np.sqrt(2) * 0.5244)  # An area of 0.7.
        area = area_under_curve(scores, is_member)
        held += area.low <= 0.7 <= area.high
    assert 0.91 < held / 300 < 0.99
    tied = scores.round()
    assert area_under_curve(tied, is_member).value == pytest.approx(roc_auc_score(is_member, tied))


def test_a_constant_score_finds_as_many_members_as_it_accuses_others():
    assert true_positives(np.zeros(900), np.arange(900) < 300).value == pytest.approx(0.01)


ROUNDINGS = {
    "down": lambda ages: ages // 5 * 5,
    "up": lambda ages: -(-ages // 5) * 5,
    "nearest": lambda ages: (ages + 2) // 5 * 5,
    "middle": lambda ages: ages // 10 * 10 + 4.5,
}


@pytest.mark.parametrize("way", ROUNDINGS)
def test_rounded_numbers_are_attacked_as_the_bands_that_they_stand_for(way):
    members, others = (own[QI] for own in (MEMBERS, OTHERS))
    release = members.assign(age=ROUNDINGS[way](members["age"].astype(int)).astype(str))
    found = attack_release(release, members, others, QI)
    assert found.kind == "generalized"
    assert found.linkage.members.value == pytest.approx((~release.duplicated(keep=False)).mean())


def test_the_first_of_a_year_is_attacked_as_that_year():
    rng, first = np.random.default_rng(0), np.datetime64("1950-01-01")
    members, others = (
        own[QI].assign(age=(first + rng.integers(9000, size=len(own))).astype(str))
        for own in (MEMBERS, OTHERS)
    )
    release = members.assign(age=members["age"].str[:4] + "-01-01")
    found = attack_release(release, members, others, QI)
    assert found.linkage.members.value == pytest.approx((~release.duplicated(keep=False)).mean())


def test_a_few_medians_are_not_taken_for_rounded_values():
    release = pd.DataFrame({"age": np.repeat(["25", "31", "44", "46", "70"], 100)})
    assert attack_release(release, MEMBERS, OTHERS, ["age"]).kind == "synthetic"


def test_cells_that_were_suppressed_to_blanks_are_attacked_as_stars_are():
    members, others = (own[QI].copy() for own in (MEMBERS, OTHERS))
    members.loc[:15, "age"] = others.loc[:15, "age"] = ""
    is_hidden = ~members.duplicated(keep=False) | (members["age"] == "")
    blank, star = (
        attack_release(members.assign(age=members["age"].mask(is_hidden, own)), members, others, QI)
        for own in ("", "*")
    )
    assert blank.members_proven == star.members_proven > 100
    assert blank.membership_auc == pytest.approx(star.membership_auc, abs=0.02)


@pytest.mark.parametrize("columns", [["pay"], ["pay", "rent"]])
def test_a_median_of_an_odd_class_is_somebody_s_own_value(columns):
    def table(seed):
        rng = np.random.default_rng(seed)
        amounts = {name: 2 * rng.integers(10**6, size=900) for name in columns}
        return pd.DataFrame({"town": [f"t{n}" for n in rng.integers(120, size=900)], **amounts})

    def found(source, statistic):
        towns = source.groupby("town")
        release = source.assign(**towns.transform(statistic))[towns.transform("size") > 1]
        return attack_release(*(own.astype(str) for own in (release, members, others)), [*source])

    members, others, strangers = map(table, range(3))
    towns = members.groupby("town")
    is_middle = (towns.transform("median") == members[columns]).any(axis=1)
    middles = (is_middle & (towns.transform("size") > 1)).sum()
    medians = found(members, "median")
    assert medians.members_proven == middles > 50
    assert medians.records_deduced == (middles if columns == ["pay"] else 0)
    assert found(members, "mean").records_deduced == 0
    harmless = found(strangers, "median")
    assert harmless.members_proven == harmless.records_deduced == 0


def test_noisy_vectors_are_attacked_about_as_well_as_with_the_true_density():
    rng, rows, sigma = np.random.default_rng(0), 1500, 0.25
    images = rng.normal(size=(2 * rows, 3)).round(4)
    vectors = images[:rows] + rng.normal(0, sigma, (rows, 3))
    near = np.exp(-((images[:, None] - vectors) ** 2).sum(axis=2) / (2 * sigma**2))
    best = near @ np.exp((vectors**2).sum(axis=1) / (2 + 2 * sigma**2))
    everyone, names = pd.DataFrame(images, columns=list("abc")).astype(str), ["z1", "z2", "z3"]
    known = KnownMechanism("abc", pd.DataFrame(images, columns=names), sigma**2 * np.eye(3))
    release = pd.DataFrame(vectors, columns=names)
    found = Battery(release, everyone[:rows], everyone[rows:], list("abc"), mechanism=known)
    expected = roc_auc_score(np.arange(2 * rows) < rows, best)
    assert found.membership.auc.value == pytest.approx(expected, abs=0.01)
    assert found.membership.attacker == "likelihood"


def with_pay(table, seed):
    pay = np.random.default_rng(seed).lognormal(10.5, 0.5, len(table)).round()
    return table[["age", "sex"]].assign(pay=pay.astype(str))


@pytest.mark.parametrize("independent", [False, True])
def test_a_column_with_little_noise_is_found_beside_one_with_much(independent):
    members, others, strangers = map(with_pay, (MEMBERS, OTHERS, STRANGERS), range(3))
    rng, source = np.random.default_rng(0), strangers if independent else members
    pay = (source["pay"].astype(float) + rng.uniform(-0.4, 0.4, len(source))).round(2).to_numpy()
    release = source.assign(age=rng.permutation(source["age"]), pay=pay.astype(str))
    everyone = pd.concat([members, others])["pay"].to_numpy(float)
    plain = roc_auc_score(np.arange(3000) < 1500, -abs(everyone[:, None] - pay).min(axis=1))
    attacks = Battery(release, members, others, list(members))
    assert attacks.membership.auc.value == pytest.approx(plain, abs=0.03)
    assert (plain > 0.95) != independent
    assert not [*attacks.blind_spots()]


@pytest.mark.parametrize(
    ("change", "is_blind"),
    [
        (lambda ages: 2025 - ages, True),
        (lambda ages: (ages - ages.mean()) / ages.std(), True),
        (lambda ages: ages + np.random.default_rng(0).laplace(0, 500, len(ages)), False),
    ],
)
def test_numbers_in_other_units_are_a_blind_spot_and_noise_is_not(change, is_blind):
    release = MEMBERS.assign(age=change(MEMBERS["age"].astype(int)).round(3).astype(str))
    spots = [*Battery(release, MEMBERS, OTHERS, QI).blind_spots()]
    assert any("other units" in spot for spot in spots) == is_blind


def test_small_distances_add_up_over_a_persons_rows():
    rng = np.random.default_rng(0)
    values = rng.integers(90, size=(2400, 3))
    rows = (values[:1200] + rng.normal(0, 3, (1200, 3))).round(2)
    release, members, others = (
        pd.DataFrame(own, columns=[*"abc"]).astype(str) for own in (rows, *np.split(values, 2))
    )
    distances = np.linalg.norm(values[:, None] - rows, axis=2).min(axis=1)
    plain = roc_auc_score(np.arange(120) < 60, -distances.reshape(120, 20).sum(axis=1))
    found = Battery(release, members, others, [*"abc"], people=np.arange(2400) // 20).membership
    assert plain > 0.9 and found.auc.value > plain - 0.03


@pytest.mark.parametrize("coordinates", [24, 80])
def test_long_noisy_vectors_are_weighed_as_well_as_by_the_true_density(coordinates):
    rng = np.random.default_rng(0)
    records = rng.normal(0, 1.5, (1200, 8)).round(2)
    axes = np.linalg.qr(rng.normal(size=(coordinates, 8)))[0].T
    rows = records[:600] @ axes + rng.normal(size=(600, coordinates))
    seen = rows @ axes.T
    logs = records @ seen.T - (records**2).sum(axis=1)[:, None] / 2
    ratios = np.exp(logs - (seen**2).sum(axis=1) / 2 * (1 - 1 / (1 + 1.5**2)))
    plain = roc_auc_score(np.arange(1200) < 600, ratios.sum(axis=1))
    table = pd.DataFrame(records).add_prefix("x").astype(str)
    images = pd.DataFrame(records @ axes).add_prefix("z")
    mechanism = KnownMechanism(list(table), images, np.eye(coordinates))
    release = pd.DataFrame(rows).add_prefix("z")
    attacks = Battery(release, table[:600], table[600:], list(table), mechanism=mechanism)
    assert plain > 0.65 and attacks.membership.auc.value > plain - 0.03


def _spelt_month(number):
    return f"{2000 + number // 12}-{number % 12 + 1:02}"


def _spelt_level(number):
    return "level " + chr(ord("a") + number % 26) + chr(ord("a") + number // 26)


@pytest.mark.parametrize("spelt", [_spelt_month, _spelt_level])
def test_both_ends_of_a_tight_range_of_months_or_levels_are_deduced(spelt):
    rng = np.random.default_rng(0)
    members, others = (
        pd.DataFrame({"x": rng.integers(0, 200, 400), "town": rng.choice(list("abcd"), 400)})
        for _ in range(2)
    )
    members = members.sort_values(["town", "x"], ignore_index=True)
    classes = members.groupby(["town", members.index // 5])["x"]
    release = members.assign(low=classes.transform("min"), high=classes.transform("max"))
    wide = release[release["low"] < release["high"]]
    records = wide[(wide["x"] == wide["low"]) | (wide["x"] == wide["high"])].drop_duplicates(
        ["x", "town"]
    )

    def label(low, high):
        if low == high:
            return spelt(low)
        if spelt is _spelt_month:
            return f"[{spelt(low)}, {spelt(high)}]"
        return "{" + "|".join(map(spelt, range(low, high + 1))) + "}"

    release = members.assign(x=list(map(label, release["low"], release["high"])))
    members, others = (own.assign(x=own["x"].map(spelt)) for own in (members, others))
    found = attack_release(release, members, others, ["x", "town"])
    assert found.records_deduced == len(records) > 100


@pytest.mark.parametrize(("offset", "is_blurred"), [(10**14, False), (10**17, True)])
def test_numbers_that_floats_cannot_tell_apart_are_a_blind_spot(offset, is_blurred):
    members, others = (
        own.assign(age=[str(offset + int(age)) for age in own["age"]]) for own in (MEMBERS, OTHERS)
    )
    assert (members["age"].astype(float).nunique() < members["age"].nunique()) == is_blurred
    spots = Battery(members, members, others, QI).blind_spots()
    assert any("15th digit" in spot for spot in spots) == is_blurred


def test_a_target_is_inferred_from_noisy_vectors_as_well_as_by_a_plain_classifier():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1600).round(3)
    table = pd.DataFrame({"x": x.astype(str), "y": np.where(x > 0, "a", "b")})
    images = pd.DataFrame({"z": np.sign(x)})
    answers = np.where(rng.random(800) < 0.7, rng.choice(["a", "b"], 800), table["y"][:800])
    release = (images[:800] + rng.normal(0, 2, (800, 1))).assign(y=answers)
    # The few rows that are nearest to each image happen to have answered falsely.
    for image, false in ((1, "b"), (-1, "a")):
        release.loc[(release["z"] - image).abs().nsmallest(5).index, "y"] = false
    means = release.groupby("y")["z"].mean()
    plain = np.where(images["z"] > means.mean(), means.idxmax(), means.idxmin()) == table["y"]
    mechanism = KnownMechanism(["x"], images, 4 * np.eye(1))
    found = Battery(release, table[:800], table[800:], ["x"], sensitive=["y"], mechanism=mechanism)
    assert found.run().inference["y"].members.value >= plain[:800].mean() - 0.02 > 0.9


@pytest.mark.parametrize("common", [list("abcdefghijkl"), ["no", "no", "no", ""]])
def test_a_rare_value_is_suspected_among_many_others_and_beside_blanks(common):
    def table(seed):
        rng = np.random.default_rng(seed)
        ill = np.where(rng.random(4000) < 0.02, "rare", rng.choice(common, 4000))
        return pd.DataFrame({"street": [f"s{n}" for n in rng.integers(150, size=4000)], "ill": ill})

    members, others = table(0), table(1)
    known = members[members["ill"] != ""]
    counts = pd.crosstab(known["street"], known["ill"])
    suspected = (counts / counts.sum()).idxmax(axis=1) == "rare"
    found = anonopt.attack(members, members=members, others=others, qi="street", sensitive="ill")
    counted = members.query("ill == 'rare'")["street"].map(suspected).mean()
    assert counted > 0.3
    assert found.rare_inference["ill"].members.value == pytest.approx(counted, abs=0.02)
