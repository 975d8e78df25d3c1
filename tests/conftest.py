import subprocess
import sys

import pytest

from anonopt.engine import saved
from tests.paths import ROOT
from tests.toys import anonymizing, command, contents, people

pytest_plugins = ["tests.chance"]


@pytest.fixture
def people_file(tmp_path):
    people().to_csv(tmp_path / "people.csv", index=False)
    return tmp_path / "people.csv"


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The files in `release/` of the usual job, when nothing goes wrong."""
    home = tmp_path_factory.mktemp("unbroken")
    people().to_csv(home / "people.csv", index=False)
    assert command(*anonymizing(home / "people.csv", home / "run")) == 0
    return contents(home / "run" / "release")


@pytest.fixture
def saving_always(monkeypatch):
    monkeypatch.setattr(saved.SearchFile, "is_due", lambda self: True)


@pytest.fixture(scope="session")
def example_site(tmp_path_factory):
    """A folder in which pip has installed the example plug-in, offline."""
    site = tmp_path_factory.mktemp("site")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", *offline]
    subprocess.run([*pip, "--target", site, ROOT / "examples" / "smudge"], check=True)
    return site


@pytest.fixture
def example_installed(example_site, monkeypatch):
    monkeypatch.syspath_prepend(example_site)
