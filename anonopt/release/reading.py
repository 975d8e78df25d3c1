"""A published table as its recipient wants it: a DataFrame with real types."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from anonopt.errors import InputError
from anonopt.release import cell_types
from anonopt.release.codebook import CODEBOOK, READING, Entry, fields_of
from anonopt.release.date_order import Dates, put_in_order
from anonopt.release.meanings import Meaning
from anonopt.storage.stored import read_json
from anonopt.tables import encode, is_missing, read_written
from anonopt.tables.coded import Coded
from anonopt.tables.schema import ColumnSchema
from anonopt.tables.values import matches, strings
from anonopt.tables.writing import unguard

_DTYPES = {"boolean": "boolean", "integer": "Int64", "number": "float64"}
_DAY_SECONDS = 24 * 3600
_SCALE_OF_TYPE = {"integer": "number", "number": "number", "date": "date", "time": "time"}


def read_release(
    folder: str | os.PathLike[str],
    values: Literal["labels", "mean", "draw"] = "labels",
    *,
    seed: int | None = 0,
) -> pd.DataFrame:
    """The table of a `release` folder, or of the run folder that holds it, with real types.

    values:  what a generalized cell becomes. `labels` keeps it, as a category. `mean` gives the
             middle of a label of numbers, dates or times. `draw` gives a random value from under
             any label, by `seed`. Both use the release alone, and are no person's own values
    """
    if values not in ("labels", "mean", "draw"):
        raise InputError(f"values is {values!r}, but must be 'labels', 'mean' or 'draw'.")
    folder = Path(folder, "release") if Path(folder, "release").is_dir() else Path(folder)
    files = [folder / f"table.{kind}" for kind in ("csv", "parquet", "xlsx")]
    if not (file := next(filter(Path.is_file, files), None)):
        raise InputError(f"{folder} holds no published table. Name a run's folder, or its release.")
    table = read_written(file)
    if not (folder / CODEBOOK).exists():
        fields = {name: _inferred(name, table[name]) for name in table}
        return read_table(table, fields, values, seed)
    package = read_json(folder / CODEBOOK)
    try:
        fields = fields_of(package)
        if file.suffix == ".xlsx":  # A sheet does not store its last rows if they are empty.
            table = table.reindex(range(max(package["rowsPublished"], len(table))), fill_value="")
        return read_table(table, fields, values, seed)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{folder / CODEBOOK} is damaged, or does not describe {file.name} ({error!r})."
        ) from None


def read_table(
    table: pd.DataFrame, fields: Mapping[str, Mapping[str, Any]], values: str, seed: int | None = 0
) -> pd.DataFrame:
    """Published text, read by its columns' entries in the codebook."""
    columns = {name: _Column(table[name], fields[name]) for name in table}
    rng = np.random.default_rng(seed)
    read = pd.DataFrame({name: own.read(values, rng) for name, own in columns.items()})
    if values == "labels":
        return read
    return _in_order(read, columns, rng if values == "draw" else None)


def _in_order(
    read: pd.DataFrame, columns: Mapping[str, _Column], rng: np.random.Generator | None
) -> pd.DataFrame:
    """With no date before one that the codebook says it follows."""
    pairs = [(early, late) for late, own in columns.items() for early in own.not_before]
    pairs = [pair for pair in pairs if pair[0] in columns]
    dates = {name: columns[name].dates(read[name]) for pair in pairs for name in pair}
    put_in_order(dates, pairs, rng)
    for name, own in dates.items():
        if columns[name].labels:
            seconds = np.round(own.read * _DAY_SECONDS)
            read[name] = seconds.astype("datetime64[s]").astype("datetime64[us]")
    return read


def _inferred(name: str, cells: pd.Series) -> Mapping[str, Any]:
    """The entry of a column whose release is from before there were codebooks."""
    entry = Entry(name, has_labels=bool(matches(cells, r"\[.*\]|\{.*\}|.*\*").any()))
    entry.add(Coded.of(cells))
    return entry.field()


class _Column:
    def __init__(self, cells: pd.Series, field: Mapping[str, Any]) -> None:
        self.codes, self.texts = encode(cells)
        self.type = field["type"]
        self.not_before = unguard(field.get("notBefore", ())).to_pylist()
        labels = field.get("labels", {})
        self.labels = dict(zip(unguard(labels).to_pylist(), labels.values(), strict=True))
        stated = {key: field[key] for key in (*READING, "order", "codes") if key in field}
        self.schema = ColumnSchema.model_validate({"kind": self._evident_kind()} | stated)
        self.tails = [str(field.get(key, "")) for key in ("bottom", "top")]
        self.plain = ColumnSchema(kind=self.schema.kind, unit=self.schema.unit, decimal=".")

    def _evident_kind(self) -> str | None:
        ends = [end for own in self.labels.values() if (end := own.get("minimum")) is not None]
        if not ends:
            return _SCALE_OF_TYPE.get(self.type)
        return "number" if not isinstance(ends[0], str) else "time" if ":" in ends[0] else "date"

    def read(self, values: str, rng: np.random.Generator) -> pd.Series:
        is_periods = self.schema.kind == "date" and self.schema.unit
        has_value_labels = self.schema.is_scale and self.schema.codes and values != "labels"
        if not self.labels and (is_periods or has_value_labels):
            return self._on_scale(None)
        if not self.labels:
            return self._typed(self.codes, self.texts)
        if values == "draw" and not self.schema.is_scale:
            return self._drawn_values(rng)
        if values == "labels" or not self.schema.is_scale:
            return self._categorical(self.codes, self.texts)
        return self._on_scale(rng if values == "draw" else None)

    def dates(self, read: pd.Series) -> Dates:
        """`read` is this column's means or draws. Only a label leaves its date room to move."""
        if not self.labels and read.dtype.kind == "M":
            days = ((read - pd.Timestamp(0, tz=read.dt.tz)) / pd.Timedelta(days=1)).to_numpy()
            return Dates(days, days, days, np.isnan(days))
        low, high, owner = self._parts(self.texts)
        first, last = np.full((2, len(self.texts)), np.nan)
        np.fmin.at(first, owner, low)
        np.fmax.at(last, owner, high)
        days = first[self.codes]
        if self.labels:
            days = ((read - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
        for code, text in enumerate(self.texts):
            if meaning := self.labels.get(text):
                if not meaning.keys() & {"minimum", "exclusiveMinimum"}:
                    first[code] = -np.inf
                if not meaning.keys() & {"maximum", "exclusiveMaximum"}:
                    last[code] = np.inf
        lacks = np.array(["values" in self.labels.get(text, ()) for text in self.texts])
        return Dates(days, first[self.codes], last[self.codes], lacks[self.codes])

    def _typed(self, codes: np.ndarray, texts: Sequence[str]) -> pd.Series:
        gaps = is_missing(texts)
        known, name = cell_types.plain_values(strings(texts).filter(~gaps), self.schema), "string"
        if len(known) and (self.type != "string" or self.schema.is_scale):
            name = cell_types.narrowest(cell_types.text_types(known, self.schema))
        if name == "string" and self.schema.kind in ("ordered", "category"):
            return self._categorical(codes, texts)
        values = known.take(pa.array(np.cumsum(~gaps) - 1, mask=gaps))
        if name in _DTYPES:
            column = pd.Series(
                values.cast(cell_types.ARROW_TYPES[name]).to_pylist(), dtype=_DTYPES[name]
            )
        elif name in ("date", "datetime"):
            column = pd.to_datetime(values.to_pandas(), format="ISO8601")
        else:
            column = pd.to_timedelta(values.to_pandas()) if name == "time" else values.to_pandas()
        return column.take(codes).reset_index(drop=True)

    def _categorical(self, codes: np.ndarray, texts: Sequence[str]) -> pd.Series:
        """Ordered where the column is, by the middle of each label."""
        known = np.flatnonzero(~is_missing(texts))
        if self.schema.has_order:
            low, high, owner = self._parts([texts[code] for code in known.tolist()])
            middles = pd.Series((low + high) / 2).groupby(owner).mean().reindex(range(len(known)))
            known = known[np.argsort(middles.to_numpy(), kind="stable")]
        rank = np.full(len(texts), -1)
        rank[known] = np.arange(len(known))
        levels = [texts[code] for code in known.tolist()]
        return pd.Series(pd.Categorical.from_codes(rank[codes], levels, self.schema.has_order))

    def _parts(self, texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The known intervals and values that the cells cover: their ends, and whose each is.

        An open range reaches to the column's top or bottom, or else lies at its one end.
        """
        singles: list[tuple[int, str]] = []
        spans: list[tuple[Any, ...]] = []
        for owner, text in enumerate(texts):
            meaning = self.labels.get(text, {"values": [text]})
            singles += [(owner, value) for value in meaning.get("values", ())]
            spans += [(owner, *ends)] if (ends := _ends(meaning)) else []
        owners = np.array([part[0] for part in (*singles, *spans)], dtype=np.intp)
        values = [value for _, value in singles]
        points = self.schema.ends(values)[0]
        low, high = (self._positions([span[side] for span in spans]) for side in (1, 2))
        is_whole = (np.nan_to_num(np.concatenate([points, low, high])) % 1 == 0).all()
        if spans:
            leaves_low, leaves_high, falls, rises = np.array([span[3:] for span in spans]).T
            if is_whole:
                step = leaves_low.astype(int) - leaves_high
                low = low + np.where(falls | rises, step, leaves_low)
                high = high + np.where(falls | rises, step, -leaves_high.astype(int))
            bottom, top = self._positions(self.tails)
            low = np.where(falls, np.fmin(low, bottom), low)
            high = np.where(rises, np.fmax(high, top), high)
        low, high = np.append(points, low), np.append(points, high)
        order = np.argsort(owners, kind="stable")
        order = order[~np.isnan(low + high)[order]]
        return low[order], high[order], owners[order]

    def _positions(self, ends: list[str]) -> np.ndarray:
        """In a column of months, a span of years still has days for its ends."""
        in_days = ColumnSchema(kind=self.schema.kind, decimal=".")
        return np.fmax(self.plain.ends(ends)[0], in_days.ends(ends)[0])

    def _on_scale(self, rng: np.random.Generator | None) -> pd.Series:
        low, high, owner = self._parts(self.texts)
        is_whole = bool((np.append(low, high) % 1 == 0).all())
        if rng is None:
            middles = pd.Series((low + high) / 2).groupby(owner).mean()
            numbers = middles.reindex(range(len(self.texts))).to_numpy()[self.codes]
        else:
            rows, parts = _pick(np.bincount(owner, minlength=len(self.texts)), self.codes, rng)
            offsets = rng.random(len(rows)) * ((high - low)[parts] + (1 if is_whole else 0))
            numbers = np.full(len(self.codes), np.nan)
            numbers[rows] = low[parts] + (np.floor(offsets) if is_whole else offsets)
        if len(others := numbers[~np.isnan(numbers)]):
            hidden = self._hidden_rows() & np.isnan(numbers)
            numbers[hidden] = others.mean() if rng is None else rng.choice(others, hidden.sum())
        column = pd.Series(numbers)
        if self.schema.kind == "date":
            return pd.Series(np.floor(numbers).astype("datetime64[D]").astype("datetime64[us]"))
        if self.schema.kind == "time":
            return pd.to_timedelta(column, unit="s")
        fits = not (np.abs(numbers) >= 2**63).any()
        return column.astype("Int64") if rng and is_whole and fits else column

    def _drawn_values(self, rng: np.random.Generator) -> pd.Series:
        """A label that lists no value, such as the mask `021**`, stays as it is."""
        pools = [self.labels.get(text, {}).get("values") or [text] for text in self.texts]
        _, picks = _pick(np.array([len(pool) for pool in pools]), self.codes, rng)
        drawn = np.array([value for pool in pools for value in pool], dtype=object)[picks]
        hidden = self._hidden_rows() & (drawn == "*")
        drawn[hidden] = "" if hidden.all() else rng.choice(drawn[~hidden], hidden.sum())
        return self._typed(*encode(drawn))

    def _hidden_rows(self) -> np.ndarray:
        """A `*` may be any value, so the other rows stand in for it."""
        return np.array([self.labels.get(t, {}).get("unnamed", False) for t in self.texts])[
            self.codes
        ]


def _ends(meaning: Meaning) -> tuple[str, str, bool, bool, bool, bool] | None:
    """A range's two ends as text, whether it leaves out each, and whether each is open."""
    low = meaning.get("minimum", meaning.get("exclusiveMinimum"))
    high = meaning.get("maximum", meaning.get("exclusiveMaximum"))
    if not (ends := [str(end) for end in (low, high) if end is not None]):
        return None
    leaves_out = "exclusiveMinimum" in meaning, "exclusiveMaximum" in meaning
    return ends[0], ends[-1], *leaves_out, low is None, high is None


def _pick(
    counts: np.ndarray, codes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows whose cell has any parts, and for each the place of one of those among all."""
    rows = np.flatnonzero(counts[codes])
    return rows, (np.cumsum(counts) - counts)[codes[rows]] + rng.integers(counts[codes[rows]])
