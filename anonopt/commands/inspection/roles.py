"""Guess each column's role. Nothing is published unless it is generalized or named sensitive."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from anonopt.commands.inspection import words
from anonopt.commands.inspection.profiles import Profile
from anonopt.commands.inspection.words import says
from anonopt.privacy.dependence.cells import Cells, one_row_each, sampled_positions
from anonopt.privacy.dependence.search import determined_columns

Role = Literal["qi", "sensitive", "person", "sample_weight", "household", "identifier", "left out"]
#: A number with more values than this, published exactly, would pick out its row.
_MOST_SENSITIVE_NUMBERS = 20


@dataclass(frozen=True)
class Guess:
    role: Role
    #: Never quotes a cell, since it goes into the job file.
    reason: str
    #: Among quasi-identifiers, the lower ranks stay when there are too many.
    rank: int = 0


_NO_ROOM = Guess("left out", "one more quasi-identifier would blur the others too much")
_UNKNOWN = Guess("qi", "its meaning is unknown, so it is protected", 2)
AMOUNT = Guess("left out", "a survey's exact figure, which an outsider could know")


def guess_roles(profiles: list[Profile], k: int) -> dict[str, Guess]:
    guesses = {column.name: _guess(column) for column in profiles}
    survey = _survey_roles(profiles, guesses)
    if person := _person([column for column in profiles if column.name not in survey], guesses):
        guesses[person] = Guess("person", "identifies a person who has several rows")
    guesses |= survey
    candidates = [column for column in profiles if guesses[column.name].role == "qi"]
    candidates.sort(key=lambda c: (guesses[c.name].rank, c.counts.max(), c.kind == "number"))
    published = [column for column in profiles if guesses[column.name].role == "sensitive"]
    room = len(published) + _room(len(profiles[0].codes), k)
    for column in candidates:
        if len(published) >= room and guesses[column.name].rank > 0:
            guess = _NO_ROOM
        elif twin := next((other for other in published if _are_twins(column, other)), None):
            guess = Guess("left out", f"says the same as {twin.name!r}")
        else:
            published.append(column)
            continue
        guesses[column.name] = guess
    return guesses | _determined(profiles, guesses, published)


def _determined(
    profiles: list[Profile], guesses: dict[str, Guess], published: list[Profile]
) -> dict[str, Guess]:
    """A column that follows from quasi-identifiers is one too, or it would undo their labels."""
    rows = sampled_positions(len(profiles[0].codes))
    for person in (column for column in profiles if guesses[column.name].role == "person"):
        rows = rows[one_row_each(person.codes[rows], person.gaps[person.codes[rows]])]

    def cells(column: Profile) -> Cells:
        return Cells.of(column.codes[rows], column.values, column.schema)

    qi = [column for column in published if guesses[column.name].role == "qi"]
    others = [
        column
        for column in profiles
        if guesses[column.name].role == "sensitive"
        or (guesses[column.name] is _NO_ROOM and not any(_are_twins(column, own) for own in qi))
    ]
    if not others:
        return {}
    found = determined_columns(*({c.name: cells(c) for c in own} for own in (qi, others)))
    return {
        name: Guess("qi", f"follows from {' and '.join(map(repr, sources))}")
        for name, sources in found.items()
    }


def _guess(column: Profile) -> Guess:
    name = column.meaning
    if column.identifier:
        return Guess("identifier", f"seems to hold {column.identifier}")
    if column.fault:
        return Guess("left out", "can be read in two ways, or holds a mistake")
    if column.kind == "empty":
        return Guess("left out", "is empty")
    hint = "name" if name == column.name else "label"
    sensitive = says(name, words.SENSITIVE) and column.kind != "date"
    if says(name, words.POSTAL) or (says(name, words.WELL_KNOWN) and not sensitive):
        return Guess("qi", "almost anyone could know it")
    exact = column.kind == "number" and column.distinct > _MOST_SENSITIVE_NUMBERS
    if sensitive and exact:
        return Guess("qi", "is private, but its exact figures would single people out", 1)
    if sensitive and not says(name, words.KNOWABLE):
        return Guess("sensitive", f"its {hint} suggests something private")
    if column.kind == "date" or says(name, words.KNOWABLE):
        return Guess("qi", "an outsider could know it", 1)
    if exact and column.variety > 0.5:
        return Guess("qi", "a measurement, whose exact figures would single people out", 3)
    return _UNKNOWN


def _survey_roles(profiles: list[Profile], guesses: dict[str, Guess]) -> dict[str, Guess]:
    """The household and the weight. A weighted survey's amounts are what it set out to measure."""
    found = {}
    households = [c for c in profiles if says(c.meaning, words.HOUSEHOLD) and not c.missing]
    # With fewer values it is a count, such as the number of people in the family.
    for column in [c for c in households if 0.05 < c.variety < 1][:1]:
        found[column.name] = Guess("household", "groups the people who live together")
    weights = [c for c in profiles if says(c.meaning, words.SAMPLE_WEIGHT) and _can_weigh(c)]
    for household in (column for column in profiles if column.name in found):
        weights = weights or [c for c in profiles if _is_households_weight(c, household)]
    if not weights:
        return found
    for column in profiles:
        guess, is_exact = guesses[column.name], column.distinct > _MOST_SENSITIVE_NUMBERS
        if guess.role == "qi" and guess.rank > 0 and column.kind == "number" and is_exact:
            found.setdefault(column.name, AMOUNT)
    weights.sort(key=lambda column: says(column.meaning, words.OF_A_HOUSEHOLD))
    found |= {column.name: Guess("left out", "is a further weight") for column in weights}
    return found | {weights[0].name: Guess("sample_weight", "its name suggests a survey's weight")}


def _is_households_weight(column: Profile, household: Profile) -> bool:
    """A plain `weight` is no body's if all who live together have the same."""
    if not (says(column.meaning, words.PLAIN_WEIGHT) and _can_weigh(column)):
        return False
    return bool(_values_per_code(household, column).max() == 1)


def _can_weigh(column: Profile) -> bool:
    if column.kind != "number" or column.missing or column.fault:
        return False
    return bool((column.schema.ends(column.values)[0] >= 1).all())


def _room(rows: int, k: int) -> int:
    """How many quasi-identifiers can each keep some detail: every one about halves the classes."""
    return max(3, round(0.8 * math.log2(max(rows / k, 1))))


def _values_per_code(column: Profile, other: Profile) -> np.ndarray:
    pairs = pd.unique(column.codes.astype(np.int64) * len(other.counts) + other.codes)
    return np.bincount(pairs // len(other.counts))


def _are_twins(column: Profile, other: Profile) -> bool:
    alike = len(column.counts) == len(other.counts) and column.variety < 1 / 3
    return alike and bool(_values_per_code(column, other).max() == 1)


def _person(profiles: list[Profile], guesses: dict[str, Guess]) -> str | None:
    """An identifier that repeats. Counting rows would then take one person's visits for a crowd."""
    identifiers = [column for column in profiles if guesses[column.name].role == "identifier"]
    repeating = [column for column in identifiers if column.variety < 1]
    personal = [
        column
        for column in identifiers
        if says(column.meaning, words.PERSONAL) and column.identifier == "record numbers"
    ]
    named = [column for column in personal if column.variety < 1]
    traits = [c for c in profiles if guesses[c.name].role == "qi" and c.distinct >= 10]
    many = [c for c in repeating if c.distinct >= 20 and c.identifier != "free text"]
    tied = [column for column in many if any(_fixes(column, trait) for trait in traits)]
    # An id that repeats often has too few values to look like one, but each has just one age.
    ages = [trait for trait in traits if says(trait.meaning, words.WELL_KNOWN)]
    tied = tied or [
        column
        for column in profiles
        if guesses[column.name] is _UNKNOWN and column.variety < 1 / 2
        if any(column.distinct > age.distinct and _fixes(column, age) for age in ages)
    ]
    if not named and not tied:
        return None
    first = named[0] if named else min(tied, key=lambda c: (c.missing, -c.distinct))
    # A visit's id repeats too, and has one age. Its owner's id takes in several of them.
    owners = [column for column in many if _owns(column, first, None if column in named else ages)]
    return min([first, *owners], key=lambda column: column.distinct).name


def _owns(column: Profile, part: Profile, ages: list[Profile] | None) -> bool:
    """Whether each value of `part` goes with one of this column's. Given `ages`, the parts of one
    value must also share an age, as one person's do and namesakes' do not."""
    several = _values_per_code(column, part) > 1
    if column.missing > part.missing or _values_per_code(part, column)[~part.gaps].max() > 1:
        return False
    return bool(several.any()) and (
        ages is None
        or any((_values_per_code(column, age)[several] == 1).mean() > 0.8 for age in ages)
    )


def _fixes(column: Profile, trait: Profile) -> bool:
    """Whether rows that share an identifier nearly always share the trait, as one person's do."""
    repeated = (column.counts > 1) & ~column.gaps
    by_chance = trait.counts.max() > len(trait.codes) / 3
    return not by_chance and bool((_values_per_code(column, trait)[repeated] == 1).mean() > 0.8)
