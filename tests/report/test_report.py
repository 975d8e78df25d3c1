import os
import re
import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import anonopt
from anonopt.privacy.guarantee import Guarantee
from anonopt.release.release import Release
from anonopt.report.context import Context
from anonopt.report.distributions import _edges, _spread, distributions
from anonopt.report.page import release_page
from tests.clinic import QI, anonymize, clinic, quietly

HOSTILE = "<script>alert(1)</script> $\\frac{ & $ \x1b[2J 名"
SHOWN = HOSTILE.replace("\x1b", "\\x1b")
CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.pieces = [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if self.lasttag != "style":
            self.pieces.append(data)


def own_release(**parts):
    return Release(Guarantee("none", "Nothing is hidden."), lambda _: None, **parts)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    frame = clinic().rename(columns={"illness": HOSTILE}).replace({"Ash": HOSTILE})
    result = anonymize(frame, sensitive=[HOSTILE])
    return result, result.save(tmp_path_factory.mktemp("run")) / "report.html"


def test_it_opens_with_the_verdict_and_has_every_part(report):
    result, path = report
    page = Page(path.read_text(encoding="utf-8"))
    assert page.text.index("each row hides in a group of at least 4") < 60
    for sentence in (*result.guarantee.limits, *result.guarantee.assumptions, *result.warnings):
        assert sentence.replace(HOSTILE, SHOWN) in page.text
    ids = [value for name, value in page.attributes if name == "id"]
    assert {"guarantee", "figures", "classes", "columns", "search", "repeat"} <= set(ids)
    assert "Left out: patient, frail" in page.text
    assert path.stat().st_mode & 0o077 == 0


def test_it_is_offline_and_users_text_stays_text(report):
    page = Page(report[1].read_text(encoding="utf-8"))
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert all(v.startswith("#") for n, v in page.attributes if n in ("src", "href", "xlink:href"))
    assert SHOWN in page.text


def test_shares_and_class_sizes_are_a_plain_counts():
    result = anonymize(frame := clinic())
    town = next(c for c in distributions(result._release, frame)[0] if c.name == "town")
    for bars, table in ((town.before, frame), (town.after, result.table)):
        shares = table["town"].value_counts(normalize=True).to_dict()
        assert {bar.text: bar.length for bar in bars} == pytest.approx(shares)
    sizes = result.measures["class_sizes"]
    for side, table in (("before", frame), ("after", result.table)):
        own = table.groupby(QI)["age"].transform("size")
        assert sizes[side] == np.histogram(own, [*sizes["from"], np.inf])[0].tolist()


def test_a_labels_rows_are_spread_over_its_values():
    numbers = np.array([1.0, 1, 1, 4, 5, 6])
    spread, borders = _spread(np.array([0, 0, 0, 0, 1, 1]), numbers, _edges(numbers))
    assert spread.tolist() == [1] * 6
    assert borders == [4.5]


def test_a_users_own_operator_needs_only_its_release():
    page = Page(release_page(own_release()))
    assert "This release carries no privacy guarantee Nothing is hidden." in page.text
    document = {"counts": [3, -1.5], "bins": [HOSTILE, "b"], "odd": [{"a": None}], "value": np.nan}
    search = {
        "method": "ga",
        "evaluations": 9,
        "seconds": 1,
        "seed": 0,
        "objective": "$\\frac{ & $ 名<b>",
    }
    search["history"] = [{"evaluations": 1, "best": np.inf}, {"evaluations": 2, "best": 0.5}]
    release = own_release(documents={"mine.json": document}, measures={"front": 1})
    page = Page(release_page(release, Context(search)))
    assert f"{SHOWN} 3 b -1.5" in page.text
    assert search["objective"] in page.text


def test_without_the_original_rows_only_the_release_is_drawn(report):
    page = Page(release_page(report[0]._release))
    assert "After" in page.pieces and page.pieces.count("Before") == 1
    assert "Class sizes" in page.text
    assert "Class sizes" in release_page(replace(report[0]._release, table=None))


def test_odd_numbers_can_be_drawn():
    columns = {
        "huge": np.linspace(-1, 1, 20) * 1.7e308,
        "tiny": np.arange(20) * 1e-300,
        "close": 1e17 + 16.0 * np.arange(20),
        "gaps": [np.nan, np.inf, *range(18)],
    }
    table = pd.DataFrame(columns)
    page = Page(release_page(own_release(table=table), Context(original=table.astype(str))))
    assert all(name in page.text for name in columns)


def test_it_stays_small_and_names_nobody_on_a_large_table(monkeypatch):
    monkeypatch.setattr("anonopt.report.distributions.SHOWN_ROWS", 500)
    table = pd.DataFrame({f"c{n}": [f"name{row}" for row in range(2000)] for n in range(100)})
    html = release_page(own_release(table=table), Context(original=table))
    assert len(html) < 60_000
    assert "500 rows drawn at random" in html
    assert not re.search(r"name\d", html)


def test_a_network_release_shows_its_estimate(tmp_path):
    options = {"column": "age", "bounds": (0, 100), "users": 20, "evaluations": 5}
    result = quietly(anonopt.network_sum, clinic(), epsilon=1, delta=1e-6, **options)
    page = Page((result.save(tmp_path) / "report.html").read_text(encoding="utf-8"))
    assert "added noise limits what this release tells" in page.text
    assert "What is published: estimate.json" in page.text


@pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not installed")
def test_a_browser_lays_it_out_and_prints_it(report, tmp_path):
    # The page allows no script, so the probe goes into a copy without that rule.
    html = re.sub(r"<meta http-equiv[^>]*>", "", report[1].read_text(encoding="utf-8"))
    probe = """<script>
        const page = document.documentElement, charts = [...document.querySelectorAll("svg")];
        const drawn = charts.filter(chart => chart.getBoundingClientRect().height > 50);
        page.dataset.seen = [page.scrollWidth <= page.clientWidth, drawn.length,
            document.scripts.length, performance.getEntriesByType("resource").length];
    </script>"""
    (tmp_path / "probed.html").write_text(html + probe, encoding="utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom window-size=700,900"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    paths = [f"user-data-dir={tmp_path / 'profile'}", f"print-to-pdf={tmp_path / 'page.pdf'}"]
    words = [f"--{flag}" for flag in (*flags.split(), *paths)]
    browser = [CHROMIUM, *words, (tmp_path / "probed.html").as_uri()]
    dom = subprocess.run(browser, capture_output=True, text=True, timeout=120, check=True).stdout
    assert 'data-seen="true,4,1,0"' in dom
    assert 2 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "page.pdf").read_bytes())) <= 5
