import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.report import charts
from anonopt.report.plot import Axis


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e150, 1e150), min_size=1, max_size=3))
def test_an_axis_holds_its_values_and_names_its_ticks_truly(values):
    axis = Axis.over("x", values)
    assert ((axis.shares(values) >= 0) & (axis.shares(values) <= 1)).all()
    assert 1 <= len(axis.ticks) <= 6
    for place, name in axis.ticks:
        assert float(name.replace(",", "")) == pytest.approx(place, abs=(axis.high - axis.low) / 10)


def read_off(svg, anchor, coordinate):
    """Turns places on the page into values, by the ticks' names alone, as a reader would."""
    texts = [text for text in svg.findall("text") if text.get("text-anchor") == anchor]
    ticks = [text for text in texts if re.fullmatch(r"[\d,.]+", text.text or "")]
    places = [float(tick.get(coordinate)) - (2.8 if coordinate == "y" else 0) for tick in ticks]
    return np.poly1d(np.polyfit(places, [float(t.text.replace(",", "")) for t in ticks], 1))


def test_a_histogram_can_be_read_off_its_axes():
    svg = ElementTree.fromstring(
        charts.histogram(np.array([10.0, 20, 50]), np.array([300.0, 1200]), None)
    )
    xs, ys = np.array(re.findall(r"([\d.]+) ([\d.]+)", svg.find("path").get("d")), float).T
    assert read_off(svg, "middle", "x")(xs) == pytest.approx([10, 10, 20, 20, 50, 50], abs=0.05)
    assert read_off(svg, "end", "y")(ys) == pytest.approx([0, 300, 300, 1200, 1200, 0], abs=3)
