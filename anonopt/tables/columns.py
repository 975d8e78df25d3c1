"""Column names: as the user typed them, and as the table spells them."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

from anonopt.errors import InputError

#: What `frames.numbered` adds to a name that several columns have.
_SHARED = re.compile(r" \(column \d+\)_?$")


def folded(name: str) -> str:
    """A name without what people do not see as a difference: case, spacing, accents' coding."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def a_few(values: Iterable[str], most: int = 5) -> str:
    """Some values, quoted so that they are harmless in a terminal."""
    listed = list(values)
    shown = [repr(text if len(text) <= 40 else text[:37] + "...") for text in listed[:most]]
    return ", ".join(shown) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def find_columns(names: Iterable[str], frame: pd.DataFrame) -> tuple[str, ...]:
    """The frame's own spelling of each name."""
    known = [str(column) for column in frame.columns]
    return tuple(find_name(str(name), known) for name in names)


def find_name(name: str, known: list[str]) -> str:
    if name in known:
        return name
    alike = [column for column in known if folded(column) == folded(name)]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise InputError(f"The column {name!r} could be any of {a_few(alike)}. Spell it exactly.")
    refuse_namesakes(
        [column for column in known if folded(_SHARED.sub("", column)) == folded(name)]
    )
    spelling = {folded(column): column for column in known}
    nearest = difflib.get_close_matches(folded(name), spelling, n=1)
    hint = (
        f"Did you mean {spelling[nearest[0]]!r}?"
        if nearest
        else f"Its columns are {a_few(known, 20)}."
    )
    raise InputError(f"The table has no column {name!r}. {hint}")


def namesakes(names: Iterable[str]) -> dict[str, str]:
    """The columns that shared their name in the file, each with that fault in words."""
    return {
        name: f"The table has more than one column named {a_few([_SHARED.sub('', name)])}. "
        f"Rename or remove the copy, or name the one you mean, as {name!r}."
        for name in names
        if _SHARED.search(name)
    }


def refuse_namesakes(used: Iterable[str]) -> None:
    """Were one of them taken for the name, its copy would escape the role."""
    if fault := next(iter(namesakes(used).values()), None):
        raise InputError(fault)
