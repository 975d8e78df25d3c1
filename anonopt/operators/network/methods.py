"""The methods behind `anonopt network sum`, `histogram` and `sgd`."""

from __future__ import annotations

import pandas as pd

from anonopt.errors import InputError
from anonopt.hierarchy.sources import not_public, public_hierarchies
from anonopt.operators.network.bins import Binning, Categories, Intervals, TreeBins
from anonopt.operators.network.features import Target, features_of, standardized
from anonopt.operators.network.histogram_operator import HistogramOperator, Tallies
from anonopt.operators.network.options import HistogramOptions, SgdOptions, SumOptions
from anonopt.operators.network.setup import NetworkMethod, caps
from anonopt.operators.network.sgd_operator import SgdOperator, Training
from anonopt.operators.network.sum_operator import Amounts, SumOperator
from anonopt.operators.network.tuning_rows import Labelled
from anonopt.operators.network.users import numbers
from anonopt.privacy.network.study import Study
from anonopt.tables import encode, find_columns, is_missing, parse_numbers
from anonopt.tables.dataset import Dataset

#: A public column with no more distinct numbers than this is counted number by number.
_FEW_NUMBERS = 20


class NetworkSum(NetworkMethod[SumOptions]):
    command, options, plans = "network sum", SumOptions, ("network sum",)

    def walk_options(self, study: Study) -> set[str]:
        by_topology = {
            "ring": {"visits"},
            "complete": {"hops", "visits", "closing_hops"},
            "graph": {"visits", "closing_hops"},
        }
        return by_topology[study.topology] if study.trust == "network" else set()

    def build(self, options: SumOptions, data: Dataset) -> SumOperator:
        setting, (column,) = self.setting(options, data), data.roles["column"]
        sample, amounts = self.sample(options, data), None
        most, owners = caps(options, setting, sample)
        if sample is not None:
            amounts = Amounts.of(numbers(sample[column], " to tune on"), owners)
        values = numbers(data.frame[column])
        return SumOperator(setting, column, values, options.bounds, most, amounts)


class NetworkHistogram(NetworkMethod[HistogramOptions]):
    command, options, plans = "network histogram", HistogramOptions, ("network histogram",)

    def walk_options(self, study: Study) -> set[str]:
        return {"hops"} if (study.trust, study.topology) == ("network", "complete") else set()

    def build(self, options: HistogramOptions, data: Dataset) -> HistogramOperator:
        setting, (column,) = self.setting(options, data), data.roles["column"]
        sample = self.sample(options, data)
        binning = _binning(options, data, column, None if sample is None else sample[column])
        most, owners = caps(options, setting, sample)
        tallies = None if sample is None else Tallies.of(binning, sample[column], owners)
        return HistogramOperator(setting, data.frame[column], binning, most, tallies)


class NetworkSgd(NetworkMethod[SgdOptions]):
    command, options, plans = "network sgd", SgdOptions, ("network sgd",)
    usual_topology, computed_on = "complete", ("target", "keep")

    def walk_options(self, study: Study) -> set[str]:
        if study.trust == "central":
            return {"hops"}
        closes = study.trust == "network" and study.topology != "ring"
        return {"hops", "visits"} | ({"closing_hops"} if closes else set())

    def build(self, options: SgdOptions, data: Dataset) -> SgdOperator:
        frame, (name,), columns = data.frame, data.roles["target"], list(data.roles["keep"])
        setting, sample = self.setting(options, data), self.sample(options, data)
        target = Target.of(
            frame[name],
            options.positive,
            None if sample is None else sample[name],
            least=int(options.site is None),
        )
        if not columns:
            raise InputError("A model needs features: name them with --keep, or give --keep-rest.")
        if options.warm_start and options.public is None:
            raise InputError("--warm-start fits its start to public rows, so it needs --public.")
        if isinstance(given := options.bounds, dict):
            bounds = dict(zip(find_columns(given, frame), given.values(), strict=True))
        else:
            bounds = dict.fromkeys(columns, given) if given else {}
        declared = {column: data.schema[column] for column in columns}
        for column, own in declared.items():
            if own.kind == "number" and own.bottom is not None and own.top is not None:
                bounds.setdefault(column, (float(own.bottom), float(own.top)))
        categories = {
            c: own.public_values for c, own in declared.items() if own.kind and not own.is_scale
        }
        features = features_of(columns, sample, bounds, categories)

        def labelled(table: pd.DataFrame) -> Labelled:
            return Labelled(standardized(table, features), target.labels(table[name]))

        steps = options.clip, options.step_size, options.radius
        methods = _training_methods(options, setting.study), options.rounds, options.go_on
        training = Training(*steps, options.rows_per_user, options.warm_start, *methods)
        tuning = None if sample is None else labelled(sample)
        return SgdOperator(setting, features, target, labelled(frame), tuning, training)


def _training_methods(options: SgdOptions, study: Study) -> tuple[str, ...]:
    """Those that the study allows, and that the options which were given are for."""
    of_walks = (options.hops, options.visits, options.closing_hops, options.radius)
    has_ring = study.trust == "network" and study.topology != "graph" and study.colluders == 1
    allowed = {
        "rounds": (study.unit != "user" or study.trust == "central" or has_ring)
        and all(option is None for option in of_walks),
        "walk": study.unit == "user" and options.rounds is None,
    }
    methods = tuple(name for name in allowed if allowed[name] and options.method in (None, name))
    if not methods:
        raise InputError(
            "No method of training fits. A walk is for single users, and has no rounds. Rounds "
            "have no hops, visits or radius; among single users they need a curator, or else a "
            "ring or the complete graph with no colluders."
        )
    return methods


def _binning(
    options: HistogramOptions, data: Dataset, column: str, sample: pd.Series | None
) -> Binning:
    if sum(map(bool, (options.bins, options.categories, options.hierarchies))) > 1:
        raise InputError("Give one of --bins, --categories and --hierarchies, not several.")
    if options.hierarchies:
        found, private = public_hierarchies(list(data.frame), [column], options.hierarchies)
        if private:
            raise InputError(not_public(private))
        if column not in found:
            raise InputError(f"The hierarchies hold none for the column {column!r}.")
        return TreeBins(found[column])
    edges = parse_numbers(options.bins) if options.bins else None
    if options.categories or (options.bins and edges is None):
        return Categories(options.categories or options.bins)
    if edges is not None and len(edges) > 1:
        return Intervals(edges.tolist())
    if edges is not None and not edges[0].is_integer():
        raise InputError(f"bins is {options.bins[0]}, but a number of bins is a whole number.")
    count = None if edges is None else int(edges[0])
    if options.bounds is None and count is None and (declared := data.schema[column].public_values):
        return Categories(declared)
    if options.bounds is None:
        return _public_binning(column, sample, count)
    if count is not None:
        return Intervals.equal(*options.bounds, count)
    whole = sample is not None and not (numbers(sample, " to tune on") % 1 > 0).any()
    return Intervals.tunable(*options.bounds, least_width=int(whole))


def _public_binning(column: str, sample: pd.Series | None, count: int | None) -> Binning:
    if sample is None or is_missing(sample).all():
        raise InputError(
            f"A histogram of {column!r} needs bins, which must not come from the private rows. "
            "Give --bins with edges (0,18,65,120) or names (a,b,c), --bounds LO,HI, "
            "--hierarchies, or --public with a table of such values."
        )
    present = sample[~is_missing(sample)]
    distinct = encode(present)[1]
    if count is None and (len(distinct) <= _FEW_NUMBERS or parse_numbers(present) is None):
        return Categories(distinct)
    return Intervals.around(numbers(present, " to tune on"), count)
