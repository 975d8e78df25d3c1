import datetime as dt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.errors import InputError
from anonopt.tables.schema import ColumnSchema, Tally, notes_on, settle

QUICK = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def settled(cells, private=False, **declared):
    cells = cells.split("|") if isinstance(cells, str) else cells
    return settle("x", ColumnSchema().updated("job", **declared), Tally.of(cells), private=private)


def notes(text):
    return notes_on("x", settled(text), Tally.of(text.split("|")))


def plain(text, **declared):
    column = settled(text, **declared)
    return column.kind, "|".join(column.plain(text.split("|")))


@pytest.mark.parametrize(
    ("typed", "kind", "meant"),
    [
        ("$35,137.28|-$5|($7.50)|$1.2k|$ 8", "number", "35137.28|-5|-7.50|1200|8"),
        ("35.137,28 €|12 €|1.200 €", "number", "35137.28|12|1200"),
        ("£35k|£1.2m|£(900)", "number", "35000|1200000|-900"),
        ("CHF 1'250.50|CHF 80.–", "number", "1250.50|80"),
        ("01.1990|12.1991", "date", "1990-01|1991-12"),
        ("Wednesday, 25 April 1990|Thu 26 Apr 1990", "date", "1990-04-25|1990-04-26"),
        ("USD 100|USD 2,500.50|7", "number", "100|2500.50|7"),
        ("₹12,34,567|₹999", "number", "1234567|999"),
        ("45%|12,5 %|7%", "number", "45|12.5|7"),
        ("70 kg|81.5kg|90", "number", "70|81.5|90"),
        ("1 year|2 years|10 years", "number", "1|2|10"),
        ("1,234.5|52,000|n.k.", "number", "1234.5|52000|"),
        ("1.999.999|52.000|7,5|unbekannt", "number", "1999999|52000|7.5|"),
        (
            "1990-01|1991/12|Jan 1992|1990m3|03/1990",
            "date",
            "1990-01|1991-12|1992-01|1990-03|1990-03",
        ),
        ("1990-Q1|1991Q3|Q4 1992", "date", "1990-Q1|1991-Q3|1992-Q4"),
        ("1990-02-01|0000-00-00|1991-03-04", "date", "1990-02-01||1991-03-04"),
        ("14:30|2:30 PM|9am|08:00:15.5|12:00 am", "time", "14:30|14:30|09:00|08:00:15|00:00"),
    ],
)
def test_spellings_of_a_scale(typed, kind, meant):
    assert plain(typed) == (kind, meant)


@pytest.mark.parametrize(
    ("kind", "ascending"),
    [
        ("number", "21|52|89|90|90+"),
        ("number", "<0.5|0.5|7|100|> 100"),
        ("number", "under 1|1|64|65 years or older"),
        ("ordered", "Under 18|18-24|25–34|35 to 64|65+"),
        ("ordered", "5-9|10-14|100 and over"),
        ("ordered", "Less than $10,000|$10,000 to $19,999|$20,000-$149,999|$150,000 or more"),
        ("ordered", "[5,10)|[10, 20)|(20.0, 100.0]"),
        ("ordered", "0|1|2|3-5|6-10|11+"),
        ("ordered", "Age 5-9|Age 10-64|Age 65+"),
        ("ordered", "5_9|10_64|65_plus"),
        ("ordered", "None|1-2|3-5|6 or more"),
        ("ordered", "90s|100s|110s"),
        ("ordered", "1999/00|2000/01|2012/2013"),
        ("ordered", "<10k|10-20k|20-30k|30k+"),
    ],
)
def test_values_keep_their_order(kind, ascending):
    values = ascending.split("|")
    column = settled(sorted(values))
    assert column.kind == kind
    assert (np.diff(column.numbers(values)) > 0).all()


@pytest.mark.parametrize(
    "typed",
    [
        "02139|10001|94105",
        "250.0|250.00|V45.1|E880|401.9",
        "<=50K|>50K|>50K",
        "3A|3B|4|4",
        "1 Yes|1 Yes|2 No",
        "0-6 months|7-11 months|1-2 years|3-4 years",
        "612 345 678|698 765 432",
        "1.2.10|1.3.11",
        "40-47-84|60-16-13",
        "|?",
    ],
)
def test_other_columns_have_no_order(typed):
    assert not settled(typed).has_order


DAYS = st.dates(dt.date(1920, 1, 1), dt.date(2020, 1, 1))
CELLS = [
    ("number", st.integers(0, 10**7).map(str)),
    ("number", st.integers(0, 10**8).map(lambda cents: f"${cents / 100:,.2f}")),
    ("number", st.integers(0, 1000).map(lambda tenths: f"{tenths / 10}%")),
    ("date", DAYS.map(str)),
    ("date", DAYS.map(lambda day: day.replace(day=25).strftime("%d.%m.%Y"))),
    ("date", DAYS.map(lambda day: day.strftime("%Y-%m"))),
    ("time", st.times().map(lambda time: time.strftime("%H:%M"))),
    ("ordered", st.sampled_from(["18-24", "25-34", "35-44", "45-64"])),
    ("code", st.integers(0, 9999).map("{:05}".format)),
    ("code", st.integers(0, 999).map("E{:03}".format)),
    ("category", st.sampled_from(["cook", "nurse", "pilot"])),
]
STRAYS = st.text(min_size=1, max_size=12) | st.sampled_from(
    ["unknown", "7", "007", "$5", "1,5", "3-5", "90+", "12:30", "1990-01", "1990-02-31", "V45", "*"]
)


@pytest.mark.parametrize(("kind", "cells"), CELLS)
@settings(QUICK, max_examples=8)
@given(data=st.data(), stray=STRAYS)
def test_one_stray_cell_never_changes_a_columns_kind(kind, cells, data, stray):
    clean = data.draw(st.lists(cells, min_size=2, max_size=40))
    place = data.draw(st.integers(0, len(clean)))
    before, after = settled(clean), settled([*clean[:place], stray, *clean[place:]])
    assert before.kind == after.kind == kind
    assert before.plain(clean) == after.plain(clean)


def test_strays_are_named_with_their_row_and_read_as_blank():
    assert "'forty' in row 3" in notes("30|41|forty|52")[0]
    assert settled("30|41|forty|52").read(["30", "forty", "?"]).to_pylist() == ["30", "", "?"]


def test_words_for_a_gap_may_fill_most_of_a_column():
    assert settled(["Refused", "don't know"] * 50 + ["31", "45", "52"]).kind == "number"


def test_a_rare_word_among_few_numbers_is_a_category():
    assert settled(["0"] * 995 + ["positive"] * 5).kind == "category"


def test_numbers_mixed_with_many_words_are_in_doubt_until_declared():
    cells = [*map(str, range(100)), *["none"] * 30]
    with pytest.raises(InputError, match=r"30 rows hold: 'none'.*--kind x=number"):
        settled(cells).refuse_doubt()
    assert settled(cells, kind="number").read(["7", "none"]).to_pylist() == ["7", ""]


def days(text, date_format=None):
    column = settled(text, date_format=date_format)
    column.refuse_doubt()
    return column.plain(text.split("|"))


@pytest.mark.parametrize(
    ("text", "date_format"),
    [
        ("03.04.1990|25.04.1990|?", None),
        ("4/3/1990|4/25/1990|", None),
        ("1990/04/03|1990-4-25|", None),
        ("3 Apr 1990|April 25th, 1990|", None),
        ("03APR1990|25-apr-1990|", None),
        ("1990-04-03T23:30:00-05:00|1990-04-25 8:00|", None),
        ("1990-04-03T23:30:00-05:00|1990-04-25T08:00:00+01:00|", "%Y-%m-%dT%H:%M:%S%z"),
        ("1990-04-03|25/04/1990 1:05 PM|", None),
        ("19900403|19900425|", "%Y%m%d"),
        ("03.04.90|25.04.90|", "dd.mm.yy"),
        ("1990-04-03|1990-04-25|", "%d.%m.%Y"),
    ],
)
def test_spellings_of_two_days_in_april(text, date_format):
    assert days(text, date_format) == ["1990-04-03", "1990-04-25", ""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("03.04.1990|05.04.1990", "'x'.*'03.04.1990'.*--date-format %d.%m.%Y or %m.%d.%Y"),
        ("25/04/90|26/04/90", "two digits"),
        ("25.04.1990|04.25.1990", "'04.25.1990' in row 2 is not a date in the column's order"),
        ("1,234|2,345|unknown", "decimals or thousands"),
    ],
)
def test_unclear_cells_are_asked_about(text, message):
    with pytest.raises(InputError, match=message):
        days(text)


def test_a_format_settles_the_order_and_the_century():
    assert days("03.04.1990", "%m.%d.%Y") == ["1990-03-04"]
    assert days("03/04/1990", "%d.%m.%Y") == ["1990-04-03"]
    assert days("03.04.65", "%d.%m.%y") == ["1965-04-03"]
    assert settled("199011|199112|52311", date_format="%Y%m%d").kind == "number"
    with pytest.raises(InputError, match="date format 'soon'"):
        days("03.04.1990", "soon")


@QUICK
@given(
    st.lists(st.dates(dt.date(1000, 1, 1)), max_size=4),
    st.sampled_from(["%d.%m.%Y", "%m/%d/%Y", "%Y-%m-%d", "%d %B %Y", "%b %d, %Y"]),
)
def test_dates_agree_with_strftime(dates, spelling):
    dates = [*dates, dt.date(2000, 1, 31)]
    assert days("|".join(d.strftime(spelling) for d in dates)) == [str(d) for d in dates]


@pytest.mark.parametrize(
    ("typed", "declared", "read"),
    [
        ("5|18|89|90|97|95+|<100|?", {"top": "90", "bottom": "18"}, "<18|18|89|>=90|>=90|>=90||?"),
        ("60|999|999.0|-9|Refused", {"missing": ("999", "-9", "refused")}, "60||||"),
        ("60|97|999", {"missing": ("999",), "top": "90"}, "60|>=90|"),
        ("$90,000|$250,000", {"top": "$200,000"}, "$90,000|>=200000"),
        ("0,5 %|1,25 %|7,5 %", {"top": "1.125"}, "0,5 %|>=1.125|>=1.125"),
        ("25.04.1925|26.04.1990", {"bottom": "1930-01-01"}, "<1930-01-01|26.04.1990"),
        ("08:00|23:30", {"top": "10 pm"}, "08:00|>=22:00"),
        ("250.0|250.00", {"kind": "code", "missing": ("250.0",)}, "|250.00"),
    ],
)
def test_missing_codes_and_tails(typed, declared, read):
    column = settled(typed, **declared)
    assert "|".join(column.read(typed.split("|")).to_pylist()) == read
    assert "|".join(column.read(read.split("|")).to_pylist()) == read


@pytest.mark.parametrize(
    ("typed", "declared", "message"),
    [
        ("cook|nurse|7", {"kind": "number"}, "should hold numbers"),
        ("cook|nurse", {"top": "90"}, "has no top"),
        ("1|2", {"top": "old"}, "'old', which is not a number"),
        ("1|2", {"top": "5", "bottom": "5"}, "below its top"),
        ("low|high", {"kind": "ordered"}, "--order x="),
        ("low|high|mid", {"order": ("low", "high")}, "lacks 'mid'"),
    ],
)
def test_a_declaration_that_does_not_fit_is_refused(typed, declared, message):
    with pytest.raises(InputError, match=message):
        settled(typed, **declared)


@pytest.mark.parametrize(
    ("typed", "codes"),
    [
        ("1|1|-9", "-9"),
        ("60|62|64|999", "999"),
        ("1|2|3|4|98|99", "98,99"),
        ("1|2|3|4|5|6|7|8|9", None),
        ("18|45|90|99", None),
        ("-12|-9|-1|0|4", None),
        ("-1|1", None),
    ],
)
def test_likely_missing_codes_are_warned_of(typed, codes):
    assert [note.rpartition("x=")[2] for note in notes(typed)] == ([f"{codes}."] if codes else [])


@QUICK
@given(
    st.lists(STRAYS | st.one_of(cells for _, cells in CELLS), max_size=8),
    st.sampled_from([{}, {"kind": "number"}, {"kind": "date"}, {"top": "90"}, {"missing": ("7",)}]),
)
def test_private_rows_never_change_a_schema(cells, declared):
    try:
        column = settled(cells, private=True, **declared)
    except InputError as refusal:
        assert "--de" in str(refusal) or "--date-format" in str(refusal)
    else:
        assert column == settled([], private=True, **declared)
