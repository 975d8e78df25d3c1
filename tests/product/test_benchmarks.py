"""The manual's figures can be measured again only while the scripts fit the library."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted(p for p in (ROOT / "benchmarks").rglob("*.py") if "__main__" in p.read_text())
SCRIPTS.remove(ROOT / "benchmarks/pycanon_figures.py")  # It runs where that peer is installed.


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_benchmark_finds_all_that_it_imports(script, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.syspath_prepend(script.parent)
    assert any(map(callable, runpy.run_path(str(script)).values()))
