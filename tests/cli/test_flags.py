"""A flag, a job key and a keyword are one option."""

from importlib.metadata import version

import pytest
import tomli_w

from anonopt.cli import commands
from anonopt.commands import registry
from tests.toys import command


@pytest.fixture
def options_of(monkeypatch):
    """The options of the job that a command line would run."""
    jobs = []
    monkeypatch.setattr(commands, "execute", lambda job, quiet: jobs.append(job))

    def parsed(*words):
        assert command(*words) == 0
        return jobs.pop().options

    return parsed


@pytest.mark.parametrize(
    ("name", "text"),
    [("max_suppression", "5%"), ("recoding", "LOCAL"), ("weights", "a=2,b=0"), ("k", "07")],
)
def test_a_flag_takes_what_a_job_file_takes(options_of, tmp_path, name, text):
    (tmp_path / "job.toml").write_text(tomli_w.dumps({"qi": "a", "table": "t.csv", name: text}))
    flag = f"--{name.replace('_', '-')}"
    typed = options_of("anonymize", tmp_path / "t.csv", "--qi", "a", flag, text)
    assert typed == options_of("anonymize", tmp_path / "job.toml")


def test_a_repeated_list_loses_no_column(options_of):
    words = "anonymize t.csv --qi a,b --qi c --builders a=bands:5,10 --builders b=prefix"
    options = options_of(*words.split())
    assert options.qi == ("a", "b", "c")
    assert options.builders == {"a": "bands:5,10", "b": "prefix"}


def test_help_sets_the_rare_flags_apart(capsys):
    assert command("anonymize", "--help") == 0
    usual, rare = capsys.readouterr().out.split("Rarely needed:")
    assert "--qi" in usual and "--encoding" not in usual
    assert "--encoding" in rare


def test_the_version_is_shown(capsys):
    assert command("--version") == 0
    assert capsys.readouterr().out == f"anonopt {version('anonopt')}\n"


@pytest.mark.parametrize("name", registry.BUILT_IN)
def test_the_registry_pairs_each_method_with_its_own_options(name):
    method = registry.method(name)
    assert (method.command, method.options) == (name, registry.options_of(name))
