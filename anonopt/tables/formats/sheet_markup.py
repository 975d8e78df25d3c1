"""What a workbook's XML says of a sheet beyond its values, which are all that calamine reads."""

from __future__ import annotations

import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

#: The first and the last cell of a block, each as its row and column from 0.
Block = tuple[tuple[int, int], tuple[int, int]]

#: Sheets with none of this, which are most, need not be parsed a second time.
_OF_INTEREST = re.compile(rb'[<:]f[ >/]|hidden="[1t]|visibility=|rows-spanned=')
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass
class Markup:
    """Rows and columns count from 0. `uncomputed` are the formulas that have no stored value."""

    hidden_rows: list[range] = field(default_factory=list)
    hidden_columns: list[range] = field(default_factory=list)
    uncomputed: list[tuple[int, int]] = field(default_factory=list)
    merged: list[Block] = field(default_factory=list)


def read_markup(path: Path, sheet: str) -> Markup:
    """Empty for the binary formats, .xls and .xlsb."""
    if not zipfile.is_zipfile(path):
        return Markup()
    with zipfile.ZipFile(path) as archive:
        if "content.xml" in archive.namelist():
            return _ods_markup(archive, sheet)
        if "xl/workbook.xml" in archive.namelist():
            return _xlsx_markup(archive, sheet)
    return Markup()


def column_number(letters: str) -> int:
    """A is 1, and AA is 27."""
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters[::-1]))


def _is_set(element: ElementTree.Element, flag: str) -> bool:
    return element.get(flag) in ("1", "true")


def _xlsx_markup(archive: zipfile.ZipFile, sheet: str) -> Markup:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    entry = next(e for e in book.iterfind("{*}sheets/*") if e.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(e.attrib["Target"] for e in links if e.get("Id") == link)
    member, markup = target[1:] if target.startswith("/") else f"xl/{target}", Markup()
    if not _OF_INTEREST.search(archive.read(member)):
        return markup
    row, zeros, any_computed = -1, [], False
    with archive.open(member) as file:
        for _, element in ElementTree.iterparse(file):
            tag = element.tag.rpartition("}")[2]
            if tag == "col" and _is_set(element, "hidden"):
                first, last = int(element.attrib["min"]), int(element.attrib["max"])
                markup.hidden_columns.append(range(first - 1, last))
            elif tag == "row":
                row = int(element.get("r", row + 2)) - 1
                if _is_set(element, "hidden"):
                    markup.hidden_rows.append(range(row, row + 1))
                for column, value in _formula_values(element):
                    if value is None:
                        markup.uncomputed.append((row, column))
                    elif value == "0":
                        zeros.append((row, column))
                    else:
                        any_computed = True
                element.clear()
    # XlsxWriter, and so pandas, stores 0 for every formula and asks Excel to work them out.
    is_stale = any(_is_set(e, "fullCalcOnLoad") for e in book.iterfind("{*}calcPr"))
    if is_stale and not any_computed:
        markup.uncomputed += zeros
    return markup


def _formula_values(row: ElementTree.Element) -> list[tuple[int, str | None]]:
    """Each formula's column and stored value. An empty text is a value; an empty number is not."""
    found, column = [], -1
    for cell in row:
        letters = cell.get("r", "").rstrip("0123456789")
        column = column_number(letters) - 1 if letters else column + 1
        if len(cell) and cell[0].tag.rpartition("}")[2] == "f":
            value = cell.findtext("{*}v")
            found.append((column, value if value or cell.get("t") == "str" else None))
    return found


def _ods_markup(archive: zipfile.ZipFile, sheet: str) -> Markup:
    markup, content = Markup(), archive.read("content.xml")
    if not _OF_INTEREST.search(content):
        return markup
    tables = ElementTree.fromstring(content).iter(f"{_ODS}table")
    table = next(table for table in tables if table.get(f"{_ODS}name") == sheet)
    columns = _spans(list(table.iter(f"{_ODS}table-column")), "columns")
    markup.hidden_columns = [span for span, column in columns if _is_collapsed(column)]
    for rows, row in _spans(list(table.iter(f"{_ODS}table-row")), "rows"):
        if _is_collapsed(row):
            markup.hidden_rows.append(rows)
        for places, cell in _spans(list(row), "columns"):
            if (height := int(cell.get(f"{_ODS}number-rows-spanned", 1))) > 1:
                markup.merged.append(((rows[0], places[0]), (rows[0] + height - 1, places[0])))
    return markup


def _spans(
    elements: list[ElementTree.Element], what: str
) -> list[tuple[range, ElementTree.Element]]:
    """OpenDocument writes a run of equal rows, columns or cells once, with its length."""
    spans, start = [], 0
    for element in elements:
        stop = start + int(element.get(f"{_ODS}number-{what}-repeated", 1))
        spans.append((range(start, stop), element))
        start = stop
    return spans


def _is_collapsed(element: ElementTree.Element) -> bool:
    return element.get(f"{_ODS}visibility", "visible") != "visible"
