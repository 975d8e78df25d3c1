"""The manual's examples run, the flags that it shows exist, and its links lead somewhere."""

import re
import shlex

import pytest
import typer

from anonopt.cli import build_app
from tests.paths import ROOT
from tests.toys import command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# The other pages' examples name files of the reader's own.
SELF_CONTAINED = ["README.md", "docs/walkthrough.md", "docs/from-arx.md", "docs/operators.md"]


def commands(text):
    lines = re.findall(r"^ *(anonopt [a-z]+ .*)$", text.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True)[1:] for line in lines]


@pytest.mark.parametrize("page", SELF_CONTAINED)
def test_examples_run(page, tmp_path, monkeypatch):
    for folder in ("docs", "datasets", "hierarchies"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    for language, code in blocks:
        if language == "python":
            exec(code, {"__name__": "example"})
        else:
            assert [command(*arguments) for arguments in commands(code)] == [0] * len(
                commands(code)
            )
    assert list(tmp_path.glob("runs/*/release/table.csv"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_exist_and_links_resolve(page):
    text, app = page.read_text(), typer.main.get_command(build_app())
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for arguments in commands(block):
            chosen = app
            while hasattr(chosen, "commands"):
                chosen = chosen.commands[arguments.pop(0)]
            known = {spelling for parameter in chosen.params for spelling in parameter.opts}
            assert {word for word in arguments if word.startswith("--")} <= known | {"--help"}
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)$", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
