"""Nothing reaches a release but through the ledger, and the ledger keeps to the budget."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt import InputError, VerificationError
from anonopt.hierarchy import build_hierarchy
from anonopt.operators.synthetic import method
from anonopt.operators.synthetic.operator import Synthesis
from anonopt.privacy.noise import SimulatedRandomness
from anonopt.release import gate
from anonopt.streaming import sources
from anonopt.tables.schema import ColumnSchema
from benchmarks.synthetic_audit import Transcript, audited_epsilon, noise_scaled
from tests.operators.synthetic.patients import cells, patients, synthesized
from tests.toys import command, contents


def visits(people=1500, seed=0):
    table = patients(people, seed).assign(id=[f"p{n}" for n in range(people)])
    return table.loc[table.index.repeat(2)].reset_index(drop=True)


@pytest.mark.parametrize("person", [None, "id"])
def test_given_the_same_noisy_answers_any_other_table_gives_the_same_release(tmp_path, person):
    """So the rows decide nothing else: no count, kind, category, bound, format, note or setting."""
    one = visits().assign(born=np.datetime64("1980-01-01") + np.arange(3000), note="")
    other = pd.DataFrame(
        {
            "age": ["1e300", "n/a", "old"],
            "ill": ["1", "2.50", ""],
            "ward": ["=1+1", "2020-01-01", "?"],
            "town": pd.Categorical(["Secret", "Secret", "Hidden"], ordered=True),
            "id": ["x", "x", ""],
            "born": [0.123456, np.nan, -5],
            "note": pd.to_datetime(["2001-02-03"] * 3),
        }
    )
    transcript, runs = Transcript(), []
    for table in (one, other):
        with transcript.run():
            result = synthesized(table, person=person, target="ill", evaluations=3)
        runs.append((contents(result.save(tmp_path / str(len(runs))) / "release"), result.plan))
    assert runs[0] == runs[1]


@pytest.mark.parametrize("person", [None, "id"])
def test_one_person_moves_no_answer_by_more_than_its_sensitivity(monkeypatch, person):
    asked = []
    for original in (method.Ledger.counts, method.Ledger.choice, method.Ledger.values):

        def spy(self, about, exact, *cost, honest=original):
            answer = honest(self, about, exact, *cost)
            asked.append((self.draws[-1], pd.Series(exact, dtype=float)))
            return answer

        monkeypatch.setattr(method.Ledger, original.__name__, spy)
    odd = {"age": 79, "ill": "no", "ward": "east", "town": "Cork", "id": "her"}
    table, transcript = visits(), Transcript()
    for own in (table, pd.concat([pd.DataFrame([odd] * (50 if person else 1)), table])):
        with transcript.run():
            synthesized(own, person=person, keep="age,ill,ward,town", target="ill")
    paid = [own for own in asked if any(own[0] is d for d, _ in transcript.answers)]
    again = [own for own in asked[len(asked) // 2 :] if any(own[0] == d for d, _ in paid)]
    used = []
    for (draw, one), (_, other) in zip(paid, again, strict=True):
        moved = one.sub(other, fill_value=0)
        used.append(
            np.linalg.norm(moved, np.inf if draw.kind == "choice" else 2) / draw.sensitivity
        )
    assert max(used) == 1


def test_an_audit_passes_the_mechanism_and_catches_it_with_half_the_noise():
    assert 8 < audited_epsilon(20, 70)[0] <= 20
    with noise_scaled(Fraction(1, 2)):
        assert audited_epsilon(20, 140)[0] > 20


def test_what_one_person_holds_never_appears_even_with_next_to_no_noise(tmp_path):
    table = visits(300)
    lone = pd.DataFrame([{"age": 30, "ill": "no", "ward": "Leprosy", "town": "Ayr", "id": "her"}])
    for rows, options in ((1, {}), (400, {"person": "id", "rows_per_person": 400})):
        result = synthesized(pd.concat([table, *[lone] * rows]), 1e6, **options)
        release = contents(result.save(tmp_path / str(rows)) / "release")
        assert not any(b"Leprosy" in content for content in release.values())
        assert (result.table["ward"] == "(other)").sum() == pytest.approx(rows, rel=0.05, abs=1)


def test_a_hierarchy_is_not_widened_by_the_rows():
    made = cells(patients(), hierarchies={"town": [["Ayr", "*"], ["Bath", "*"]]})
    assert set(made["town"]) == {"Ayr", "Bath", "(other)"}


def test_hierarchies_that_were_made_from_the_rows_are_not_public(tmp_path):
    table = patients(1000)
    table.loc[0, "town"] = "Derby"
    anonopt.inspect(table).export_hierarchies(tmp_path / "trees")
    anonopt.anonymize(table, "town", k=2, recoding="levels", jobs=1, out=tmp_path / "run")
    built = {"town": build_hierarchy("town", table["town"])}
    for source in (tmp_path / "trees", tmp_path / "run" / "hierarchies", built):
        result = synthesized(table, keep="town", hierarchies=source)
        assert "Derby" not in result._release.claims[0].public["town"]
        assert "do not count as public" in " ".join(result.warnings)
    with pytest.raises(InputError, match="do not count as public"):
        anonopt.network_histogram(
            table, column="town", users=9, epsilon=1, delta=1e-9, hierarchies=tmp_path / "trees"
        )
    (tmp_path / "trees" / "town.csv.private").unlink()
    result = synthesized(table, keep="town", hierarchies=tmp_path / "trees")
    assert "Derby" in result._release.claims[0].public["town"]


def test_a_person_counts_for_at_most_the_cap_and_rows_of_nobody_not_at_all():
    heavy = patients(3000).assign(town="Derby", id=["Her", "her ", ""] * 1000)
    result = synthesized(pd.concat([visits(), heavy]), person="id")
    assert result.plan["rows_per_person"] == 2
    assert len(result.table) == pytest.approx(3000, abs=100)
    assert "Derby" not in set(result.table["town"])
    assert "id" not in result.table
    assert "2,998 rows were not counted" in " ".join(result.warnings)


def test_the_gate_checks_the_ledger_the_cap_and_the_cells():
    result = synthesized(visits(), person="id")
    release, table = result._release, result.table.astype(str)
    [claim] = release.claims

    def check(cells=table, **changed):
        gate.check(replace(release, claims=[replace(claim, **changed)]), cells, result._data)

    check()
    with pytest.raises(VerificationError, match="does not give"):
        check(epsilon=2.99)
    with pytest.raises(VerificationError, match="does not give"):
        check(delta=1e-10)
    for column in ("town", "age"):
        with pytest.raises(VerificationError, match="neither public nor paid"):
            check(table.assign(**{column: ["Derby", *table[column][1:]]}))
    result._data.frame.loc[:2, "id"] = "p0"
    with pytest.raises(VerificationError, match="more rows than"):
        check()
    last = claim.ledger.draws.pop()
    claim.ledger.draws.append(replace(last, parameter=last.parameter / 4))
    with pytest.raises(VerificationError, match="does not give"):
        check()


def test_seeded_noise_is_never_published(monkeypatch):
    monkeypatch.setattr(method, "SystemRandomness", lambda: SimulatedRandomness(0))
    with pytest.raises(VerificationError, match="operating system"):
        synthesized(patients(1000))


def test_the_private_table_is_refused_as_its_own_public_one():
    with pytest.raises(InputError, match="other people"):
        synthesized(patients(), public=patients())


def test_a_run_that_is_stopped_in_its_search_has_drawn_noise_and_is_not_resumed(
    tmp_path, monkeypatch
):
    def fail(self, genomes):
        raise KeyboardInterrupt

    patients(1000).to_csv(tmp_path / "p.csv", index=False)
    monkeypatch.setattr(Synthesis, "confirm", fail)
    budget = "--epsilon", 3, "--delta", 1e-9, "--evaluations", 1, "--jobs", 1
    assert command(
        "synthesize", tmp_path / "p.csv", "--keep-rest", *budget, "--out", tmp_path / "run"
    )
    with pytest.raises(InputError, match="spend the privacy budget twice"):
        anonopt.resume(tmp_path / "run")


@pytest.mark.parametrize("name", ["visits.csv", "visits.parquet"])
def test_a_streamed_table_gives_the_same_counts(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sources, "STRETCH_BYTES", 20_000)
    table = visits().assign(pay=["1.250,5", " 7,5", ""] * 1000, spare="x")
    table.to_csv(tmp_path / "visits.csv", sep=";", index=False)
    table.to_parquet(tmp_path / "visits.parquet")
    options = {"keep": "age,town,pay", "person": "id", "decimal": ",", "public": patients(99, 1)}
    transcript, made = Transcript(), []
    for stream in (False, True):
        with transcript.run():
            made.append(synthesized(tmp_path / name, stream=stream, **options))
    assert isinstance(made[1]._data.frame["age"].dtype, pd.CategoricalDtype)
    assert transcript.log_chances[0] == transcript.log_chances[1]
    assert made[1].left_out == made[0].left_out == ("ill", "ward", "spare")
    made[1].save(tmp_path / "run")


@pytest.mark.parametrize(("cell", "remedy"), [(b"7,5", "--decimal"), (b"\xe9", "--encoding")])
def test_a_streamed_table_is_not_read_by_a_guess_either(tmp_path, cell, remedy):
    (tmp_path / "t.csv").write_bytes(b"pay;town\n" + b"1.250;Ayr\n" * 200_000 + cell + b";Ayr\n")
    with pytest.raises(InputError, match=remedy):
        synthesized(tmp_path / "t.csv", stream=True)


def test_the_first_person_of_a_file_without_a_header_is_not_published_as_one(tmp_path):
    table = patients()[["town"]].assign(first=["Ann", *["Bo"] * 3999], last=["Lee", *["Li"] * 3999])
    table.to_csv(tmp_path / "t.csv", header=False, index=False)
    with pytest.raises(InputError, match="--columns"):
        synthesized(tmp_path / "t.csv")


@pytest.mark.parametrize("form", ["%Y%m%d %H:%M:%S.%f", "%Y-%m-%d %H:%M:%S", "%Y%m%d %H:%M:%S"])
def test_one_cell_with_nanoseconds_does_not_change_how_other_dates_are_read(form):
    column = ColumnSchema(kind="date", date_format=form)
    dates = [pd.Timestamp(year, 6, 30).strftime(form) for year in (1500, 1677, 2020, 2262, 9999)]
    odd = dates[2].partition(".")[0] + ".123456789"
    alone, beside = column.ends(dates)[0], column.ends([odd, *dates])[0][1:]
    assert alone[2] == 18_443
    np.testing.assert_array_equal(alone, beside)
