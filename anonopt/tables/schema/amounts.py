"""Numbers as people write them: `$35,137.28`, `12,5 %`, `70 kg`, `90+`, `under 18`, `18-24`."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anonopt.tables.values import NUMBER, matches, strings

CURRENCY = (
    r"(?:US|AU|CA|NZ|HK|[ACRS])?[$€£¥₹₩₽₺₪₱₦฿]|USD|EUR|GBP|CHF|CAD|AUD|JPY|CNY|INR|SEK|NOK|DKK|PLN"
)
_BELOW = r"<=?|≤|(?i:under|below|up to|at most|(?:less|fewer|younger) than)"
_ABOVE = r">=?|≥|(?i:over|above|at least|(?:more|greater|older) than)"
_OR_LESS = r"(?i:(?:or|and|&) (?:under|below|less|fewer|younger|lower))"
_MORE = "over|above|more|up|older|higher|greater|mehr|älter"
_OR_MORE = rf"\+|(?i:plus|(?:or|and|&|und) (?:{_MORE}))"
#: A capital straight after the digits marks a code, as in the stage `3A`.
_UNIT = rf" ?(?:{CURRENCY}|[%‰])|(?: [A-Z]| ?[a-zµμ°])[A-Za-zµμ/²³]*2??\.?"
_AMOUNT = (
    rf"(?P<under>{_BELOW})?(?P<over>{_ABOVE})? ?(?P<sign>[-+−(])?(?P<before>(?:{CURRENCY}) ?)?"
    r"(?P<minus>[-−(])?(?P<digits>[.,]?[0-9](?:[0-9.,'’ ]*[0-9])?)(?:[.,][-–])?"
    r"(?P<scale>[kK]\b|M\b|bn\b)?"
    rf"(?P<plus>\+)?(?P<after>{_UNIT})??\)? ?(?P<less>{_OR_LESS})?(?P<more>{_OR_MORE})?"
)
_POWERS = {"": "", "k": "e3", "K": "e3", "M": "e6", "bn": "e9"}
#: For each decimal mark, the marks that set thousands apart.
_GROUPING = {".": "[,'’ ]", ",": "[.'’ ]"}
_BAND = re.compile(
    r"[\[(\]]?(?P<low>[^-–—]*?[0-9][^-–—]*?) ?"
    r"(?:[-–—]|\.\.|\b(?i:to|and|through|bis)\b|, |;|,(?=.*[\])\[]$)) ?(?P<high>.*[0-9].*?)[\])\[]?"
)
_LONGEST = 60


class Amounts(NamedTuple):
    """For each cell: its number as plain text, or a blank; its unit; and its open side."""

    plain: pa.Array
    unit: pa.Array
    side: np.ndarray

    @property
    def numbers(self) -> np.ndarray:
        texts = pc.if_else(pc.equal(self.plain, ""), "nan", self.plain)
        numbers = texts.cast(pa.float64()).to_numpy()
        return np.where(np.isinf(numbers), np.nan, numbers)


def amounts(texts: pa.Array, decimal: str | None) -> Amounts:
    """Without a decimal mark, a point is one, and `1,234` is not read: it could mean two things."""
    bare = matches(texts, NUMBER)
    if decimal == ",":
        bare &= ~matches(texts, r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")
    plain, unit = pc.if_else(bare, texts, ""), pa.repeat("", len(texts)).cast(pa.large_string())
    side, marked = np.zeros(len(texts), np.int8), ~bare
    if marked.any():
        marked[marked] = matches(texts.filter(marked), _AMOUNT)
    if not marked.any():
        return Amounts(plain, unit, side)

    # Beside a currency, `m` is a million and not a metre.
    spelt = pc.replace_substring_regex(texts.filter(marked), r"([$€£].*[0-9])m\b", r"\1M")
    parts = pc.extract_regex(spelt, f"^{_AMOUNT}$")

    def has(*fields: str) -> np.ndarray:
        return np.any([np.array(pc.not_equal(parts.field(f), "")) for f in fields], axis=0)

    side[marked] = has("over", "plus", "more").astype(np.int8) - has("under", "less")
    negative = matches(parts.field("sign"), "[-−(]") | has("minus")
    digits = _plain_digits(strings(parts.field("digits")), decimal)
    powers = strings(_POWERS.values()).take(pc.index_in(parts.field("scale"), strings(_POWERS)))
    signed = _joined(strings(np.where(negative, "-", "")), digits, powers)
    units = pc.utf8_trim(_joined(parts.field("before"), parts.field("after")), " .")
    # One year and two years have one unit.
    units = pc.replace_substring_regex(units, r"([a-z]{2})s$", r"\1")
    mask = pa.array(marked)
    return Amounts(
        pc.replace_with_mask(plain, mask, pc.if_else(pc.equal(digits, ""), digits, signed)),
        pc.replace_with_mask(unit, mask, units),
        side,
    )


def _joined(*parts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*map(strings, parts), pa.scalar("", pa.large_string()))


def _plain_digits(digits: pa.Array, decimal: str | None) -> pa.Array:
    """Blank where the digits do not fit the decimal mark."""
    if decimal is None:
        point, comma = _plain_digits(digits, "."), _plain_digits(digits, ",")
        unclear = matches(digits, r"[1-9][0-9]{0,2},[0-9]{3}")
        return pc.if_else(unclear, "", pc.if_else(pc.equal(point, ""), comma, point))
    group = _GROUPING[decimal]
    # India groups its lakhs in twos, as in 12,34,567.
    whole = (
        rf"[0-9]*|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    )
    fits = matches(digits, rf"(?:{whole})(?:[{decimal}][0-9]+)?")
    plain = pc.replace_substring(pc.replace_substring_regex(digits, group, ""), ",", ".")
    plain = pc.replace_substring_regex(plain, "^0+([0-9])", r"\1")
    return pc.if_else(fits & matches(plain, NUMBER), plain, "")


def spell_number(number: float) -> str:
    return np.format_float_positional(number + 0.0, trim="-")


def without_exponent(plain: str) -> str:
    """`1e3` is `1000` and `+2` is `2`. No digit is lost."""
    return plain and f"{Decimal(plain):f}"


def _as_band(text: str) -> str:
    """`Age 18-24`, `18_24`, `None`, the decade `1960s` and the season `2019/20`, spelt as usual."""
    text = re.sub(r"(?i)^(?:ages?|aged|from|between) ", "", re.sub(r"(?<=\d)_(?=\d)", "-", text))
    if decade := re.fullmatch(r"([0-9]+)0'?s", text):
        return f"{decade[1]}0-{decade[1]}9"
    if season := re.fullmatch(r"([12][0-9]{3})[-/](?:[12][0-9])?([0-9]{2})", text):
        first = int(season[1])
        return f"{first}-{first + (int(season[2]) - first) % 100}"
    return "0" if text.casefold() in ("none", "never", "zero") else text.replace("_", " ")


def band_ends(texts: list[str]) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The two ends and the unit of each band, such as `18-24`, `65+` or `7`; NaN if it is none."""
    texts = [_as_band(text) if len(text) <= _LONGEST else "" for text in texts]
    found = list(map(_BAND.fullmatch, texts))
    halves = [
        strings(match[half].strip() if match else t for t, match in zip(texts, found, strict=True))
        for half in ("low", "high")
    ]
    # The ends of a band are round, so `10,000` and `10.000` are both ten thousand.
    halves = [
        pc.replace_substring_regex(h, r"\b([1-9][0-9]{0,2})\.([09]{3})", r"\1,\2") for h in halves
    ]
    first, last = (amounts(half, ".") for half in halves)
    low = np.where(first.side < 0, -np.inf, first.numbers)
    high = np.where((last.side > 0) & (first.side > 0), np.inf, last.numbers)
    # In `10-20k`, the k is for both ends.
    shared = matches(halves[1], r".*[0-9][kK]\b.*") & ~matches(halves[0], r".*[0-9][kK]\b.*")
    low = np.where(shared & (low * 1000 <= high), low * 1000, low)
    valid = (low <= high) & ~np.isnan(first.numbers + last.numbers)
    units = pc.if_else(pc.equal(last.unit, ""), first.unit, last.unit).to_pylist()
    return np.where(valid, low, np.nan), np.where(valid, high, np.nan), units
