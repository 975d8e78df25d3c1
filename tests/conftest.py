import pytest

from anonopt.engine import saved
from tests.toys import anonymizing, command, contents, people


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
