import csv
import gzip
import io

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import anonopt
from anonopt.errors import AnonoptWarning, InputError
from anonopt.tables import delimited, find_columns, limits, read_table

NAMES = ["name", "age", "zip", "country", "weight"]
ROWS = [
    ["José Müller", "34", "02139", "NA", "70.5"],
    ["Smith, Ann", "39", "10001", "US", "81.25"],
    ["Bo Li", "22", "94110", "CN", ""],
    ["None", "?", "60614", "US", "1234.5"],
]


def saved(rows=(NAMES, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read_content(content, **options):
        path = tmp_path / "people.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read_content


def cells(frame):
    return [list(frame.columns), *frame.to_numpy().tolist()]


CLEAN = saved()
FORMS = {
    "clean": CLEAN,
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "CRLF": saved(lineterminator="\r\n"),
    "CR": saved(lineterminator="\r"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": saved(delimiter="\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "DOS end mark": CLEAN.rstrip() + "\x1a",
    "gzip": gzip.compress(CLEAN.encode()),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "no-break space": CLEAN.replace("Bo Li", "Bo\u00a0Li"),
    "padded": saved([[f" {c} " for c in row] for row in (NAMES, *ROWS)]),
    "space before a quote": saved(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "decimal commas": saved(delimiter=";").replace(".", ","),
    "thousands points": saved(delimiter=";").replace(".", ",").replace("1234", "1.234"),
    "title": "Clinic, 2024\n\n" + CLEAN,
    "padded title": "Clinic,,,,\n,,,,\n" + CLEAN,
    "export details": "Exported,2024-01-01\nBy,admin\n" + CLEAN,
    "group names": "Who,,Where,,\n" + CLEAN,
    "sep line": "sep=;\n" + saved(delimiter=";"),
    "units": saved([NAMES, ["", "years", "", "", "(kg)"], *ROWS]),
    "dashes for units": saved([NAMES, ["", "-", "", "", "-"], *ROWS]),
    "empty rows": CLEAN.replace("\nBo", "\n\n  \n,,,,\nBo") + "\n,,,,\n\n",
    "header repeated": saved([NAMES, *ROWS[:2], NAMES, *ROWS[2:]]),
    "separator after each row": CLEAN.replace("\n", ",\n"),
    "separator after the header": CLEAN.replace("\n", ",\n", 1),
    "separator after the data": saved([NAMES, *([*row, ""] for row in ROWS)]),
}


@pytest.mark.parametrize("wanted", [(), ("AGE", "zip")])
@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_clean_table(read, form, wanted):
    assert cells(read(FORMS[form], wanted=wanted)) == [NAMES, *ROWS]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("age,sex\n", "2 columns and 0 rows"),
        ("age,sex\n30,F\n31,M,x\n32,F\n", r"people.csv, line 3: the row has 3 fields.* has 2"),
        ("age,sex\n30,F\n31,M,x\n", "line 3: the row has 3 fields"),
        ("age,sex,job\n30,F,cook\nM,cook\n32,F,vet\n", "line 3: the row has 2 fields.* has 3"),
        ("name,age,job\nAl,3,vet\nLi, Bo,4,\nCy,5,vet\n", "line 3: the row has 4 fields"),
        ("age,sex,\n30,F,\n3,1,M\n32,F,\n", "line 3: the row has 3 fields.* has 2"),
        ('age,job\n30,"cook\n31,vet\n32,vet\n', "line 2: a quote"),
        ('age,job\n30,"cook\n31,"vet\n32,vet\n', "line 2: a quote"),
        ('age,job\n30,"a\nb"\n31\n', "line 4: the row has 1 field,"),
        ("who,age,sex\nAl,3,F\nBo,4,M\nTotal,,\n", "labelled 'Total'"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged or cut short"),
        (b"PK\x03\x04 not a workbook", "cannot be read as a workbook"),
        ("age,sex\n30,F\n".encode("utf-16-le"), "--encoding"),
        (b"PAR1 nothing more", "cannot be read as Parquet"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "klingon"}, "no encoding"),
        ({"encoding": "ascii"}, "not ascii text"),
        ({"separator": "::"}, "one character"),
        ({"sheet": "One"}, "not a workbook"),
        ({"columns": ["a", "b"]}, "names 2 columns, but the first row .* has 5"),
    ],
)
def test_a_wrong_option_is_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN, **options)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="cannot be read"):
        read_table(tmp_path)


def test_options_override_the_guesses(read):
    frame = read("имя возраст\nЯн 30\n".encode("cp1251"), encoding="cp1251", separator="space")
    assert cells(frame) == [["имя", "возраст"], ["Ян", "30"]]


def test_utf8_is_never_taken_for_windows_text(read):
    assert read("name,x\n€,94\nab,72\n")["name"].tolist() == ["€", "ab"]


def test_a_value_given_as_a_columns_name_does_not_make_its_row_the_header(read):
    assert cells(read(CLEAN, wanted=["US"])) == [NAMES, *ROWS]


def test_a_row_of_totals_is_not_a_person(read):
    with pytest.warns(AnonoptWarning, match="totals"):
        assert len(read("who,pay\nAl,3\nBo,4\nTotal,7\n")) == 2
    assert len(read("firm,pay\nShell,3\nBP,4\nTotal,9\n")) == 3


def test_a_file_without_a_header_loses_no_row(read):
    content = "|a comment\n" + saved(ROWS)
    assert cells(read(content, columns=NAMES)) == [NAMES, *ROWS]
    assert cells(read(content)) == [[f"column_{n}" for n in range(1, 6)], *ROWS]
    with pytest.raises(InputError, match=r"no header.*--columns"):
        read(content, wanted=["age"])


def test_a_header_is_not_taken_for_a_person_when_columns_are_given(read):
    assert cells(read(CLEAN, columns=NAMES)) == [NAMES, *ROWS]
    with pytest.raises(InputError, match="header of its own"):
        read(CLEAN, columns=list("abcde"))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (",job,town\n0,cook,Ely\n1,vet,Rye\n", ["column_1", "job", "town"]),
        ("job,,town,sex\ncook,x,Ely,F\nvet,y,Rye,M\n", ["job", "column_2", "town", "sex"]),
        ("town,2019,2020\nEly,4,9\nRye,5,2\n", ["town", "2019", "2020"]),
        ("smoker,job,sex\nsmoker,cook,F\nnever,vet,M\n", ["smoker", "job", "sex"]),
    ],
)
def test_unusual_headers(read, content, names):
    frame = read(content)
    assert (list(frame), len(frame)) == (names, 2)


def test_one_column_keeps_its_blank_cells_and_its_commas(read):
    assert read('job\ncook\n\nvet\n""\n\n')["job"].tolist() == ["cook", "", "vet", ""]
    assert read("kg\n70,5\n81,2\n", wanted=["kg"])["kg"].tolist() == ["70.5", "81.2"]


def test_a_comma_that_could_mean_two_things(read):
    content = "pay;sex\n1,234;F\n52,000;M\n"
    with pytest.raises(InputError, match=r"'pay'.*'1,234'.*decimals or thousands"):
        read(content, wanted=["pay"])
    assert read(content, wanted=["sex"])["pay"].tolist() == ["1,234", "52,000"]
    assert read(content, wanted=["pay"], decimal=".")["pay"].tolist() == ["1234", "52000"]
    settled = read("dose;pay;kg\n1,234;52.000;70,5\n2,500;900;81\n", wanted=["dose"])
    assert cells(settled)[1] == ["1.234", "52000", "70.5"]


def test_a_dropped_row_does_not_respell_an_amount_twice(read):
    assert read("dose;sex\n1,234;F\n;\n2,500;M\n", decimal=",")["dose"][0] == "1.234"


def test_column_names_in_another_case():
    frame = pd.DataFrame(columns=["Age", "zip", "ZIP"])
    assert find_columns(["age", "ZIP"], frame) == ("Age", "ZIP")
    with pytest.raises(InputError, match="could be any of 'zip', 'ZIP'"):
        find_columns(["Zip"], frame)
    with pytest.raises(InputError, match="Did you mean 'Age'"):
        find_columns(["agee"], frame)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_the_layout_needs_only_the_start_of_a_file(monkeypatch, encoding):
    monkeypatch.setattr(delimited, "START_BYTES", 1001)
    data = ("\ufeffA title\n\n" + saved([NAMES, *ROWS * 50], delimiter=";")).encode(encoding)
    layout = delimited.find_layout(data[:1001], "people.csv")
    assert (layout.separator, layout.names) == (";", tuple(NAMES))
    assert (layout.header_line, layout.skip_lines) == (3, 3)


def test_limits(read, monkeypatch):
    before = csv.field_size_limit()
    with pytest.raises(InputError, match="10,001 columns"):
        read(",".join(f"c{n}" for n in range(10_001)) + "\n" + "1," * 10_000 + "1\n")
    for rows_above in (1, 400):
        with pytest.raises(InputError, match="more than 1,000,000 characters"):
            read("age,note\n" + "1,a\n" * rows_above + "2," + "x" * 1_000_001 + "\n")
    assert len(read("age,note\n2," + "x" * 200_000 + "\n")["note"][0]) == 200_000
    assert csv.field_size_limit() == before
    monkeypatch.setattr(limits, "UNPACKED_FLOOR_BYTES", 1 << 20)
    with pytest.raises(InputError, match="unpacks to more than 1 MiB"):
        read(gzip.compress(b"a,b\n" * 1_000_000))


WORDS = st.text('ab ,;|\t"\n', max_size=5).map(lambda text: f"x{text}y")


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(saved([("left", "right"), *rows], delimiter=separator).encode())
    assert cells(read_table(path, wanted=["left"]))[1:] == [list(row) for row in rows]


def test_a_guessed_decimal_comma_is_named_and_can_be_overruled(read, recwarn):
    content = 'sex,answers\nF,"1,2"\nM,3\n'
    assert read(content, decimal=".")["answers"].tolist() == ["1,2", "3"]
    assert read(content, decimal=",")["answers"].tolist() == ["1.2", "3"]
    assert not recwarn
    with pytest.warns(AnonoptWarning, match="In 'answers', commas were read as decimal"):
        assert read(content)["answers"].tolist() == ["1.2", "3"]


def test_and_in_a_dataframe_too(recwarn):
    table = pd.DataFrame({"sex": ["F", "F"], "answers": ["1,2", "3"]})
    options = {"qi": "sex", "keep": "answers", "k": 2, "evaluations": 5}
    assert set(anonopt.anonymize(table, decimal=".", **options).table["answers"]) == {"1,2", "3"}
    assert not [found for found in recwarn if "commas" in str(found.message)]


def test_joined_files_with_a_mark_before_each_quoted_header(read):
    part = '\ufeff"age","sex"\n30,F\n'
    assert read((part * 2).encode())["age"].tolist() == ["30", "30"]


def test_points_taken_for_thousands_are_named_though_no_comma_was_seen(tmp_path):
    (path := tmp_path / "t.csv").write_text("version;creatinine\n1.100.200;1.234\n2;2.500\n")
    with pytest.warns(AnonoptWarning, match="In 'creatinine', 1.234 was read as 1234"):
        read_table(path)
    assert read_table(path, decimal=".")["creatinine"].tolist() == ["1.234", "2.500"]
