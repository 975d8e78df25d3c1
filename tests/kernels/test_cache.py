"""No stale kernel runs, and none is compiled twice."""

import importlib
import os
import shutil
import subprocess
import sys
import time
from collections import namedtuple

import numpy as np
import pytest
from numba.core import config

from anonopt.errors import AnonoptWarning
from anonopt.kernels import cache, waiting
from anonopt.kernels.fingerprint import code_digest
from tests.paths import ROOT

# Judges one class of two rows with two diagnoses by distinct 2-diversity.
JUDGE = """
import numpy as np, pandas as pd
from anonopt.operators.generalization.local import building, gate
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.rules import make_rules
from anonopt.privacy.models import DistinctDiversity
from anonopt.utility.features import Feature

features = {"s": Feature.of(pd.Series(["flu", "gout"]))}
rules, tallied = make_rules((DistinctDiversity("s", 2),), features, {}, None, None, 2)
rows = Rows(np.zeros((1, 2), np.uint32), tallied, np.ones(2), np.zeros((2, 0)))
judge = gate.make_gate(2, rules, rows, np.zeros((2, 4, 3)))
kept, _ = building.trim_roots(judge, np.arange(2), np.array([2]))
print(len(kept), "compiled" if building._trim.stats.cache_misses else "loaded")
"""


def test_an_upgrade_of_one_helper_reaches_a_cached_kernel_in_another_file(tmp_path):
    installed = tmp_path / "anonopt"
    shutil.copytree(ROOT / "anonopt", installed, ignore=shutil.ignore_patterns("__pycache__"))
    environment = os.environ | {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "home")}

    def run():
        command = [sys.executable, "-c", JUDGE]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert run() == ["2", "compiled"]
    assert run() == ["2", "loaded"]
    checks = installed / "operators/generalization/checks.py"
    checks.write_text(checks.read_text().replace("distinct >= a", "distinct > a"))
    assert run() == ["0", "compiled"]


TOY = {
    "settings": "LIMIT = 3\nUNUSED = 1\nWEIGHTS = __import__('numpy').array([1.0, 2.0])\n",
    "deep": """
from typing import NamedTuple
from anonopt.kernels.compiling import helper
from toy import settings

class Pair(NamedTuple):
    first: float
    second: float

@helper
def capped(x, floor=0):
    return Pair(max(min(x, settings.LIMIT), floor), settings.WEIGHTS[1]).first

@helper
def unreached(x):
    return x + 5
""",
    "top": """
from anonopt.kernels.compiling import helper, inner
from toy.deep import capped

@helper
def middle(x):
    return capped(x)

@inner
def top(x):
    return middle(x)

@inner
def second(x):
    return middle(x) + 1

@inner
def first(pair):
    return pair.a[0]
""",
}


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs the package `toy` with one edit, and imports its kernels as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    config.reload_config()
    (tmp_path / "toy").mkdir()

    def forget():
        for name in ("toy", *(f"toy.{name}" for name in TOY)):
            sys.modules.pop(name, None)

    def installed(old="", new=""):
        assert any(old in source for source in TOY.values())
        for name, source in TOY.items():
            (tmp_path / f"toy/{name}.py").write_text(source.replace(old, new))
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("toy.top")

    yield installed
    forget()
    monkeypatch.undo()
    config.reload_config()


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("LIMIT = 3", "LIMIT = 4", True),
        ("LIMIT = 3", "LIMIT = 3.0", True),
        ("[1.0, 2.0]", "[1.0, 2.5]", True),
        ("floor=0", "floor=1", True),
        ("max(min(", "min(max(", True),
        ("WEIGHTS[1]", "WEIGHTS[0]", True),
        ("first: float\n    second: float", "second: float\n    first: float", True),
        ("compiling import helper\n", "compiling import small_helper as helper\n", True),
        ("UNUSED = 1", "UNUSED = 2", False),
        ("x + 5", "x + 6", False),
        ("@helper\n", "# A comment moves every line.\n@helper\n", False),
    ],
)
def test_only_what_a_kernel_can_reach_changes_its_digest(install, old, new, matters):
    before = code_digest(install().top, "toy")
    assert (code_digest(install(old, new).top, "toy") != before) == matters


def test_an_argument_whose_fields_have_changed_places_is_compiled_anew(install):
    one, two = np.ones(1), np.full(1, 2.0)
    assert install().first(namedtuple("Pair", "a b")(one, two)) == 1
    assert install().first(namedtuple("Pair", "b a")(one, two)) == 2


def compiles(module):
    assert module.top(7.0) == 3
    return bool(module.top.stats.cache_misses)


@pytest.mark.parametrize("has_spare_core", [True, False])
def test_a_second_process_compiles_all_but_the_first_kernel(install, has_spare_core):
    toy, said, results = install(), [], []
    with waiting.attended(lambda: said.append(True), has_spare_core):
        waiting.warm_up_together(
            lambda: results.append(toy.top(7.0)), lambda: results.append(toy.second(1.0))
        )
    assert results == [3, 2]
    assert said and toy.top.stats.cache_misses
    assert bool(toy.second.stats.cache_hits) == has_spare_core


def test_a_damaged_file_is_replaced(install, tmp_path):
    assert compiles(install())
    (file,) = (tmp_path / "cache/anonopt").iterdir()
    file.write_bytes(file.read_bytes()[:-20])
    assert compiles(install())
    assert not compiles(install())


def test_other_versions_of_a_kernel_are_deleted_once_they_are_old(install, tmp_path):
    install().top(1.0)
    (first,) = (tmp_path / "cache/anonopt").iterdir()
    install("LIMIT = 3", "LIMIT = 4").top(1.0)
    assert first.exists()
    os.utime(first, (time.time() - 2 * cache.KEEP_SECONDS,) * 2)
    install("LIMIT = 3", "LIMIT = 5").top(1.0)
    assert not first.exists()


def test_a_read_only_installation(install, tmp_path, monkeypatch):
    package, home, read_only = tmp_path / "package", tmp_path / "home", set()
    write = cache._write

    def guarded(path, content):  # Permissions would not stop root.
        if path.parent in read_only:
            raise PermissionError
        write(path, content)

    monkeypatch.setattr(cache, "_write", guarded)
    monkeypatch.setattr(cache, "folders", lambda: [package, home])
    read_only |= {package, home}
    with pytest.warns(AnonoptWarning, match="NUMBA_CACHE_DIR"):
        assert compiles(install())
    read_only.remove(home)
    assert compiles(install())
    assert not compiles(install())
    # What the installation's owner compiled serves users who can write nowhere.
    home.rename(package)
    read_only.add(home)
    assert not compiles(install())
