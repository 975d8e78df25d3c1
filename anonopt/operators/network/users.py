"""Whose each row is."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.operators.network.options import GREATEST_NUMBER
from anonopt.operators.network.routes import Floats, Integers, visit_numbers
from anonopt.privacy.noise import Randomness
from anonopt.tables import encode, is_missing, parse_numbers
from anonopt.tables.columns import a_few
from anonopt.tables.values import names_nobody, plain_ids


def user_codes(names: Iterable[str]) -> tuple[Integers, list[str]]:
    """Codes and distinct names. Two spellings of a name are one user."""
    codes, typed = encode(names)
    merged, distinct = encode(plain_ids(typed))
    return merged[codes].astype(np.int64), distinct


@dataclass(frozen=True)
class Users:
    """`owners` has a user's number for each row. Users are numbered by name, not by row order."""

    owners: Integers
    count: int

    @classmethod
    def named(cls, names: pd.Series) -> tuple[Users, list[str]]:
        if blank := int(names_nobody(names).sum()):
            raise InputError(
                f"The user column {names.name!r} is empty in {blank:,} rows, or holds a marker "
                "such as NA or *. Every row needs a user, or its privacy cannot be accounted for: "
                "fill these in or remove them."
            )
        owners, distinct = user_codes(names)
        return cls(owners, len(distinct)), distinct

    @classmethod
    def dealt(cls, rows: int, count: int) -> Users:
        return cls(np.arange(rows, dtype=np.int64) % count, count)

    @classmethod
    def within(cls, frame: pd.DataFrame, column: str | None) -> Users:
        """The people at a site: those that `column` names, or else one for each row."""
        return cls.named(frame[column])[0] if column else cls(np.arange(len(frame)), len(frame))

    def __getitem__(self, rows: np.ndarray) -> Users:
        return Users(self.owners[rows], self.count)

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.owners, minlength=self.count)

    def weights(self, cap: int) -> Floats:
        """Each row's chance of being among its user's `cap` rows."""
        return np.minimum(cap / self.sizes[self.owners], 1.0)

    def totals(self, values: Floats, cap: int) -> Floats:
        """A user with more than `cap` rows counts as `cap` rows of its mean."""
        return np.bincount(self.owners, values * self.weights(cap), self.count).astype(float)

    def places(self, randomness: Randomness) -> Integers:
        """Each row's place in a random order of its user's rows."""
        order = np.argsort(randomness.uniform(len(self.owners)))
        places = np.empty_like(self.owners)
        places[order] = visit_numbers(self.owners[order], self.count)
        return places

    def over(self, cap: int) -> int:
        """How many rows lie beyond their users' caps."""
        return int(np.maximum(self.sizes - cap, 0).sum())


def numbers(values: pd.Series, where: str = "") -> Floats:
    """A column that must be numeric, with NaN for its gaps."""
    present = ~is_missing(values)
    parsed = parse_numbers(values) if present.any() else np.full(len(values), np.nan)
    if parsed is None:
        odd = (text for text in values[present].unique()[:2000] if parse_numbers([text]) is None)
        example = next(odd, None)
        such = "" if example is None else f", such as {a_few([example])}"
        raise InputError(
            f"The column {values.name!r}{where} must hold numbers, but it has other text{such}. "
            f"Name such cells in --missing, or give --kind {values.name}=number."
        )
    return np.clip(parsed, -GREATEST_NUMBER, GREATEST_NUMBER)
