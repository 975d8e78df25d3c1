"""A published JSON document, such as an estimate or a model, as rows of a page."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from anonopt.report.distributions import Bar
from anonopt.storage.stored import plain

MOST_ENTRIES = 40


@dataclass
class Document:
    """`facts` are single values; `series` are named numbers, such as counts or coefficients."""

    name: str
    facts: list[tuple[str, str]] = field(default_factory=list)
    series: list[tuple[str, list[Bar]]] = field(default_factory=list)


def describe(name: str, content: Mapping[str, Any]) -> Document:
    document, content = Document(name), plain(content)
    for key, value in list(content.items())[:MOST_ENTRIES]:
        if isinstance(value, list):
            value = dict(zip(_names(content, len(value)), value, strict=True))
        if not isinstance(value, dict):
            document.facts.append((key.replace("_", " "), _text(value)))
        elif value and all(type(item) in (int, float) for item in value.values()):
            document.series.append((key.replace("_", " "), _bars(value)))
    return document


def _names(content: Mapping[str, Any], count: int) -> list[str]:
    """A list of as many different texts, such as a histogram's bins, names a list of numbers."""
    for value in content.values():
        is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
        if is_texts and len(value) == len(set(value)) == count:
            return value
    return [str(place) for place in range(1, count + 1)]


def _bars(numbers: Mapping[str, float]) -> list[Bar]:
    shown = list(numbers.items())[:MOST_ENTRIES]
    longest = max(abs(number) for _, number in shown) or 1
    bars = [Bar(name, _text(number), number / longest) for name, number in shown]
    if rest := len(numbers) - len(shown):
        bars.append(Bar(f"{rest:,} more, in the file", "", 0, is_rest=True))
    return bars


def _text(value: Any) -> str:
    if type(value) is float:
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.5g}"
    return "none" if value is None else str(value)
