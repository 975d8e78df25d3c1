import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.datasets import load_adult
from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy, hierarchies_for, read_hierarchy, write_hierarchy
from anonopt.storage.bundled import bundled
from tests.hierarchy.checks import assert_is_a_tree

CHAINS = (
    ("Zürich", "CH", "Europe", "*"),
    ("Bern", "CH", "Europe", "*"),
    ("Paris", "FR", "Europe", "*"),
    ("Lima", "PE", "America", "*"),
)
CLEAN = "".join(";".join(chain) + "\n" for chain in CHAINS)
FORMS = {
    "clean": CLEAN,
    "commas": CLEAN.replace(";", ","),
    "tabs in UTF-16": CLEAN.replace(";", "\t").encode("utf-16"),
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "padded": CLEAN.replace(";", " ; "),
    "empty rows": "\n" + CLEAN.replace("\nParis", "\n;;;\n\nParis"),
    "trailing separators": CLEAN.replace("\n", ";;\n"),
    "header": "Town;Country;Continent;All\n" + CLEAN,
    "title and header": "Our towns\n\nlevel 0;level 1;level 2;level 3\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN,
    "no root": CLEAN.replace(";*", ""),
    "header and no root": "city;country;continent\n" + CLEAN.replace(";*", ""),
    "a root forgotten": CLEAN.replace(";*", "", 1),
    "a footnote": CLEAN + "\nSource: our own\n",
    "remarks after the root": CLEAN.replace("*", "*;checked", 2),
    "root first": "".join(";".join(chain[::-1]) + "\n" for chain in CHAINS),
    "DOS end mark": CLEAN + "\x1a",
    "a line repeated": CLEAN + "Bern;CH;Europe;*\n",
}


@pytest.fixture
def load(tmp_path):
    def load_content(content, values):
        (tmp_path / "city.csv").write_bytes(content.encode() if type(content) is str else content)
        return hierarchies_for(pd.DataFrame({"city": values}), ["city"], tmp_path)["city"]

    return load_content


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_clean_tree_with_its_unused_leaves(load, form):
    assert load(FORMS[form], ["Zürich", "Bern"]) == Hierarchy("city", CHAINS)


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for chain in CHAINS:
        book.active.append(chain)
    book.save(tmp_path / "city.xlsx")
    assert read_hierarchy(tmp_path / "city.xlsx", "city").chains == CHAINS


@pytest.mark.parametrize(
    ("content", "values", "chains"),
    [
        ("a;G;X;*\nb;X;*\nc;*", "a", "a G X *|b b X *|c c c *"),
        ("a;G;X;*\nb;;X;*", "a", "a G X *|b b X *"),
        ("0;13;14;12\n2;11;11;12\n11;13;14;12", "2", "0 13 14 12|2 11 11 12|11 13 14 12"),
        ("a\nb", "a", "a *|b *"),
        ("1,5;low;*\n2,5;high;*", "1.5 2.5", "1.5 low *|2.5 high *"),
        ("34;30s;*\n35;30s;*", "34.0 35", "34.0 30s *|35 30s *"),
        ("Male;*\nFemale;*", "male Male", "Male *|male *|Female *"),
        ("25.04.1990;1990;*", "1990-04-25", "1990-04-25 1990 *"),
        ("a;G;top\nb;H;top", "a ? NA", "a G top|b H top|? ? top|NA NA top"),
        ("US;NA;America;*", "US NA", "US NA America *|NA * * *"),
        ("?;G;*\na;G;*", "a ?", "? G *|a G *"),
    ],
)
def test_trees_that_are_accepted(load, content, values, chains):
    expected = tuple(tuple(chain.split()) for chain in chains.split("|"))
    assert load(content, values.split()).chains == expected


def test_a_blank_cell_sits_under_the_root_or_where_the_file_puts_it(load):
    assert load("a;G;*", ["a", ""]).chains[-1] == ("", "", "*")
    assert load("a;G;*\n;G;*", ["a", ""]).chains[-1] == ("", "G", "*")


@pytest.mark.parametrize(
    ("content", "values", "message"),
    [
        ("31;30s;*\n32;30s;*", "99 31 32", "'city'.* lacks 1 of the column's 3 values: '99'"),
        ("a;G;X;*\nb;G;Y;*", "a", r"'G' has two parents.*line 1 \('a;G;X;\*'\).*line 2 \('b;G;Y"),
        ("a;G;*\n\na;H;*", "a", "'a' has two parents.*line 1.*line 3"),
        ("a;G;X;*\nb;G;*", "a", "'G' has two parents"),
        ("all;a\nall;b", "a b", "'all' has two parents"),
        ("\n\n", "a", "is empty"),
        ('a;G;*\n"b;G;*\nc;G;*\n', "a", "line 2: a quote"),
        ("a;" * 70 + "*", "a", "71 levels, and the limit is 64"),
    ],
)
def test_trees_that_are_refused(load, content, values, message):
    with pytest.raises(InputError, match=message):
        load(content, values.split())


@pytest.mark.parametrize("label", ["15-19", "[15, 20[", "(20, 25]", "<20", "21+", "3*"])
def test_a_label_that_leaves_its_value_out_is_used_with_one_warning(load, label):
    tree = load(f"20;{label};*\n20.0;{label};*", ["20"])
    assert tree.chains[0] == ("20", label, "*")
    assert len(tree.warnings) == 1
    assert f"{label!r} does not contain its value '20'" in tree.warnings[0]


@pytest.mark.parametrize("label", ["20-24", "[15, 20]", "[20, 25[", "<=20", "20+", "2*", "7"])
def test_a_true_label_draws_no_warning(load, label):
    assert load(f"20;{label};*", ["20"]).warnings == ()


def test_each_file_goes_to_its_own_column(tmp_path):
    frame = pd.DataFrame({name: ["a"] for name in ("status", "marital_status", "age", "wage", "x")})
    for stem in ("my_Marital_Status", "my_wage", "AGE", "old_age", "._age"):
        (tmp_path / f"{stem}.CSV").write_text(f"a;{stem};*")
    found = hierarchies_for(frame, list(frame), tmp_path)
    assert {name: tree.chains[0][1] for name, tree in found.items()} == {
        "marital_status": "my_Marital_Status",
        "age": "AGE",
        "wage": "my_wage",
    }
    (tmp_path / "your_wage.csv").write_text("a;*")
    with pytest.raises(InputError, match="could each be the hierarchy of 'wage'"):
        hierarchies_for(frame, ["wage"], tmp_path)
    with pytest.raises(InputError, match=r"No file in .* 'x.csv'"):
        hierarchies_for(frame[["x"]], ["x"], tmp_path)
    with pytest.raises(InputError, match="cannot be read"):
        hierarchies_for(frame, ["x"], tmp_path / "absent")


def test_a_supplied_hierarchy_of_any_form_wins_over_a_builder(tmp_path):
    frame = pd.DataFrame({"age": ["31", "42"], "kg": ["70", "71"], "sex": ["F", "M"]})
    lines, chains = (
        [[31, "young", "*"], [42, "old", "*"]],
        (("31", "young", "*"), ("42", "old", "*")),
    )
    write_hierarchy(Hierarchy("age", chains), tmp_path / "any.csv")
    (tmp_path / "any.csv.private").unlink()
    for form in (lines, pd.DataFrame(lines), Hierarchy("x", chains), tmp_path / "any.csv"):
        builders = {"age": "bands:10", "KG": "bands:10"}
        found = hierarchies_for(frame, list(frame), {"Age": form}, builders=builders)
        assert list(found) == ["age", "kg"]
        assert found["age"] == Hierarchy("age", chains)
        assert found["kg"].chains[0] == ("70", "[70, 79]", "*")
    for source in ({"agee": lines}, {"age": ["31", "42"]}, {"age": 5}, [lines]):
        with pytest.raises(InputError):
            hierarchies_for(frame, ["age"], source)


def test_an_exported_file_is_in_arxs_form_and_private(tmp_path):
    tree = Hierarchy("x", (("-5", "[-5, -1]", "*"), ("=1", "{=1|a;b}", "*"), ("", "", "*")))
    path = tmp_path / "x.csv"
    write_hierarchy(tree, path)
    assert path.read_text().splitlines() == ["-5;[-5, -1];*", '\'=1;"{=1|a;b}";*', ";;*"]
    assert path.stat().st_mode & 0o077 == 0
    assert read_hierarchy(path, "x") == Hierarchy("x", tree.chains, origin="built")
    (tmp_path / "x.csv.private").unlink()
    assert read_hierarchy(path, "x") == tree


def test_the_bundled_trees_fit_adult_exactly():
    adult = load_adult()
    trees = hierarchies_for(adult, list(adult), bundled("hierarchies/adult"))
    assert len(trees) == 8
    for name, tree in trees.items():
        assert sorted(chain[0] for chain in tree.chains) == sorted(set(adult[name]))
        assert not tree.warnings


PIECES = [*"ab1;;;,\t|\n\n\r\"' *?-.\x00é\ufeff", "sep=", "level1", "1,5", "0-9", ";*\n", "NA"]


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES), max_size=25).map(lambda p: "".join(p).encode()) | st.binary(),
    st.lists(st.sampled_from(["a", "A", "b", "1", "", "?", "*", "NA"]), min_size=1, max_size=3),
)
def test_any_bytes_give_a_tree_or_a_message(tmp_path_factory, content, values):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(content)
    try:
        tree = hierarchies_for(pd.DataFrame({"x": values}), ["x"], {"x": path})["x"]
    except InputError:
        return
    assert_is_a_tree(tree)
    assert {chain[0] for chain in tree.chains} >= set(values)
