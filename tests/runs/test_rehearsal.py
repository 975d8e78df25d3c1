"""Attacks that a run rehearses on itself, and the limit on membership that it can be held to."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import anonopt
from anonopt import extend
from anonopt.commands.registry import make_job
from anonopt.engine.tuner import Tuner
from anonopt.runs.rehearsal import Stage
from tests.attacks.people import QI, coarse, people, tight
from tests.toys import command

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
MEMBERS, OTHERS = people(3000, 0), people(3000, 1)
LOCAL = {"recoding": "local", "evaluations": 40, "jobs": 1}


def full_size(release, qi=QI):
    return anonopt.attack(release, members=MEMBERS, others=OTHERS, qi=qi)


def own_operator(publish, claims=lambda frame: ()):
    class Own(extend.Operator):
        space = extend.Space([extend.Bit("unused")])

        def __init__(self, frame):
            self.frame = frame

        def evaluate(self, genomes):
            return extend.Scores(np.zeros(len(genomes)), np.zeros(len(genomes)))

        def release(self, plan):
            return extend.Release(table=publish(self.frame)[QI], claims=claims(self.frame))

    return Own


def test_tight_labels_are_attacked_unasked_and_the_rehearsal_predicts_the_full_attack(tmp_path):
    result = anonopt.anonymize(MEMBERS, QI, labels="free", out=tmp_path / "run", **LOCAL)
    stored = json.loads((tmp_path / "run/result.json").read_text())["measures"]["attacks"]
    found = full_size(result)
    assert stored.keys() == {*found.to_json(), "deduced_from", "assumption"}
    # Tight labels tell more of half a small table than of all of it.
    assert -0.02 < stored["membership_auc"] - found.membership_auc < 0.06
    assert stored["records_deduced"] == found.records_deduced > 0
    assert "Membership AUC" in repr(result)
    assert repr(result).startswith("At risk")


def test_other_labels_are_attacked_only_if_asked_and_that_changes_nothing():
    plain, attacked = (
        anonopt.anonymize(MEMBERS[:600], QI, evaluations=30, attack=own) for own in (False, True)
    )
    assert "attacks" not in plain.measures
    assert attacked.measures["attacks"]["membership_auc"] < 0.62
    assert attacked.table.equals(plain.table)
    assert attacked.guarantee == plain.guarantee


def test_a_persons_rows_are_on_one_side_of_a_rehearsal():
    visits = MEMBERS[:200].assign(id=[f"p{row % 50}" for row in range(200)])
    job = make_job("anonymize", {"qi": QI, "person": "id"})
    members, others = Stage(job.method, job.options, job.load(visits), Tuner()).split(0, 2)
    assert (members.sum(), others.sum()) == (100, 100)
    assert not set(visits["id"][members]) & set(visits["id"][others])


def test_a_summary_says_that_the_release_may_pass_the_limit_that_its_rehearsal_met():
    options = {"recoding": "levels", "evaluations": 30, "jobs": 1}
    result = anonopt.anonymize(MEMBERS[:300], QI, max_membership=0.8, **options)
    assert result.measures["attacks"]["members"] < 300
    assert "this release may tell more, even above a limit" in " ".join(repr(result).split())


@pytest.mark.parametrize("rows_each", [1, 3])
def test_an_attack_on_a_table_says_that_it_knew_one_row_of_a_person(rows_each):
    ids = [f"p{row // rows_each}" for row in range(90)]
    members, others = MEMBERS[:90].assign(id=ids), OTHERS[:90].assign(id=ids)
    found = anonopt.attack(coarse(members)[QI], members=members, others=others, qi=QI, person="id")
    assert any("one row of each id" in own for own in found.warnings) == (rows_each > 1)


def test_a_rehearsal_that_fails_is_owned_up_to_and_stops_nothing():
    result = extend.tune(own_operator(lambda frame: coarse(frame.loc[range(500)])), MEMBERS[:500])
    assert len(result.table) == 500
    assert "attacks" not in result.measures
    assert "could not be rehearsed" in result.warnings[-1]


def test_under_epsilon_a_rehearsal_is_for_the_owner_alone(tmp_path):
    options = {"keep": ["sex", "job"], "epsilon": 1, "delta": 1e-6, "evaluations": 2}
    result = anonopt.synthesize(MEMBERS, attack=True, out=tmp_path / "run", **options)
    assert result.measures["attacks"]["membership_auc"] < 0.56
    for published in (tmp_path / "run/release").iterdir():
        assert "AUC" not in published.read_text()
    with pytest.raises(anonopt.InputError, match="cannot be used with epsilon"):
        anonopt.synthesize(MEMBERS, max_membership=0.6, **options)


def test_blending_hides_members_for_less_loss_than_a_greater_k():
    plain, blended, greater = (
        anonopt.anonymize(MEMBERS, QI, **LOCAL | own)
        for own in ({"k": 3}, {"k": 3, "blending": 1.5}, {"k": 8})
    )
    assert full_size(blended).membership_auc < full_size(plain).membership_auc - 0.04
    assert blended.measures["loss"] < greater.measures["loss"]


def test_a_limit_holds_against_people_whom_the_run_never_saw():
    result = anonopt.anonymize(MEMBERS, QI, k=2, max_membership=0.6, **LOCAL)
    assert result.measures["attacks"]["chosen"]["blending"] > 0
    assert 0.53 < full_size(result).membership_auc <= 0.6
    assert result.guarantee.verified
    assert "AUC" not in result.guarantee.statement
    assert result.guarantee.limits[0].startswith("Membership was measured, not proven.")


def test_tight_labels_may_give_way_to_a_greater_k_or_to_safe_ones():
    job = make_job("anonymize", {"qi": QI, "labels": "free", "recoding": "local"})
    raised, loosened = job.method.dials(job.options)
    assert (raised(0), raised(1)) == ({}, {"k": 10})
    assert loosened(1) == {"labels": None, "blending": 1}


def test_a_limit_that_is_met_already_changes_nothing():
    result = anonopt.anonymize(MEMBERS, QI, k=20, evaluations=30, max_membership=0.7)
    assert result.measures["attacks"]["chosen"] == {}
    assert result.guarantee.parameters["k"] == 20


def test_attackers_work_out_a_kept_column_that_follows_from_what_they_know():
    rng = np.random.default_rng(0)
    start, stay = rng.integers(0, 200, 1500), rng.integers(1, 30, 1500)
    table = pd.DataFrame({"start": start, "end": start + stay, "stay": stay})
    options = {"k": 10, "evaluations": 30, "jobs": 1, "attack": True}
    attacks = anonopt.anonymize(table, "start,end", keep="stay", **options).measures["attacks"]
    without = anonopt.anonymize(table, "start,end", **options).measures["attacks"]
    assert attacks["known"] == ["start", "end", "stay"]
    assert attacks["membership_auc"] > without["membership_auc"] + 0.05


def test_a_table_too_small_to_show_the_limit_is_refused():
    with pytest.raises(anonopt.RequirementError, match="too few"):
        anonopt.anonymize(MEMBERS[:100], QI, max_membership=0.55)


def test_a_sample_is_drawn_in_secret_and_the_recipient_is_told():
    operator = own_operator(lambda frame: tight(frame, k=10))
    first, second = (extend.tune(operator, MEMBERS, max_membership=0.65, seed=1) for _ in "ab")
    share = first.measures["attacks"]["sampled_share"]
    assert len(first.table) == pytest.approx(share * len(MEMBERS), abs=1) and share < 0.9
    assert not first.table.equals(second.table)
    assert any("secret random" in limit for limit in first.guarantee.limits)


def test_the_rows_that_were_not_drawn_are_not_said_to_be_published(tmp_path):
    operator = own_operator(lambda frame: tight(frame, k=10))
    result = extend.tune(operator, MEMBERS, max_membership=0.65, out=tmp_path / "run")
    package = json.loads((tmp_path / "run/release/datapackage.json").read_text())
    assert package["rowsRemoved"] == len(MEMBERS) - len(result.table) > 0
    datasheet = (tmp_path / "run/release/datasheet.md").read_text()
    assert f"sample of {len(result.table):,} of the input's 3,000 rows" in datasheet
    assert "rows of the input are published" not in datasheet
    assert "This release itself was not attacked" in datasheet


def test_tight_labels_spell_out_records_though_a_small_rehearsal_cannot_show_it():
    table = pd.DataFrame({"age": [20, 21, 22, 23, 24] * 5 + [60, 63, 66, 69, 77], "sex": "F"})
    result = anonopt.anonymize(table, ["age", "sex"], labels="free", **LOCAL)
    assert "[60, 77]" in set(result.table["age"])
    assert result.measures["attacks"]["records_deduced"] >= 2
    assert result.measures["attacks"]["deduced_from"] == "release"


def test_a_sample_of_bare_records_does_not_pass_though_its_area_would():
    table = MEMBERS.assign(age=np.arange(len(MEMBERS)).astype(str))
    # A third of them, published as they are, gives an area of 0.67.
    with pytest.raises(anonopt.RequirementError, match="at 1% false alarms"):
        extend.tune(own_operator(lambda frame: frame), table, max_membership=0.72)


def test_labels_that_attackers_cannot_read_do_not_pass_for_safe():
    operator = own_operator(
        lambda frame: frame.assign(town="near " + frame["town"].shift().bfill())
    )
    with pytest.raises(anonopt.InputError, match="cannot be checked"):
        extend.tune(operator, MEMBERS[:1000], max_membership=0.7)


@pytest.mark.parametrize("start", [10_000, np.datetime64("1900-01-01")])
def test_values_that_were_only_shifted_do_not_pass_for_safe(start):
    values = start + np.random.default_rng(0).integers(40_000, size=600)
    table = MEMBERS[:600].assign(age=values.astype(str), town="Ayr", job="cook")

    def shifted(frame):
        ages = frame["age"].to_numpy().astype(values.dtype) + 777
        return frame.assign(age=ages.astype(str))

    # Whoever takes 777 off has every member's own value.
    with pytest.raises(anonopt.RequirementError, match="No release was found"):
        extend.tune(own_operator(shifted), table, max_membership=0.7)


def test_made_up_rows_that_tell_more_at_full_size_are_not_given_their_rehearsals_auc():
    rng = np.random.default_rng(0)
    members, others = (
        pd.DataFrame(rng.integers(20, size=(2400, 2)), columns=["x", "y"]).astype(str)
        for _ in range(2)
    )

    class Common(own_operator(None)):
        def release(self, plan):
            common = self.frame[self.frame.groupby(["x", "y"])["x"].transform("size") >= 7]
            return extend.Release(table=common.reset_index(drop=True), artificial=True)

    result = extend.tune(Common, members, attack=True)
    found = [len(own.merge(result.table.drop_duplicates())) / 2400 for own in (members, others)]
    assert result.measures["attacks"]["membership_auc"] > 0.5 + (found[0] - found[1]) / 2 - 0.03


def test_a_front_begins_at_the_k_that_meets_the_limit(tmp_path):
    MEMBERS.to_csv(table := tmp_path / "table.csv", index=False)
    options = {"k": "1..60", "evaluations": 200, "max_membership": 0.6, "jobs": 1}
    front = anonopt.front(table, QI, out=tmp_path / "front", **options)
    assert front.points["k"].min() > 1
    assert command("pick", tmp_path / "front", "-k", 1, "--out", tmp_path / "point") == 0
    assert full_size(tmp_path / "point").membership_auc < 0.61
    assert "measured, not proven" in (tmp_path / "point/release/datasheet.md").read_text()


def test_a_point_of_a_joint_front_is_attacked_itself_and_held_to_the_limit(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1200, 4)).round(3), columns=[*"abcd"])
    table["age"] = rng.integers(20, 80, 1200)
    table["stay"] = rng.integers(9, size=1200)
    # Whoever knows an age knows this too, so its vector tells which ages a class holds.
    table["due"] = (65 - table["age"]) * 12
    table[:600].to_csv(file := tmp_path / "table.csv", index=False)
    options = {"project": ["a", "b", "due"], "keep": "stay", "max_leak": 1, "evaluations": 20}
    front = anonopt.front(
        file, ["age"], "5..6", max_membership=0.8, jobs=1, out=tmp_path / "front", **options
    )
    point = front.pick(5)
    attacks = point.measures["attacks"]
    found = anonopt.attack(point, members=table[:600], others=table[600:], qi=["age", "due"])
    assert attacks["known"] == ["age", "due"] and attacks["limit"] == 0.8
    assert attacks["membership_auc"] == pytest.approx(found.membership_auc, abs=0.06)
    assert "not attacked" not in " ".join(point.guarantee.limits)
    assert command("pick", tmp_path / "front", "-k", 5, "--out", tmp_path / "point") == 0
    stored = json.loads((tmp_path / "point/result.json").read_text())["measures"]["attacks"]
    assert stored["known"] == ["age", "due"]


def test_a_point_of_a_joint_front_that_shows_its_members_is_refused(tmp_path, capsys):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 4)).round(6), columns=["pay", *"abc"])
    table["tax"] = (table["pay"] * 0.3).round(7)
    table.to_csv(file := tmp_path / "table.csv", index=False)
    options = {"project": [*"abc"], "keep": "tax", "max_leak": 1, "evaluations": 20, "jobs": 1}
    point = anonopt.front(file, ["pay"], "5..6", out=tmp_path / "front", **options).pick(5)
    assert point.measures["attacks"]["membership_auc"] > 0.7
    front = json.loads((stored := tmp_path / "front/front.json").read_text())
    front["rehearsal"]["measures"]["limit"] = 0.65
    stored.write_text(json.dumps(front))
    assert command("pick", tmp_path / "front", "-k", 5, "--out", tmp_path / "point") == 1
    assert "past the front's limit" in capsys.readouterr().err
    assert not (tmp_path / "point/release").exists()


def test_a_projection_is_held_to_the_limit():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 7)).round(3), columns=[*"abcdefg"])
    table["y"] = table["b"] + table["c"] > 0
    members, options = table[:1500], {"keep_rest": True, "evaluations": 60, "jobs": 1}
    result = anonopt.project(members, private="a", target="y", max_membership=0.6, **options)
    found = anonopt.attack(result, members=members, others=table[1500:], qi=[*"abcdefg"])
    assert found.kind == "projected"
    assert found.membership_auc < 0.61
    # With so few rows, chance moves the difference of the two figures by 0.02.
    assert result.measures["attacks"]["membership_auc"] == pytest.approx(
        found.membership_auc, abs=0.08
    )


def test_the_gate_checks_an_attack_limit():
    claim = extend.AttackLimit(QI, 0.6)

    def released(publish, claim=claim):
        return extend.tune(own_operator(publish, lambda frame: [claim]), MEMBERS[:1500])

    assert released(lambda frame: coarse(claim.members(frame))).guarantee.verified
    with pytest.raises(anonopt.VerificationError, match="tell its members"):
        released(lambda frame: tight(claim.members(frame)))
    with pytest.raises(anonopt.VerificationError, match="held out"):
        released(coarse)
    with pytest.raises(anonopt.VerificationError, match="tell its members"):
        released(claim.members, replace(claim, artificial=True))


def hiding_pay(claim, artificial=False):
    class Own(extend.TableOperator):
        space = extend.Space([extend.Bit("unused")])

        def __init__(self, frame):
            self.artificial = artificial

        def simulate(self, genes, rows, rng=None):
            return rows if artificial else rows.assign(pay="*")

        def publish(self, genes, rows):
            rows = claim.members(rows) if isinstance(claim, extend.AttackLimit) else rows
            return extend.Release(table=self.simulate(genes, rows), claims=[claim] if claim else [])

    return Own


PAY = pd.DataFrame({"pay": np.random.default_rng(0).integers(20_000, 90_000, 600), "town": "a"})
BY_PAY = {"qi": ["pay"], "keep_rest": True, "objective": "marginals", "jobs": 1}


def test_an_attack_limit_counts_a_column_that_follows_from_what_is_known():
    operator = hiding_pay(extend.AttackLimit(["pay"], 0.65))
    assert extend.tune(operator, PAY, **BY_PAY).guarantee.verified
    monthly = PAY.assign(monthly=(PAY["pay"] / 12).round(2))
    assert monthly["monthly"].nunique() > 590
    with pytest.raises(anonopt.VerificationError, match="tell its members"):
        extend.tune(operator, monthly, **BY_PAY)


def publishing(change, claim=None):
    class Own(hiding_pay(claim)):
        def simulate(self, genes, rows, rng=None):
            return change(rows)

    return Own


def test_a_column_under_a_new_name_does_not_pass_for_harmless():
    def renamed(rows):
        return rows.assign(pay="*", wage="£" + rows["pay"])

    with pytest.raises(anonopt.VerificationError, match="cannot read 'wage'"):
        extend.tune(publishing(renamed, extend.AttackLimit(["pay"], 0.65)), PAY, **BY_PAY)
    result = extend.tune(publishing(renamed), PAY, **BY_PAY)
    assert "attacks" not in result.measures
    assert "what leaks is not known" in result.warnings[-1]


def test_a_plug_in_s_column_is_attacked_though_it_has_no_role():
    table = PAY.assign(monthly=(PAY["pay"] / 12).round(2))
    result = extend.tune(hiding_pay(None), table, **BY_PAY | {"keep_rest": False})
    assert result.table["monthly"].nunique() > 590
    assert result.measures["attacks"]["membership_auc"] > 0.95


def test_a_plug_in_s_whole_numbers_are_attacked_as_they_are_written():
    operator = publishing(lambda rows: rows.assign(pay=rows["pay"].astype(int)))
    assert extend.tune(operator, PAY, **BY_PAY).measures["attacks"]["membership_auc"] > 0.95


def test_an_attack_limit_reads_a_column_of_which_a_few_cells_are_hidden():
    rng = np.random.default_rng(0)
    county, ward = rng.integers(0, 200, 600), rng.choice([*"ab"], 600)
    table = pd.DataFrame(
        {"county": [f"k{own}" for own in county], "age": rng.integers(20, 80, 600)}
    )
    table["clinic"] = table["county"] + ward
    assert len(table[["clinic", "age"]].drop_duplicates()) > 580

    def hidden(rows):
        return rows.assign(county="*", clinic=rows["clinic"].mask(rows.index % 50 == 0, "*"))

    operator = publishing(hidden, extend.AttackLimit(["county", "age"], 0.65))
    with pytest.raises(anonopt.VerificationError, match="tell its members"):
        extend.tune(operator, table, **BY_PAY | {"qi": ["county", "age"]})


def test_the_datasheet_says_that_an_attack_limit_holds_rows_out_by_lot(tmp_path):
    extend.tune(hiding_pay(extend.AttackLimit(["pay"], 0.65)), PAY, **BY_PAY).save(tmp_path / "run")
    text = (tmp_path / "run/release/datasheet.md").read_text()
    assert "120 of the input's 600 rows (20.0%) were removed. A fifth of the rows were held" in text


def test_a_plug_in_s_k_is_not_said_to_have_been_searched_for_what_undoes_it(tmp_path):
    claim = extend.ClassRequirements(["pay"], extend.Requirement(k=5))
    result = extend.tune(hiding_pay(claim), PAY, **BY_PAY)
    result.save(tmp_path / "run")
    pages = [(tmp_path / "run" / n).read_text() for n in ("report.html", "release/datasheet.md")]
    assert all("did not look for such columns" in text for text in (repr(result), *pages))


def test_what_follows_from_a_column_that_only_a_claim_names_is_attacked():
    table = PAY.assign(tax=PAY["pay"] / 4)
    assert table["tax"].nunique() > 590
    claim = extend.ClassRequirements(["pay"], extend.Requirement(k=5))
    result = extend.tune(hiding_pay(claim), table, objective="marginals", jobs=1)
    assert result.measures["attacks"]["membership_auc"] > 0.95
    assert repr(result).startswith("At risk")


def test_the_datasheet_does_not_vouch_for_rows_that_a_plug_in_calls_artificial(tmp_path):
    extend.tune(hiding_pay(None, artificial=True), PAY, **BY_PAY).save(tmp_path / "run")
    assert set(pd.read_csv(tmp_path / "run/release/table.csv")["pay"]) == set(PAY["pay"])
    datasheet = (tmp_path / "run/release/datasheet.md").read_text()
    assert "may be copies" in datasheet and "none is a person's record" not in datasheet


def test_the_summary_says_what_a_median_shows():
    result = anonopt.anonymize(PAY, ["pay"], 5, medians=["pay"], evaluations=20, jobs=1)
    assert "often one person's exact value" in repr(result)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_one_person_is_too_few_to_rehearse_on():
    table = pd.DataFrame({"age": [30, 31, 32], "id": "a"})
    result = anonopt.anonymize(table, ["age"], 1, person="id", attack=True, evaluations=50, jobs=1)
    assert "too few people" in " ".join([repr(result), *result.warnings])


def test_a_rehearsal_does_not_pass_its_deduced_records_off_as_the_releases():
    rows = [(age, sex) for age in (30, 31, 32) for sex in "FM"] * 30 + [(63, "F")] * 3
    rows += [(age, sex) for age in (61, 68) for sex in "FMMXX"]
    table = pd.DataFrame(rows, columns=["age", "sex"])
    options = {"max_suppression": 0.05, "evaluations": 2000, "jobs": 1, "attack": True}
    result = anonopt.anonymize(table, ["age", "sex"], 5, **options)
    assert "Records deduced, in the rehearsal only" in repr(result)


@pytest.mark.parametrize("k", [3, 60])
def test_means_that_prove_most_members_head_the_summary(k):
    amounts = np.random.default_rng(0).integers(10**6, size=(600, 3))
    frame, options = pd.DataFrame(amounts, columns=[*"abc"]), {"evaluations": 5, "jobs": 1}
    found = anonopt.anonymize(frame, "a,b,c", k, recoding="clusters", attack=True, **options)
    alarms = [line for line in repr(found).splitlines() if line.startswith("At risk")]
    assert any("a register of everyone proved" in line for line in alarms) == (k == 3)
    assert "means of small groups can prove" in repr(found)


def evenly_spread(rows, seed):
    """1,500 of these just fill classes of 5 by age, sex and job, and a part of them do not."""
    rng = np.random.default_rng(seed)
    sizes = {"sex": 2, "county": 20, "job": 8}
    kinds = {name: rng.integers(size, size=rows) for name, size in sizes.items()}
    return ("x" + pd.DataFrame(kinds).astype(str)).assign(age=rng.integers(72, size=rows))


@pytest.mark.parametrize("asked", [{"attack": True, "blending": 0.55}, {"max_membership": 0.6}])
def test_a_whole_table_may_tell_more_than_any_rehearsal_of_a_part(asked):
    members, others = evenly_spread(1500, 0), evenly_spread(6000, 1)
    options = {"recoding": "cells", "evaluations": 40, "jobs": 1, **asked}
    result = anonopt.anonymize(members, list(members), 5, **options)
    real = anonopt.attack(result, members=members, others=others, qi=list(members)).membership_auc
    assert real - 0.04 < result.measures["attacks"]["membership_auc"]
    assert real <= asked.get("max_membership", 1)


def test_a_picked_point_counts_the_records_that_it_spells_out_itself(tmp_path):
    point = anonopt.front(MEMBERS[:1200], QI, "5..6", labels="free", **LOCAL).pick(5)
    found = anonopt.attack(point, members=MEMBERS[:1200], others=OTHERS[:1200], qi=QI)
    assert point.measures["attacks"]["records_deduced"] == found.records_deduced > 0
    assert f"{found.records_deduced:,} exact records can be deduced" in repr(point)
    point.save(tmp_path / "point")
    assert "not counted on this release" not in (tmp_path / "point/report.html").read_text()


def test_a_picked_point_may_tell_more_than_the_rehearsal_of_its_front():
    """The whole table just fills classes of 3 with exact values, and a part of it does not."""
    rng, qi = np.random.default_rng(0), ["age", "region"]
    everyone = pd.DataFrame(rng.integers([20, 0], [70, 10], (6000, 2)), columns=qi).astype(str)
    members = everyone[:3000]
    options = {"recoding": "levels", "evaluations": 40, "jobs": 1}
    point = anonopt.front(members, qi, "3..20", attack=True, **options).pick(3)
    sizes = point.table.astype(str).value_counts(qi)
    scores = sizes.reindex(pd.MultiIndex.from_frame(everyone), fill_value=0).to_numpy()
    real = 0.5 + np.sign(scores[:3000, None] - scores[3000:]).mean() / 2
    assert point.measures["attacks"]["membership_auc"] == pytest.approx(real, abs=0.03)
    said = repr(point).split("estimated to tell who is in the table with an AUC of ")[1]
    assert abs(float(said[:4]) - real) < 0.03
    limited = anonopt.front(members, qi, "3..20", max_membership=0.6, **options)
    with pytest.raises(anonopt.RequirementError, match="pick a greater k"):
        limited.pick(3)
    assert limited.pick(20).measures["attacks"]["limit"] == 0.6


def test_a_column_that_only_the_whole_table_can_publish_exactly_is_held_to_the_limit():
    rng = np.random.default_rng(1)
    # Every area just fills k, and so no part of the table does.
    areas = [f"Z{area:03}" for area in range(300)]
    members = pd.DataFrame({"area": np.repeat(areas, rng.poisson(8, 300).clip(5))})
    others = pd.Series(rng.choice(areas, 20_000))
    options = {"recoding": "levels", "k": 5, "max_suppression": 0, "evaluations": 20}
    options["hierarchies"] = {"area": [[area, f"{area[:2]}**", "*"] for area in areas]}

    def by_counts(**limit):
        counts = anonopt.anonymize(members, ["area"], **options, **limit).table.value_counts("area")
        ours, theirs = (own.map(counts).fillna(0) for own in (members["area"], others))
        return roc_auc_score([1] * len(ours) + [0] * len(theirs), [*ours, *theirs])

    assert by_counts(max_membership=0.56) <= 0.56 < by_counts() - 0.015
