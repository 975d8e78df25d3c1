"""Undo a plug-in's recodings, also those that another run of it would not repeat exactly.

The attackers take a cell as it is written, and so would find nobody in a column that was shifted,
rescaled or renamed. A rehearsal knows whose each row is, and learns the way back from that.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd

from anonopt.attacks.scene import SURE, Definitions
from anonopt.hierarchy.covers import Domain, Reading
from anonopt.hierarchy.labels import ends_of, interval_label, set_label
from anonopt.tables.schema import UNKNOWN, Schema, guess_column
from anonopt.tables.vectors import Floats, Rows

#: Fewer values than this may keep their order, or repeat with their labels, by chance.
_LEAST_EVIDENCE = 10
#: Members hold nearly all the values that others do, if this share of them repeat another's.
_REPEATED = 0.9
#: A curve is fitted to so many rows, and undoes a recoding if it errs by this share of the spread.
_STRETCH, _OF_SPREAD = 80, 0.5
#: An interval is narrow if it covers so many members for each row that shows it.
_MOST_COVERED = 50
_CHECKED_ROWS = 2_000
#: A new column stands for one of the input if their ranks are as alike as this.
_SAME_ORDER = 0.99
#: Groups are fitted apart if there are at most so many.
_MOST_GROUPS = 500
#: Intervals are drawn in if that leaves less than this share of their margins.
_OF_MARGIN = 0.6
#: Ends stand for values if this share of those that two runs show have the same one behind them.
_SAME_VALUE = 0.7


def undone_columns(
    table: pd.DataFrame,
    members: pd.DataFrame,
    names: Iterable[str],
    schema: Schema,
    hierarchies: Definitions,
) -> dict[str, pd.Series]:
    """The columns that are not true of their owners, in terms that are more nearly so.

    The table's index gives each row's place among the members.
    """
    found = {}
    for name in (own for own in names if own in table and own in members):
        shown, true = table[name].astype(str), members[name].iloc[table.index].astype(str)
        domain = Domain(name, true, schema.get(name, UNKNOWN))
        if not _is_true(shown, domain, hierarchies.get(name, {})):
            found[name] = _undone(shown, domain)
    return {name: cells for name, cells in found.items() if cells is not None}


def renamed_columns(
    vectors: pd.DataFrame, members: pd.DataFrame, names: Iterable[str], schema: Schema
) -> dict[str, str]:
    """For columns of the input, the new column of numbers that keeps or reverses their order."""
    found, varied = {}, vectors.loc[:, vectors.nunique() > _LEAST_EVIDENCE].rank()
    for name in (own for own in names if own in members and varied.size):
        domain = Domain(name, members[name].iloc[vectors.index], schema.get(name, UNKNOWN))
        places = pd.Series(domain.codes, vectors.index).where(domain.codes < len(domain.positions))
        if places.nunique() > 1:
            likeness = varied.corrwith(places.rank()).abs().fillna(0)
            if likeness.max() >= _SAME_ORDER:
                found[name] = str(likeness.idxmax())
    return found


def unmixed_columns(
    table: pd.DataFrame, members: pd.DataFrame, names: Iterable[str], schema: Schema
) -> dict[str, pd.Series]:
    """The columns that follow far more closely from all the changed numbers, or from those within
    the groups that the rows show, than from their own cells: as after a shift for each clinic."""
    owners, domains, numbers = members.iloc[table.index], {}, {}
    for name in (own for own in names if own in table and own in members):
        domain = Domain(name, owners[name].astype(str), schema.get(name, UNKNOWN))
        shown = table[name].astype(str)
        if len(domain.positions) and not _is_true(shown, domain, {}):
            domains[name], numbers[name] = domain, shown_numbers(shown, domain)
    inputs = pd.DataFrame(numbers).replace([-np.inf, np.inf], np.nan).dropna(axis=1, how="all")
    if inputs.empty:
        return {}
    most = min(len(table) // _LEAST_EVIDENCE, _MOST_GROUPS)
    few = [name for name in table if 1 < table[name].nunique() <= most]
    everyone = np.zeros(len(table), dtype=np.intp)
    sets = [[name] for name in few] + [few] * (len(few) > 1)
    groupings = [table.groupby(own, dropna=False).ngroup().to_numpy() for own in sets]
    groupings = [everyone, *(own for own in groupings if own.max() < most)]
    filled, found = inputs.fillna(inputs.median()), {}
    for name in inputs:
        true = np.where(inputs[name].isna(), np.nan, true_numbers(domains[name]))
        if (is_known := np.isfinite(true)).sum() < max(_STRETCH, inputs.shape[1] + 3):
            continue
        alone, true = filled[[name]].to_numpy()[is_known], true[is_known]
        plain = _by_lines(alone, true, everyone[is_known])
        guesses = [
            _by_lines(terms, true, groups[is_known])
            for terms in (alone, filled.to_numpy()[is_known])
            for groups in groupings
        ]
        errors = [np.abs(true - np.where(np.isnan(own), plain, own)).mean() for own in guesses]
        if min(errors) < _OF_SPREAD * errors[0]:
            best = guesses[np.argmin(errors)]
            guessed = np.full(len(table), np.nan)
            guessed[is_known] = np.where(np.isnan(best), plain, best)
            found[name] = _spelt(guessed, table[name].astype(str), domains[name])
    return found


def tightened_columns(
    table: pd.DataFrame,
    members: pd.DataFrame,
    names: Sequence[str],
    schema: Schema,
    remade: Callable[[], list[pd.DataFrame]],
) -> dict[str, pd.Series]:
    """Intervals less a margin that follows from their ends. Such labels are true, and seem to name
    nobody, yet whoever knows the margin has each class's least and greatest value.

    `remade` gives what the same code makes of several halves of the members, by their places.
    """
    shared, found = [name for name in names if name in table and name in members], {}
    for name in shared:
        domain = Domain(name, members[name].astype(str), schema.get(name, UNKNOWN))
        classes, wide, ends, held = _intervals(table[shared], domain)
        if len(np.unique(ends, axis=0)) < 2 * _LEAST_EVIDENCE or (ends == held).all():
            continue
        guessed = np.c_[_least_held(ends, held[:, 0]), -_least_held(-ends[:, ::-1], -held[:, 1])]
        # People whom one run left out get their rows from the next, and so show parts of classes.
        least, runs = np.bincount(classes)[wide].min(), []
        for own in (own for own in remade() if {*shared} <= {*own}):
            theirs, chosen, shown, true = _intervals(own[shared], domain)
            is_whole = np.bincount(theirs)[chosen] >= least
            runs.append((shown[is_whole], true[is_whole]))
        for side in (0, 1):
            first, *others = (
                {*zip(shown[:, side], true[:, side], strict=True)}
                for shown, true in [(ends, held), *runs]
            )
            if _stand_for_values(first, others):
                guessed[:, side] = held[:, side]
        if np.abs(guessed - held).mean() < _OF_MARGIN * np.abs(ends - held).mean():
            labels = [interval_label(*map(domain.schema.spell, own)) for own in guessed]
            cells = pd.Series(labels, wide).reindex(classes).set_axis(table.index)
            found[name] = cells.fillna(table[name].astype(str))
    return found


def _intervals(table: pd.DataFrame, domain: Domain) -> tuple[Rows, Rows, Floats, Floats]:
    """Each row's class; the classes that show an interval; its ends; and their people's ends."""
    classes = table.groupby([*table], dropna=False).ngroup().to_numpy()
    labels = table[domain.name].astype(str).iloc[np.unique(classes, return_index=True)[1]]
    read = {label: (domain.read(label, {}) or Reading()).ends for label in set(labels)}
    ends = np.array([read[label] for label in labels])
    true = pd.Series(true_numbers(domain)[table.index])
    held = true.groupby(classes).agg(["min", "max"]).to_numpy()
    wide = np.flatnonzero(np.isfinite(np.c_[ends, held]).all(axis=1))
    return classes, wide, ends[wide], held[wide]


def _stand_for_values(
    first: set[tuple[float, float]], others: Sequence[set[tuple[float, float]]]
) -> bool:
    """Whether an end that two runs both show has the same outermost value behind it, as under any
    margin that depends on that value alone. Behind a fixed border, half the people change it."""
    ends = {end for end, _ in first}
    recurring = sum(len(ends & {end for end, _ in own}) for own in others)
    same = sum(end != value for own in others for end, value in first & own)
    return same >= max(_LEAST_EVIDENCE, _SAME_VALUE * recurring)


def _least_held(ends: Floats, least: Floats) -> Floats:
    """A bound on each class's least value, by a line through the classes that start nearby."""
    ranks = np.argsort(np.argsort(ends[:, 0], kind="stable"))
    stretches = ranks * max(len(ranks) // _STRETCH, 1) // len(ranks)
    guesses = _by_lines(ends, least, stretches)
    # A few classes, such as those at a floor of 0, may follow no rule.
    errors = pd.Series(least - guesses).groupby(stretches).transform("quantile", 0.02).to_numpy()
    scale = 10.0 ** next((d for d in range(9) if (least.round(d) == least).all()), 9)
    bounds = np.ceil(np.maximum(guesses + errors, ends[:, 0]) * scale - 0.05) / scale
    return np.where(bounds <= least, bounds, ends[:, 0])


def rescaled_columns(
    table: pd.DataFrame, members: pd.DataFrame, names: Sequence[str], schema: Schema
) -> list[dict[str, pd.Series]]:
    """Made-up numbers, moved to where the members' lie, since no row has an owner to learn from:
    all together, and within the groups of the column that moves them furthest."""
    shared, most = [n for n in table if n in members], len(table) // _STRETCH
    few = [name for name in shared if 1 < table[name].nunique() <= most]
    together, apart = {}, {}
    for name in (own for own in names if own in shared):
        domain = Domain(name, members[name].astype(str), schema.get(name, UNKNOWN))
        if len(domain.positions) <= _LEAST_EVIDENCE:
            continue
        shown, true = table[name].astype(str), true_numbers(domain)
        numbers = shown_numbers(shown, domain)
        whole = _moved(numbers, true)
        if np.isnan(whole).all():
            continue
        parts = []
        for column in (own for own in few if own != name):
            ours, theirs = (own[column].astype(str).to_numpy() for own in (table, members))
            part = whole.copy()
            for value in pd.unique(ours):
                part[ours == value] = _moved(numbers[ours == value], true[theirs == value])
            parts.append(np.where(np.isnan(part), whole, part))
        together[name] = _spelt(whole, shown, domain)
        if parts:
            furthest = parts[np.argmax([np.nanmean(np.abs(own - whole)) for own in parts])]
            apart[name] = _spelt(furthest, shown, domain)
    return [together] * bool(together) + [together | apart] * bool(apart)


def _moved(numbers: Floats, true: Floats) -> Floats:
    """By one shift and scale, since matching ranks would put the members' own values in the table.

    NaN where there are too few to go by.
    """
    ours, theirs = (own[np.isfinite(own)] for own in (numbers, true))
    if min(len(ours), len(theirs)) >= _STRETCH // 2:
        shares = np.linspace(0, 1, _STRETCH + 2)[1:-1]
        ours, theirs = np.quantile(ours, shares), np.quantile(theirs, shares)
        if np.ptp(ours):
            return (numbers - ours.mean()) * theirs.std() / ours.std() + theirs.mean()
    return np.full(len(numbers), np.nan)


def _spelt(numbers: Floats, shown: pd.Series, domain: Domain) -> pd.Series:
    """The numbers as cells; those `shown` where there is none."""
    cells, is_number = shown.to_numpy(dtype=object, copy=True), np.isfinite(numbers)
    cells[is_number] = [*map(domain.schema.spell, numbers[is_number])]
    return pd.Series(cells, shown.index, dtype=str)


def _by_lines(inputs: Floats, true: Floats, groups: Rows) -> Floats:
    """Each row's number by a regression on the other rows of its group; NaN where they are few."""
    guesses = np.full(len(true), np.nan)
    for rows in np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))):
        if len(rows) > inputs.shape[1] + 2:
            terms = inputs[rows] - inputs[rows].mean(axis=0)
            terms = np.c_[np.ones(len(rows)), terms / np.maximum(terms.std(axis=0), 1e-300)]
            inverse = np.linalg.pinv(terms, 1e-9)
            others_weight = np.maximum(1 - (terms * inverse.T).sum(axis=1), 1e-3)
            guesses[rows] = (
                true[rows] - (true[rows] - terms @ (inverse @ true[rows])) / others_weight
            )
    return guesses


def true_numbers(domain: Domain) -> Floats:
    unordered = np.full(domain.size - len(domain.positions), np.nan)
    return np.r_[domain.positions, unordered][domain.codes]


def _is_true(shown: pd.Series, domain: Domain, defined: Mapping[str, Sequence[str]]) -> bool:
    step = max(len(shown) // _CHECKED_ROWS, 1)
    readings = {label: domain.read(label, defined) for label in shown[::step].unique()}
    covered = [
        (own := readings[label]) is not None and any(low <= place < stop for low, stop in own.runs)
        for label, place in zip(shown[::step], domain.codes[::step], strict=True)
    ]
    return bool(np.mean(covered) >= SURE)


def _undone(shown: pd.Series, domain: Domain) -> pd.Series | None:
    """The values under each label if the members show them all, and else the best guess at one."""
    pairs = pd.DataFrame({"place": domain.codes, "label": shown.to_numpy()}).drop_duplicates()
    repeats = len(shown) - domain.size
    is_function = repeats >= _LEAST_EVIDENCE and len(pairs) - domain.size <= (1 - SURE) * repeats
    is_dense = (np.bincount(domain.codes)[domain.codes] > 1).mean() >= _REPEATED
    is_one_to_one = len(pairs) == domain.size == shown.nunique()
    numbers = shown_numbers(shown, domain)
    steps = _ordered_steps(numbers, domain)
    is_function |= is_one_to_one and steps >= _LEAST_EVIDENCE
    # A curve would miss what a code that is out of order keeps of the fine detail.
    if not (is_function and (is_dense or is_one_to_one or not steps)):
        if (guessed := _by_curves(numbers, domain)) is not None:
            return pd.Series(guessed, shown.index).fillna(shown)
        if not is_function:
            return None
    # Values that no member holds are then under no label, which errs on the side of caution.
    under = pairs.sort_values("place").groupby("label")["place"].agg(list)
    texts = ([domain.texts[place] for place in own] for own in under)
    labels = [set_label(own) if own[1:] else own[0] for own in texts]
    return shown.map(dict(zip(under.index, labels, strict=True)))


def shown_numbers(shown: pd.Series, domain: Domain) -> Floats:
    """Each cell's number, or the middle of its interval, on whatever scale it is written."""
    codes, labels = pd.factorize(shown)
    ends = [ends_of(label) or (label, label) for label in labels]
    texts = pd.Series([end or "" for pair in ends for end in pair])
    for schema in (domain.schema, guess_column(domain.name, texts, UNKNOWN)):
        if schema.is_scale and not np.isnan(numbers := schema.ends(texts)[0]).all():
            return numbers.reshape(-1, 2).mean(axis=1)[codes]
    return np.full(len(shown), np.nan)


def _ordered_steps(numbers: Floats, domain: Domain) -> int:
    """How often the published number changes from one value to the next; 0 if it goes both ways."""
    ordered = numbers[np.argsort(domain.codes)]
    steps = np.diff(ordered[~np.isnan(ordered)])
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return 0 if rises and falls else rises + falls


def _by_curves(numbers: Floats, domain: Domain) -> list[str | None] | None:
    """Where each row's true number lies, if that follows the published but for rounding or noise.

    An interval where that is narrow, and else its middle. None for a row without both numbers.
    """
    true = true_numbers(domain)
    rows = np.flatnonzero(np.isfinite(numbers) & np.isfinite(true))
    if len(rows) < _STRETCH:
        return None
    rows = rows[np.argsort(numbers[rows], kind="stable")]
    numbers, true = numbers[rows], true[rows]
    middles, lows, highs = np.hstack(
        [_curve(numbers[own], true[own]) for own in _stretches(numbers)]
    )
    if np.median(np.abs(true - middles)) > _OF_SPREAD * np.median(np.abs(true - np.median(true))):
        return None
    if (true % 1 == 0).all():
        lows, highs = np.ceil(lows - 1e-6), np.floor(highs + 1e-6)
    # Wide intervals that all differ would each be compared with many people, and tell little.
    covered = np.sort(true).searchsorted(highs) - np.sort(true).searchsorted(lows)
    alike = numbers.searchsorted(numbers, "right") - numbers.searchsorted(numbers)
    spell = cache(domain.schema.spell)
    found: list[str | None] = [None] * len(domain.codes)
    for row, middle, low, high, is_narrow in zip(
        rows, middles, lows, highs, covered <= _MOST_COVERED * alike, strict=True
    ):
        found[row] = interval_label(spell(low), spell(high)) if is_narrow else spell(middle)
    return found


def _stretches(numbers: Floats) -> list[Rows]:
    """The places of sorted numbers, in runs. One that many rows show, as a cap, has its own."""
    _, starts, counts = np.unique(numbers, return_index=True, return_counts=True)
    cuts = [0]
    for start, count in zip(starts, counts, strict=True):
        if start - cuts[-1] >= _STRETCH and len(numbers) - start >= _STRETCH // 2:
            cuts.append(start)
        if count >= _STRETCH // 2:
            # Too few rows before it would be learnt by heart, so they join the run before them.
            cuts[-1:] = [cuts[-1], start] if len(cuts) == 1 or start == cuts[-1] else [start]
            cuts.append(start + count)
    return [own for own in np.split(np.arange(len(numbers)), cuts) if len(own)]


def _curve(numbers: Floats, true: Floats) -> Floats:
    """A parabola through a run of rows, and the least and the most that they lie from it."""
    places = (numbers - numbers[0]) / max(np.ptp(numbers), 1e-300)
    terms = np.vander(places, min(1 + len(true) // _LEAST_EVIDENCE, 3))
    middles = true[0] + terms @ np.linalg.lstsq(terms, true - true[0])[0]
    errors = true - middles
    # Other people lie a little further out than these few do.
    room = 3 * np.ptp(errors) / len(true) + 1e-12 * np.abs(true).max()
    return np.array([middles, middles + errors.min() - room, middles + errors.max() + room])
