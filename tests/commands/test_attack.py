import json

import pytest

import anonopt
from tests.attacks.people import QI, people, tight
from tests.toys import command

MEMBERS, OTHERS = people(600, 0), people(600, 1)


@pytest.fixture
def files(tmp_path):
    MEMBERS.to_csv(tmp_path / "members.csv", index=False)
    OTHERS.rename(columns=str.upper).to_csv(tmp_path / "others.csv", index=False, sep=";")
    return ["--members", tmp_path / "members.csv", "--others", tmp_path / "others.csv"]


def test_the_command_reads_files_as_the_function_reads_frames(tmp_path, files, capsys):
    release = tight(MEMBERS)
    release.rename(columns=str.title).to_csv(tmp_path / "release.csv", index=False)
    words = ["attack", tmp_path / "release.csv", *files, "--qi", ",".join(QI)]
    assert command(*words, "--sensitive", "illness", "--json") == 0
    found = anonopt.attack(release, members=MEMBERS, others=OTHERS, qi=QI, sensitive="illness")
    assert json.loads(capsys.readouterr().out) == found.to_json()
    assert found.membership_auc > 0.7
    assert command(*words) == 0
    assert "not proofs" in capsys.readouterr().out


def test_a_run_folder_gives_its_hierarchies(tmp_path, files, capsys):
    jobs = [[f"job {job}", "manual" if job < 6 else "office", "*"] for job in range(12)]
    options = {"hierarchies": {"job": jobs}, "recoding": "levels", "min_level": {"job": 1}}
    anonopt.anonymize(MEMBERS, ["job", "sex"], evaluations=20, out=tmp_path / "run", **options)
    for release in (tmp_path / "run", tmp_path / "run/release/table.csv"):
        assert command("attack", release, *files, "--qi", "job,sex", "--json") == 0
        found = json.loads(capsys.readouterr().out)
        assert (found["kind"], found["warnings"]) == ("generalized", [])


@pytest.mark.filterwarnings("ignore:.*(tight|rehearsed|deduced):anonopt.AnonoptWarning")
def test_short_names_of_sets_are_spelt_out(tmp_path):
    members, others = (
        own.assign(code=[f"c{row * 7 % 599 + 600 * side}" for row in range(600)])
        for side, own in enumerate((MEMBERS, OTHERS))
    )
    options = {"recoding": "local", "labels": "free", "evaluations": 5, "out": tmp_path / "run"}
    result = anonopt.anonymize(members, ["code", "sex"], **options)
    assert result.table["code"].str.startswith("{set ").any()
    for release in (result, tmp_path / "run"):
        found = anonopt.attack(release, members=members, others=others, qi=["code", "sex"])
        assert found.membership_auc > 0.95


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"others": OTHERS.drop(columns="age")}, "others' table cannot be used"),
        ({"others": OTHERS[:3]}, "at least 10 members"),
        ({"release": MEMBERS[["illness"]]}, "none of the columns"),
        ({"release": MEMBERS[QI], "sensitive": "illness"}, "no column 'illness'"),
        ({"release": MEMBERS[:0]}, "no rows"),
        ({"qi": []}, "name them"),
    ],
)
def test_bad_input_is_named(changed, message):
    given = {"release": MEMBERS, "members": MEMBERS, "others": OTHERS, "qi": QI}
    with pytest.raises(anonopt.InputError, match=message):
        anonopt.attack(**given | changed)


def test_members_among_the_others_draw_a_warning():
    mixed = OTHERS.copy()
    mixed[:300] = MEMBERS[:300]
    with pytest.warns(anonopt.AnonoptWarning, match="share more records"):
        anonopt.attack(tight(MEMBERS), members=MEMBERS, others=mixed, qi=QI)
    apart = anonopt.attack(tight(MEMBERS), members=MEMBERS, others=OTHERS, qi=QI)
    assert "share more records" not in " ".join(apart.warnings)
