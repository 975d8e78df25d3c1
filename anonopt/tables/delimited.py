"""CSV and its kin: from bytes to a layout, and from a layout to columns."""

from __future__ import annotations

import codecs
import csv
import io
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice

import charset_normalizer
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from anonopt.errors import InputError
from anonopt.tables import limits
from anonopt.tables.cellwise import NO_GUESSES
from anonopt.tables.cleaning import tidy_rows
from anonopt.tables.header import HEADER_ROWS, SAMPLE_ROWS, Row, are_row_names, find_header, holds
from anonopt.tables.values import strings

#: In order of preference: a comma is the likeliest to stand inside a cell of every row.
SEPARATORS = "\t;,|"
#: `find_layout` needs no more of a file than this.
START_BYTES = 4 << 20
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]', re.IGNORECASE)
_SPACED_BY_R = re.compile(r'"[^"\r\n]*"( "[^"\r\n]*")+[\r\n]')
_ID = re.compile(r"(?i).*(id|no|nr|num|number|row|index|case|record|#)")
_BATCH_ROWS = 50_000


@dataclass(frozen=True)
class Layout:
    """How a text file holds its table."""

    encoding: str
    separator: str
    #: One for each field of a row; empty for a column that has none.
    names: tuple[str, ...]
    #: This many fields at the end of each row come from trailing separators, and must be empty.
    spare: int
    #: Counted from 1; None if the file has no header.
    header_line: int | None
    #: The number of lines above the first row of data.
    skip_lines: int
    #: Where the data is a later stretch of the file, the lines before it; messages count them.
    lines_above: int = 0
    #: In words, the rows among `skip_lines` that are not the header.
    skipped: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    #: As for `Sieve`: even the empty lines at the end of a single column are records.
    drops_none: bool = False


def find_encoding(data: bytes, source: str) -> str:
    usual = ["utf_8", "utf_16", "cp1252"]
    fitting = charset_normalizer.from_bytes(
        data, cp_isolation=usual, threshold=math.inf, preemptive_behaviour=False
    )
    if not fitting:
        raise InputError(f"{source} is not UTF-8, UTF-16 or Windows-1252 text. Give --encoding.")
    # Not `.best()`: it takes some valid UTF-8 with a euro sign for Windows-1252.
    return codecs.lookup(min((match.encoding for match in fitting), key=usual.index)).name


def decode(data: bytes, encoding: str | None = None, source: str = "The file") -> str:
    """Bytes as text, without byte-order marks."""
    encoding = encoding or find_encoding(data, source)
    try:
        return data.decode(encoding).removeprefix("\ufeff").replace("\n\ufeff", "\n")
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise InputError(f"{source} is not {encoding} text. Give its own --encoding.") from None


@contextmanager
def long_cells() -> Iterator[None]:
    """The csv module's limit is process-wide, so it is put back."""
    before = csv.field_size_limit(limits.MAX_CELL_CHARACTERS)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def records(
    text: str, separator: str, source: str, skip: int = 0, above: int = 0
) -> Iterator[tuple[int, Row]]:
    """Each row as typed, with the line on which it starts; `above` lines precede the text."""
    lines: list[str] = []

    def taken() -> Iterator[str]:  # Most callers want only the first rows of a long text.
        for line in io.StringIO(text, newline=""):
            lines.append(line)
            yield line

    reader = csv.reader(islice(taken(), skip, None), delimiter=separator, skipinitialspace=True)
    done = skip
    while True:
        batch = []
        try:
            with long_cells():
                for row in islice(reader, SAMPLE_ROWS):
                    end = skip + reader.line_num
                    if end > done + 1:
                        # A stray quote would silently swallow the rows up to the next one.
                        list(csv.reader(lines[done:end], reader.dialect, strict=True))
                    batch.append((above + done + 1, row))
                    done = end
        except csv.Error as error:
            yield from batch
            line = above + done + 1
            if "limit" in str(error):
                limits.check_cell(limits.MAX_CELL_CHARACTERS + 1, f"{source}, line {line},")
            raise InputError(
                f"{source}, line {line}: a quote is opened and not properly closed. "
                "Close it, or remove it."
            ) from None
        if not batch:
            return
        yield from batch


def _sample(text: str, separator: str, source: str) -> list[tuple[int, Row]]:
    """The first rows, tidied. A fault ends the sample; reading the whole file reports it."""
    typed: list[tuple[int, Row]] = []
    try:
        for record in islice(records(text, separator, source), SAMPLE_ROWS):
            typed.append(record)
    except InputError:
        if not any(len(row) > 1 for _, row in typed):
            raise
    if _EXCEL_HINT.match(text):
        typed[0] = (1, [])
    rows = tidy_rows([row for _, row in typed])
    return [(line, row) for (line, _), row in zip(typed, rows, strict=True)]


def find_separator(text: str, source: str, merit: Callable[[list[Row]], tuple]) -> str:
    """The separator that Excel's `sep=` line names, or else that whose rows have most merit."""
    if hint := _EXCEL_HINT.match(text):
        return _checked_separator(hint[1])
    if _SPACED_BY_R.match(text):
        return " "
    merits = {}
    # Separators that the text lacks all read it alike, so the first of them stands for the rest.
    absent = [separator for separator in SEPARATORS if separator not in text][1:]
    for separator in SEPARATORS:
        if separator not in absent:
            with suppress(InputError):
                rows = [row for _, row in _sample(text, separator, source) if any(row)]
                merits[separator] = merit(rows)
    return max(merits, key=merits.__getitem__, default=",")


def _table_merit(rows: list[Row], wanted: Sequence[str]) -> tuple[float, ...]:
    """The job's columns come first, then a separator in the header, then rows of one width."""
    hits = [holds(row, wanted) for row in rows[:HEADER_ROWS]]
    if any(hits):
        header, *body = rows[hits.index(max(hits)) :]
        named = [row[:1] for row in body] == [[str(n)] for n in range(1, len(body) + 1)]
        if named and len(body) > 1 and are_row_names(body, len(header) + 1):
            return max(hits), True, len(body) + 1
        return max(hits), len(header) > 1, sum(len(row) == len(header) for row in body)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    share = max(widths.values(), default=0) / max(len(rows), 1)
    split = sum(widths.values()) / max(len(rows), 1)
    return 0, share + split if split > 1 / 3 else -split


def _check_against_top_line(guess: str, text: str, source: str, wanted: Sequence[str]) -> None:
    """The header, or else the first line, must tell the separator without the rows' help."""
    if _EXCEL_HINT.match(text) or _SPACED_BY_R.match(text):
        return
    lines, merits = list(islice(io.StringIO(text, newline=""), HEADER_ROWS)), {}
    for separator in SEPARATORS:
        with long_cells(), suppress(csv.Error):
            rows = tidy_rows([*csv.reader(lines, delimiter=separator, skipinitialspace=True)])
            top = max(filter(any, rows), key=lambda row: holds(row, wanted), default=[])
            merits[separator] = holds(top, wanted), len(top) > 1
    best = [own for own in merits if merits[own] == max(merits.values())]
    # If none splits that line there is one column, which the first separator stands for.
    if [guess] != best[:1] or (len(best) > 1 and merits[guess][1]):
        raise InputError(
            f"The first lines of {source} leave its separator open. {NO_GUESSES} Give --separator "
            "(tab, for a single column), and remove any title."
        )


def _checked_separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(f"The separator {given!r} must be one character, such as ; or tab.")
    return separator


def find_layout(
    start: bytes,
    source: str,
    *,
    encoding: str | None = None,
    separator: str | None = None,
    columns: Sequence[str] = (),
    wanted: Sequence[str] = (),
    drops_none: bool = False,
) -> Layout:
    """Work out a file's layout from its first `START_BYTES`, or all of it if it is shorter."""
    if len(start) >= START_BYTES:
        end = max(start.rfind(b"\n", 0, START_BYTES), start.rfind(b"\r", 0, START_BYTES))
        # An even length splits no character of UTF-16, in either byte order.
        start = start[: end + end % 2 if end > 0 else START_BYTES]
    encoding = encoding or find_encoding(start, source)
    text = decode(start, encoding, source)
    if 3 * text.count("\0", 0, 1000) > len(text[:1000]):
        raise InputError(
            f"{source} is not {encoding} text. Give its --encoding, such as utf-16-le."
        )
    if separator:
        separator = _checked_separator(separator)
    else:
        separator = find_separator(text, source, lambda rows: _table_merit(rows, columns or wanted))
        if drops_none:
            _check_against_top_line(separator, text, source, columns or wanted)
    sample = _sample(text, separator, source)
    rows = [row for _, row in sample]
    limits.check_columns(max(map(len, rows), default=0), source)
    notes = () if columns else _name_row_names(rows, text, separator, source)
    header = find_header(rows, source, columns, wanted, drops_none)
    names, spare = _fields(header.names, rows[header.first_data_row :], header.row is not None)
    if header.first_data_row < len(sample):
        skip = sample[header.first_data_row][0] - 1
    else:
        skip = sample[-1][0] + sum(cell.count("\n") for cell in rows[-1])
    line = None if header.row is None else sample[header.row][0]
    found = header.skipped, notes + header.notes, drops_none
    return Layout(encoding, separator, names, spare, line, skip, 0, *found)


def _name_row_names(rows: list[Row], text: str, separator: str, source: str) -> tuple[str, ...]:
    """R writes a name before each row, and nothing for it in the header. Fill that gap in `rows`.

    An unquoted decimal comma also makes every row one longer, so there must be a sign of R.
    """
    header, *body = [row for row in rows if any(row)] or [[]]
    ends_filled = 2 * sum(bool(row[-1]) for row in body) > len(body)
    if not (all(header) and are_row_names(body, len(header) + 1) and ends_filled):
        return ()
    counts = [row[0] for row in body] == [str(number) for number in range(1, len(body) + 1)]
    is_numbered = counts and len(body) > 1 and not _ID.fullmatch(header[0])
    is_quoted = re.match(r'"[^\r\n]*[\r\n]+"', text) is not None
    # A title above a header is short of one field too.
    is_title = len(header) == 1 and not body[0][0].isdigit()
    if is_title or not (is_numbered or is_quoted or (separator == "\t" and len(header) > 1)):
        return ()
    header.insert(0, "")
    return (
        f"The header of {source} is one name short, so each row's first field was read as its "
        "row name, as R writes them.",
    )


def _fields(names: list[str], body: list[Row], has_header: bool) -> tuple[tuple[str, ...], int]:
    """Fit the names to the rows' usual width: either side may have trailing separators."""
    body = [row for row in body if any(row)]
    named = max((place + 1 for place, name in enumerate(names) if name), default=0)
    widths = Counter(len(row) for row in body if len(row) >= named and not any(row[len(names) :]))
    width = min(widths, key=lambda w: (-widths[w], w), default=named or len(names))
    used = width
    while used > named and (named or has_header):
        # Cells beyond the header's own may be there because all the others have shifted.
        if used <= len(names) and 2 * sum(any(row[used - 1 : used]) for row in body) > len(body):
            break
        used -= 1
    return (*names, *[""] * width)[:width], width - used


def read_columns(data: bytes, layout: Layout, source: str) -> list[pa.Array]:
    """The cells as typed, one array for each field that is not spare."""
    if codecs.lookup(layout.encoding).name not in ("utf-8", "ascii"):
        data = decode(data, layout.encoding, source).encode()
    data = without_marks(data)
    with suppress(pa.ArrowInvalid):
        if columns := read_regular(data, layout):
            return columns
    return _read_line_by_line(decode(data, "utf-8", source), layout, source)


def without_marks(data: bytes) -> bytes:
    """Files that were joined have a byte-order mark before each header, where it hides a quote."""
    mark = codecs.BOM_UTF8
    if mark[1:2] not in data:  # A single byte is found many times as fast.
        return data
    return data.removeprefix(mark).replace(b"\n" + mark, b"\n").replace(b"\r" + mark, b"\r")


def arrow_columns(data: pa.Buffer, width: int, **parsing: object) -> list[pa.ChunkedArray]:
    names = [str(place) for place in range(width)]
    return pyarrow.csv.read_csv(
        data,
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=32 << 20),
        pyarrow.csv.ParseOptions(newlines_in_values=True, **parsing),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    ).columns


def read_regular(data: bytes, layout: Layout) -> list[pa.Array] | None:
    """Arrow's fast reading, or None where only a reader that counts lines can be trusted."""
    width, used = len(layout.names), len(layout.names) - layout.spare
    ends = [end.end() for end in islice(re.finditer(rb"\r\n?|\n|\Z", data), layout.skip_lines)]
    columns = arrow_columns(
        pa.py_buffer(data)[ends[-1] if ends else 0 :],
        width,
        delimiter=layout.separator,
        invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
    )

    def occurs(pattern: str, among: list[pa.Array]) -> bool:
        return any(pc.any(pc.match_substring_regex(pc.unique(c), pattern)).as_py() for c in among)

    odd_quotes = b'"' in data and occurs(r'[\r\n]|^ +"', columns)
    irregular = width == 1 or layout.separator == " " or occurs(r"\S", columns[used:])
    return None if odd_quotes or irregular else columns[:used]


def _read_line_by_line(text: str, layout: Layout, source: str) -> list[pa.Array]:
    used = len(layout.names) - layout.spare
    rows = _checked_rows(text, layout, source)
    chunks: list[list[pa.Array]] = [[] for _ in range(used)]
    while batch := list(islice(rows, _BATCH_ROWS)):
        for chunk, cells in zip(chunks, zip(*batch, strict=True), strict=False):
            chunk.append(strings(cells))
    return [pa.chunked_array(chunk, pa.large_string()) for chunk in chunks]


def _checked_rows(text: str, layout: Layout, source: str) -> Iterator[Row]:
    """Rows are never padded or cut: a missing or extra separator shifts cells to other columns."""
    width, used = len(layout.names), len(layout.names) - layout.spare
    # With one column, an empty line among the rows is how a spreadsheet saves an empty cell.
    text, skip = text if layout.drops_none else text.rstrip("\r\n "), layout.skip_lines
    for line, row in records(text, layout.separator, source, skip, layout.lines_above):
        if len(row) == width and not "".join(row[used:]).strip():
            yield row
        elif "".join(row).strip():
            expected = used if len(row) == width else width
            raise InputError(
                f"{source}, line {line}: the row has {len(row)} field{'s' * (len(row) != 1)}, but "
                f"the table has {expected}. Remove the line if it is not data, or look in it for "
                f"a missing or unquoted {layout.separator!r}."
            )
        elif width == 1:
            yield [""]
