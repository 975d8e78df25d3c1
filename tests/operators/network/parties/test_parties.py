"""Real parties on loopback: each with its own file, key and ledger."""

import json
import shutil
import socket
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import Mock

import numpy as np
import pytest

from anonopt import AnonoptError, InputError, RequirementError
from anonopt.operators.network.parties import links
from anonopt.operators.network.parties.identity import make_identity, tls_context
from anonopt.operators.network.parties.joining import Join
from anonopt.operators.network.parties.ledger import Ledger
from anonopt.operators.network.parties.protocol import Side
from anonopt.operators.network.parties.study_file import StudyFile, split_address
from anonopt.runs.job import Job
from anonopt.runs.pipeline import run
from tests.operators.network.studies import people
from tests.paths import ROOT, SAMPLES
from tests.toys import command

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")
PEOPLE = people(2500, rows=1)
SUM = ["sum", "--column", "age", "--bounds", "0,100"]
HISTOGRAM = ["histogram", "--column", "job", "--bins", "cook,nurse,pilot", "--topology", "complete"]
MODEL = ["sgd", "--target", "ill", "--keep", "age,pay", "--bounds", "age=0:100,pay=0:5000"]


class Group:
    """Parties who have made their own keys, and hold equal parts of PEOPLE."""

    def __init__(self, home, names):
        self.home, self.names = home, names
        for place, name in enumerate(names):
            make_identity(name, home)
            PEOPLE[place :: len(names)].to_csv(home / f"{name}.csv", index=False)

    def draft(self, words, folder="study"):
        with ExitStack() as held:
            free = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in self.names]
            ports = [server.getsockname()[1] for server in free]
        parties = ",".join(
            f"{n}=127.0.0.1:{port}" for n, port in zip(self.names, ports, strict=True)
        )
        words = [*words, "--parties", parties, "--certificates", self.home, "--people", len(PEOPLE)]
        words += ["--user", "id", "--epsilon", 1, "--delta", 1e-6, "--evaluations", 6, "--jobs", 1]
        assert command("network", "draft", *words, "--out", self.home / folder) == 0
        return self.home / folder / "study.json"

    def words(self, study, name):
        key, out = self.home / f"{name}.key", study.with_name(name)
        table = self.home / f"{name}.csv"
        return [
            "network",
            "join",
            *map(str, [study, table, "--key", key, "--out", out, "--accept"]),
        ]

    def join(self, study, name, wait=120, **options):
        given = {"study": study, "table": self.home / f"{name}.csv", "wait": wait}
        given |= {"key": self.home / f"{name}.key"} | options
        return next(iter(run(Job.parse(Join(StudyFile.read(study)), given)).documents.values()))

    def page(self, study, name):
        return self.home / f"{name}.ledger" / StudyFile.read(study).fingerprint


@pytest.fixture
def three(tmp_path):
    return Group(tmp_path, ["ash", "birch", "cedar"])


@pytest.fixture
def threads():
    with ThreadPoolExecutor(3) as pool:
        yield pool


def until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def process(*commands):
    """One process that runs these commands in turn."""
    code = (
        "import json, sys\nfrom tests.toys import command\n"
        "sys.exit(max(command(*words, '--quiet') for words in json.loads(sys.argv[1])))"
    )
    return subprocess.Popen([sys.executable, "-c", code, json.dumps(commands)], cwd=ROOT)


def is_near_the_sum(estimate):
    return abs(estimate["value"] - PEOPLE["age"].sum()) < 20 * estimate["standard_error"]


def test_five_processes_publish_a_sum_a_histogram_and_a_model_though_one_is_killed(tmp_path):
    group = Group(tmp_path, [f"site{number}" for number in range(5)])
    model, total, counts = (
        group.draft(words, words[0]) for words in ([*MODEL, "--rounds", 40], SUM, HISTOGRAM)
    )
    commands = {n: [group.words(study, n) for study in (model, total, counts)] for n in group.names}
    running = {name: process(*own) for name, own in commands.items()}
    try:
        until((step := group.page(model, "site2") / "step-1.json").exists)
        running["site2"].kill()
        running["site2"].wait()
        answered = step.read_bytes()
        assert not model.with_name("site2").exists()
        running["site2"] = process(*commands["site2"])
        assert [own.wait(400) for own in running.values()] == [0] * 5
    finally:
        for own in running.values():
            own.kill()
    assert step.read_bytes() == answered

    def published(study, file):
        (text,) = {(study.with_name(n) / "release" / file).read_text() for n in group.names}
        return json.loads(text)

    assert is_near_the_sum(estimate := published(total, "estimate.json"))
    assert estimate["standard_error"] <= 1.5 * 422.5
    for job, count in published(counts, "estimate.json")["value"].items():
        assert count == pytest.approx((PEOPLE["job"] == job).sum(), abs=60)
    trained = published(model, "model.json")
    scores = PEOPLE[["age", "pay"]] @ np.array([*trained["coefficients"].values()])
    assert ((scores + trained["intercept"] > 0) == PEOPLE["ill"]).mean() > 0.8
    assert Ledger(tmp_path / "site2.ledger", StudyFile.read(total)).total() == pytest.approx(
        (3, 3e-6)
    )


def test_without_accepting_a_party_only_reads_the_terms(three, capsys):
    study = three.draft(SUM)
    assert command(*three.words(study, "ash")[:-1]) == 0
    terms = capsys.readouterr().out
    assert "This study spends ε = 1, δ = 1e-06" in terms and "standard error will be 200" in terms
    assert not (three.home / "ash.ledger").exists()


def test_an_absent_party_is_named_and_may_come_late(three, threads):
    study = three.draft(SUM)
    early = [threads.submit(three.join, study, name, wait=1) for name in ("ash", "birch")]
    for party in early:
        assert "cedar cannot be reached" in str(party.exception())
        assert party.exception().__notes__ == ["No ε has been spent."]
    assert not list(three.home.glob("*.ledger/*/s[tp]e*.json"))
    first, *others = threads.map(lambda name: three.join(study, name), three.names)
    assert is_near_the_sum(first) and others == [first] * 2


def test_a_finished_study_gives_the_same_result_again_and_spends_no_more(three, threads):
    study = three.draft(SUM)
    first = next(iter([*threads.map(lambda name: three.join(study, name), three.names)]))
    assert three.join(study, "ash", budget=1) == first
    with pytest.raises(RequirementError, match="ε = 2, past the budget"):
        three.join(three.draft(SUM, "second"), "ash", budget=1.5)
    PEOPLE[:5].to_csv(three.home / "ash.csv", index=False)
    with pytest.raises(InputError, match="table has changed"):
        three.join(study, "ash")


def test_a_party_that_has_lost_its_ledger_answers_no_step_again(three, threads):
    study = three.draft(SUM)
    waiting = threads.submit(three.join, study, "birch", wait=6)
    with pytest.raises(AnonoptError, match="Gave up"):
        three.join(study, "ash", wait=2)
    until((three.page(study, "birch") / "hello-0-from-0.json").exists)
    shutil.rmtree(three.home / "ash.ledger")
    with pytest.raises(InputError, match="ledger has been lost"):
        three.join(study, "ash")
    assert not (three.page(study, "ash") / "step-0.json").exists()
    assert "cedar" in str(waiting.exception())


@pytest.mark.parametrize("topology", ["ring", "complete"])
def test_a_ledger_from_an_older_backup_lets_no_second_answer_leave(
    three, threads, monkeypatch, topology
):
    study = three.draft([*SUM, "--topology", topology])
    list(threads.map(lambda name: three.join(study, name), three.names))
    for file in three.page(study, "ash").iterdir():
        if not file.name.startswith(("greeting.", "hello-0")):
            file.unlink()
    sent, call = [], links.Links._call
    monkeypatch.setattr(
        links.Links, "_call", lambda *given: sent.append(given[2].kind) or call(*given)
    )
    ledger = Ledger(three.home / "birch.ledger", StudyFile.read(study))
    birch = links.Links(ledger, 1, three.home / "birch.key", 1, lambda *_: True)
    with birch.opened(ledger.study.parties[1].address), pytest.raises(InputError, match="older"):
        three.join(study, "ash")
    assert set(sent) == {"hello"}


def test_two_neighbours_with_older_backups_let_no_second_token_leave(three, threads, monkeypatch):
    study = three.draft(SUM)
    list(threads.map(lambda name: three.join(study, name), three.names))
    # As they were while birch waited for ash to take its step.
    for name, taken in (("ash", ()), ("birch", ("spent", "step", "greeting", "hello-1-to"))):
        for file in three.page(study, name).iterdir():
            if not file.name.startswith(("greeting.", "hello-0", *taken)):
                file.unlink()
    sent, call = [], links.Links._call
    monkeypatch.setattr(
        links.Links, "_call", lambda *given: sent.append(given[2].kind) or call(*given)
    )
    ledger = Ledger(three.home / "cedar.ledger", StudyFile.read(study))
    cedar = links.Links(ledger, 2, three.home / "cedar.key", 1, lambda *_: True)
    with cedar.opened(ledger.study.parties[2].address):
        runs = [threads.submit(three.join, study, name, wait=3) for name in ("ash", "birch")]
        errors = [str(own.exception()) for own in runs]
    assert set(sent) == {"hello"}
    assert "older copy" in errors[0]


def test_a_backup_made_while_a_greeting_is_on_its_way_repeats_the_shares(three):
    study = three.draft([*SUM, "--topology", "complete"])
    file, backup = StudyFile.read(study), three.home / "backup"
    three.page(study, "ash").mkdir(parents=True)

    def sent(path, flush):
        wires = Mock(flush=flush, receive=lambda *_: [0])
        Side(file.pool, 0, wires, Ledger(path, file)).totals(lambda _: [5])
        return wires.send.call_args_list

    ledger = three.home / "ash.ledger"
    assert sent(ledger, lambda: shutil.copytree(ledger, backup)) == sent(backup, lambda: None)


def test_the_terms_promise_nothing_against_a_coalition_with_a_persons_own_site(three, capsys):
    study = three.draft([*SUM, "--colluders", 2])
    assert command(*three.words(study, "ash")[:-1]) == 0
    assert "against any 2 other colluding parties" in capsys.readouterr().out


def test_the_terms_show_the_drafters_choices_and_a_budget_limits_delta(three, capsys):
    study = three.draft([*HISTOGRAM, "--rows-per-user", 7])
    study.write_text(study.read_text().replace('"delta": 1e-06', '"delta": 0.5'))
    assert command(*three.words(study, "ash")[:-1]) == 0
    terms = capsys.readouterr().out
    for words in ("column 'id' tells whose", "pilot", "7 of its rows", "one person in 2 "):
        assert words in terms
    with pytest.raises(RequirementError, match=r"δ = 0\.5, past the budget"):
        three.join(study, "ash", budget=1, wait=1)


def test_the_terms_say_that_a_neighbour_on_a_ring_learns_a_partys_totals(three, threads, capsys):
    study = three.draft(SUM)
    estimate, *_ = threads.map(lambda name: three.join(study, name), three.names)
    ledger = Ledger(three.home / "birch.ledger", StudyFile.read(study))
    seen = ledger.study.pool.total(ledger.get("part-0-from-0"))[0]
    assert abs(seen - PEOPLE["age"][::3].sum()) < 20 * estimate["standard_error"]
    assert command(*three.words(study, "ash")[:-1]) == 0
    terms = capsys.readouterr().out
    assert "the second site learns the first one's" in terms and "its weakest study" in terms


def test_a_study_cannot_leave_out_of_its_terms_who_a_person_is(three):
    study = three.draft(SUM)
    study.write_text(study.read_text().replace('"user": "id"', '"user": ""'))
    with pytest.raises(InputError, match="at user"):
        StudyFile.read(study)


def test_a_party_reads_its_own_amounts_by_its_own_flags(three, threads):
    study, own = three.draft(SUM), PEOPLE[::3]
    own.assign(age="$" + own["age"].astype(str)).to_csv(three.home / "ash.csv", index=False)
    others = [threads.submit(three.join, study, name, wait=30) for name in three.names[1:]]
    assert is_near_the_sum(estimate := three.join(study, "ash", kind="age=number"))
    assert [other.result() for other in others] == [estimate] * 2


def test_a_party_with_another_study_file_is_named_and_nothing_is_spent(three, threads):
    study = three.draft(SUM)
    other = study.with_name("other.json")
    other.write_text(study.read_text().replace('"epsilon": 1.0', '"epsilon": 9.0'))
    files = zip([study, study, other], three.names, strict=True)
    parties = [threads.submit(three.join, file, name, wait=3) for file, name in files]
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        assert all("cedar" in str(party.exception()) for party in parties[:2])
    told = [*(str(note.message) for note in notes), *(str(p.exception()) for p in parties)]
    assert any("has another study file" in text for text in told)
    assert not list(three.home.glob("*.ledger/*/spent.json"))


def test_strangers_replays_and_junk_change_nothing(three, threads):
    study = three.draft(SUM)
    file = StudyFile.read(study)
    birch = threads.submit(three.join, study, "birch")

    def said(key, line):
        context = tls_context(key, file.parties[1].certificate, serves=False)
        try:
            with (
                socket.create_connection(split_address(file.parties[1].address), 30) as plain,
                context.wrap_socket(plain) as link,
            ):
                link.sendall(line + b"\n")
                return link.recv(20)
        except OSError:
            return b""

    def message(kind, values, **changed):
        content = {"study": file.fingerprint, "kind": kind, "round": 0, "values": values}
        return json.dumps(content | changed).encode()

    ash, cedar = three.home / "ash.key", three.home / "cedar.key"
    until(lambda: said(ash, b"not json") == b"unexpected\n")
    make_identity("ash", three.home / "impostor")
    assert said(three.home / "impostor/ash.key", message("part", [5])) == b""
    with pytest.raises(InputError, match="not in this study"):
        three.join(study, "ash", key=three.home / "impostor/ash.key")
    assert said(ash, message("part", [5], study="an earlier one")) == b"study\n"
    for key, line in [
        (cedar, message("part", [5])),
        (ash, message("part", [5, 5])),
        (ash, message("part", [-5])),
        (ash, message("part", [5], round=1)),
        (ash, message("part", [1] * links.MOST_BYTES)),
    ]:
        assert said(key, line) in (b"unexpected\n", b"")
    assert not list(three.page(study, "birch").glob("*-from-*"))

    first = threads.submit(three.join, study, "ash")
    greeting = three.page(study, "birch") / "hello-0-from-0.json"
    until(greeting.exists)
    sent = json.loads(greeting.read_text())["values"]
    assert said(ash, message("hello", sent)) == b"ok\n"
    assert said(ash, message("hello", [sent[0] ^ 1])) == b"conflict\n"
    assert is_near_the_sum(three.join(study, "cedar"))
    assert first.result() == birch.result()


def test_shares_show_nothing_of_a_total(three, threads):
    study = three.draft([*SUM, "--topology", "complete"])
    assert all(map(is_near_the_sum, threads.map(lambda name: three.join(study, name), three.names)))
    for file in three.page(study, "ash").glob("[ps]*-from-*"):
        assert 2**90 < json.loads(file.read_text())["values"][0] < 2**128 - 2**90


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"epsilon": 1.0', '"epsilon": -1', "epsilon is -1"),
        ('"colluders": 1', '"colluders": 2', "ring cannot withstand"),
        ('"birch"', '"ash"', "same name"),
        ('"rows_per_user": 1', '"rows_per_user": 0', "rows_per_user"),
        ('"127.0.0.1:', '"a b:', "HOST:PORT"),
        ("-----\\nM", "-----\\nA", "certificate"),
    ],
)
def test_a_study_that_cannot_be_run_is_refused(three, capsys, old, new, message):
    study = three.draft(SUM)
    study.write_text(study.read_text().replace(old, new))
    assert command(*three.words(study, "ash")) == 2
    assert message in capsys.readouterr().err


def test_a_draft_can_make_the_keys_and_protect_whole_parties(tmp_path):
    words = ["network", "draft", *SUM, "--parties", "a,b,c", "--epsilon", 1, "--delta", 1e-6]
    assert command(*words, "--protect", "party", "--rows-per-user", 9, "--out", tmp_path / "s") == 0
    study = StudyFile.read(tmp_path / "s/study.json")
    assert {split_address(party.address)[0] for party in study.parties} == {"127.0.0.1"}
    assert study.pool.standard_error() == pytest.approx(2 * 900)
    assert (tmp_path / "s/a.key").stat().st_mode & 0o777 == 0o600
    assert command(*words, "--people", 9, "--out", tmp_path / "s") == 2


def test_a_draft_reads_the_schema_flags(three):
    (public := three.home / "public.csv").write_text("age\n$10\n$20\n$30\n")
    total = three.draft(["sum", "--column", "age", "--public", public, "--kind", "age=number"])
    assert StudyFile.read(total).statistic.bounds == (0, 30)
    counts = three.draft(["histogram", "--column", "job", "--order", "job=cook,nurse"], "counts")
    assert StudyFile.read(counts).statistic.bins == ("cook", "nurse")


def test_a_version_1_study_and_ledger_still_open():
    study = StudyFile.read(SAMPLES / "parties-1/study.json")
    ledger = Ledger(SAMPLES / "parties-1/ash.ledger", study)
    assert ledger.has_spent and ledger.total() == (1, 1e-6)
    assert study.pool.total(ledger.get("sum-0-from-2"))[0] == pytest.approx(
        PEOPLE["age"].sum(), rel=0.02
    )
