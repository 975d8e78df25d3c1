import pandas as pd
import pytest

from anonopt.hierarchy.covers import Domain

AGES = ["-5", "19", "20", "25", "29", "30", "?"]
DATES = ["31.12.1989", "01.01.1990", "15.04.1990", "31.12.1994", "01.01.2000"]
ZIPS = ["02139", "02141", "10001", "10002"]
WORDS = ["a", "b, c", "d|e", "f-g", ""]


def under(values, label, defined=None):
    domain = Domain("column", pd.Series(values, dtype="str"))
    reading = domain.read(label, defined or {})
    inside = {place for start, stop in reading.runs for place in range(start, stop)}
    return [value for value, place in zip(values, domain.codes, strict=True) if place in inside]


@pytest.mark.parametrize(
    "label",
    [
        "[20, 29]",
        "[20, 30[",
        "[20,30)",
        "(19, 29]",
        "]19, 30[",
        "20-29",
        "20 – 29",
        "20 to 29",
        "[20-29]",
        "20..29",
        "20~29",
        "{20|25|29}",
        "{20, 25, 29}",
        "[19.5, 29.99]",
        "2*",
    ],
)
def test_the_twenties_as_programs_spell_them(label):
    assert under(AGES, label) == ["20", "25", "29"]


@pytest.mark.parametrize(
    ("values", "label", "covered"),
    [
        (AGES, "25.0", ["25"]),
        (AGES, "26", []),
        (AGES, ">=29", ["29", "30"]),
        (AGES, "29+", ["29", "30"]),
        (AGES, "<20", ["-5", "19"]),
        (AGES, "[-10, -1]", ["-5"]),
        (AGES, "(-inf, 19]", ["-5", "19"]),
        (AGES, "{[29, 90]|?}", ["29", "30", "?"]),
        (AGES, "*", AGES),
        (DATES, "1990", DATES[1:3]),
        (DATES, "1990-04", DATES[2:3]),
        (DATES, "1990-Q2", DATES[2:3]),
        (DATES, "1990-1994", DATES[1:4]),
        (DATES, "1990s", DATES[1:4]),
        (DATES, "[1989-12-31, 1990-04-14]", DATES[:2]),
        (ZIPS, "021**", ZIPS[:2]),
        (ZIPS, "1000x", ZIPS[2:]),
        (ZIPS, "*****", ZIPS),
        (ZIPS, "[2140, 10001]", ZIPS[1:3]),
        (WORDS, r"{b, c|d\|e}", ["b, c", "d|e"]),
        (WORDS, "{a|}", ["a", ""]),
        (WORDS, "['a', 'f-g']", ["a", "f-g"]),
        (WORDS, "a~f-g", ["a", "f-g"]),
        (["=1", "x"], "'=1", ["=1"]),
    ],
)
def test_other_spellings(values, label, covered):
    assert under(values, label) == covered


def test_a_hierarchy_overrules_the_text_of_its_label():
    defined = {"15-19": ["20"], "20-29": ["25"], "*": ["19", "20", "25"]}
    assert under(AGES, "15-19", defined) == ["20"]
    assert under(AGES, "20-29", defined) == ["25", "29"]  # It does not list 29, so the text holds.


def test_an_unknown_word_is_not_read():
    assert Domain("column", pd.Series(WORDS)).read("vowels", {}) is None
