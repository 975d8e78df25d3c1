"""Cells as a clean file would hold them. Each step needs only a column's distinct values."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from anonopt.tables.values import NUMBER, is_missing, matches, strings

_ODD_SPACES = "[\u00a0\u2007\u2009\u202f]"
_PADDING = " \t\r\n\x0b\x0c\x00\x1a\ufeff\u200b\u3000"
NUMERAL = r"[-+−－(]?[0-9０-９.,．][0-9０-９.,．'’ ]*[-)]?"
_SIGNED = re.compile(r"\((?P<bracketed>.*)\)|(?P<trailed>.*)-|(?P<sign>[-+]?)(?P<body>.*)")
_WHOLE = r"(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+)"
_STYLES = {
    ".": re.compile(_WHOLE.format(group=",'’ ") + r"(?:\.[0-9]+)?"),
    ",": re.compile(_WHOLE.format(group=".'’ ") + r"(?:,[0-9]+)?"),
}
_PLAIN = {
    ".": str.maketrans("", "", ",'’ "),
    ",": str.maketrans(",", ".", ".'’ "),
}
_TRIPLES = r"[-+]?[0-9]+|[-+]?[1-9][0-9]{0,2}(?:\.[0-9]{3})+"


def tidy(values: Iterable[str]) -> pa.Array:
    """The values without padding, with ordinary spaces, and with accents coded one way."""
    texts = strings(values)
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = strings(unicodedata.normalize("NFC", text) for text in texts.to_pylist())
        texts = pc.replace_substring_regex(texts, _ODD_SPACES, " ")
    return pc.utf8_trim(texts, _PADDING)


def tidy_rows(
    rows: list[list[str]], clean: Callable[[pa.Array], pa.Array] = tidy
) -> list[list[str]]:
    """Rows of any lengths, with every cell cleaned in one call."""
    typed = strings(chain.from_iterable(rows))
    cleaned = clean(typed)
    if cleaned.equals(typed):
        return rows
    cells = iter(cleaned.to_pylist())
    return [list(islice(cells, len(row))) for row in rows]


def readings(distinct: pa.Array) -> dict[str, list[str]]:
    """The tidy values as plain numbers, under each decimal mark that fits the whole column.

    Empty if the column needs no change or holds anything but amounts. Two entries mean that
    the column alone cannot tell, as with `1,234`.
    """
    gaps = is_missing(distinct)
    present = distinct.filter(~gaps)
    if not matches(present[:20], NUMERAL).all() or not _may_need_respelling(present):
        return {}
    signs, bodies = zip(*map(_sign_and_body, present.to_pylist()), strict=True)
    if _are_codes(present, bodies):
        return {}
    found: dict[str, list[str]] = {}
    for mark, style in _STYLES.items():
        if all(map(style.fullmatch, bodies)):
            plain = (
                s + body.translate(_PLAIN[mark]) for s, body in zip(signs, bodies, strict=True)
            )
            column = pc.replace_with_mask(distinct, pa.array(~gaps), strings(plain)).to_pylist()
            if column not in found.values():
                found[mark] = column
    return found


def _may_need_respelling(present: pa.Array) -> bool:
    if matches(present, NUMBER).all():
        dotted = pc.any(pc.match_substring(present, ".")).as_py()
        return bool(dotted and matches(present, _TRIPLES).all())
    return bool(matches(present, NUMERAL).all())


def _sign_and_body(text: str) -> tuple[str, str]:
    parts = _SIGNED.fullmatch(unicodedata.normalize("NFKC", text).replace("−", "-"))
    assert parts is not None
    if parts["body"] is not None:
        return parts["sign"], parts["body"]
    return "-", parts["bracketed"] or parts["trailed"] or ""


def _are_codes(present: pa.Array, bodies: tuple[str, ...]) -> bool:
    """Phone numbers such as `612 345 678`, grades such as `2-` and notes such as `(1)`."""
    if matches(present, r"\(.*|.*-").any() and all(body.isdigit() for body in bodies):
        return True
    groups = {len(re.findall("[. ]", body)) for body in bodies}
    return min(groups) >= 2 and all(re.fullmatch(r"[0-9]+([. ][0-9]{3})+", b) for b in bodies)


def uses_decimal_comma(options: dict[str, list[str]]) -> bool:
    """Whether a column's `readings` prove that its file writes decimals with a comma."""
    return list(options) == [","]


def respelt(distinct: pa.Array, options: dict[str, list[str]], decimal: str | None) -> pa.Array:
    """The column's one reading, or that of the file's decimal mark. Otherwise it stays as typed."""
    if len(options) == 1:
        return strings(*options.values())
    return strings(options[decimal]) if decimal in options else distinct


def respelt_alone(distinct: pa.Array, decimal: str, one_locale: bool) -> pa.Array:
    """Each amount that fits the decimal mark as a plain number, whatever the other values are.

    Without `one_locale`, `1.234` may be a real float, and stays.
    """
    plain = matches(distinct, "-?[0-9]+" if one_locale and decimal == "," else NUMBER)
    amounts = matches(distinct, NUMERAL) & ~plain & ~matches(distinct, r"\([0-9]+\)|[0-9]+-")

    def respell(text: str) -> str:
        sign, body = _sign_and_body(text)
        return sign + body.translate(_PLAIN[decimal]) if _STYLES[decimal].fullmatch(body) else text

    changed = strings(map(respell, distinct.filter(amounts).to_pylist()))
    return pc.replace_with_mask(distinct, pa.array(amounts), changed)


def clean_values(distinct: Iterable[str], decimal: str | None = None) -> pa.Array:
    """What each of a column's distinct values becomes, given the file's decimal mark if known."""
    texts = tidy(distinct)
    return respelt(texts, readings(texts), decimal)
