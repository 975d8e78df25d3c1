"""`release/datasheet.md`. It is published, so it says only what the release itself may say."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from anonopt.privacy.guarantee import Guarantee
from anonopt.release.release import Release
from anonopt.report.text import printable


def datasheet(release: Release, checksums: Mapping[str, str], guarded: int) -> str:
    lines = ["# Datasheet", "", *_guarantee(release.guarantee, "## Guarantee")]
    if release.columns:
        lines += ["## Columns", "", "| Column | What was done |", "| --- | --- |"]
        lines += [f"| {_text(name)} | {_text(what)} |" for name, what in release.columns.items()]
        lines.append("")
    lines += ["## Files", ""]
    lines += [f"- `{name}`: SHA-256 `{checksum}`" for name, checksum in checksums.items()]
    if release.table is not None or release.file:
        lines += [
            "",
            "Rows are sorted by their published values, so their order tells nothing.",
            "",
            "Cells were tidied on reading: padding is trimmed, and amounts with a decimal comma or "
            "thousands separators are plain numbers.",
        ]
    if guarded:
        lines += [
            "",
            f"Cells that a spreadsheet could run as a formula ({guarded:,} of them) have an "
            "apostrophe in front, which is not part of the value.",
        ]
    return "\n".join(lines) + "\n"


def _guarantee(guarantee: Guarantee, heading: str) -> list[str]:
    lines = [f"{heading} ({guarantee.kind})", "", _text(str(guarantee)), ""]
    for title, names in (("Covers", guarantee.covers), ("Does not cover", guarantee.not_covered)):
        if names:
            lines += [f"**{title}:** {_text(', '.join(names))}.", ""]
    lines += _bullets("It assumes", guarantee.assumptions)
    lines += _bullets("Its limits", guarantee.limits)
    for number, part in enumerate(guarantee.parts, start=1):
        lines += _guarantee(part, f"### Part {number}")
    return lines


def _bullets(title: str, sentences: Iterable[str]) -> list[str]:
    items = [f"- {_text(sentence)}" for sentence in sentences]
    return [f"**{title}:**", "", *items, ""] if items else []


def _text(text: str) -> str:
    """Text that Markdown shows as it is: column names come from the user."""
    text = re.sub(r"([\\`*_\[\]|~])", r"\\\1", printable(text))
    return text.replace("&", "&amp;").replace("<", "&lt;")
