"""Check an `anonymize` job against its table, and set it up as a problem for the operators."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy, hierarchies_for
from anonopt.hierarchy.affinity import Neighbours
from anonopt.operators.generalization.averages import check_scale
from anonopt.operators.generalization.cells.columns import flat_hierarchy, with_stars
from anonopt.operators.generalization.clusters.setup import with_clusters
from anonopt.operators.generalization.columns import Column, make_column
from anonopt.operators.generalization.global_recoding.meaning import with_kinship
from anonopt.operators.generalization.naming import with_holders
from anonopt.operators.generalization.options import GeneralizationOptions
from anonopt.operators.generalization.problem import Problem
from anonopt.operators.generalization.pseudonyms import check_key_file
from anonopt.operators.generalization.surveys.dates import check_dates
from anonopt.operators.generalization.surveys.design import Survey
from anonopt.operators.generalization.surveys.limiting import within_max_risk
from anonopt.operators.generalization.surveys.population import population_of, sampled
from anonopt.privacy.models import Requirement
from anonopt.privacy.options import parse_models
from anonopt.tables import find_columns
from anonopt.tables.dataset import Dataset
from anonopt.utility.features import Feature, Floats
from anonopt.utility.objective import MEASURES, NEED_TARGET, parse_objective

Value = TypeVar("Value")
_MEASURES = (*MEASURES, "meaning")


def set_up(options: GeneralizationOptions, data: Dataset) -> Problem:
    frame, merging = data.frame, data.merging
    if len(frame) == 0:
        raise InputError(f"The table has {frame.shape[1]} columns and 0 rows: nothing to publish.")
    if not options.qi:
        raise InputError("Name at least one quasi-identifier, with qi.")
    if options.blending and options.recoding not in ("local", "cells"):
        raise InputError("blending is for the recodings local and cells. With the others, raise k.")
    if options.labels == "free" and options.recoding == "cells":
        raise InputError("The recoding cells has no label but *. Leave out --labels free.")
    published = data.columns("qi", "sensitive", "target", "keep", "pseudonyms", "microaggregate")
    survey = Survey.of(data, options.population_size, _removable(options))
    options, risk_warnings = within_max_risk(options, survey, data.rows)
    requirement = _requirement(options, data)
    weight, carried = (merging.weight, merging.carried) if merging else (None, {})
    population = population_of(options, data)
    naming = options.model_copy(update={"k": requirement.naming_k})
    if population and requirement.counts_population:
        hierarchies, columns = _of_population(naming, data, requirement, population)
    else:
        hierarchies = _hierarchies(naming, data, requirement, weight)
        columns = _columns(naming, data, hierarchies, weight)
    hierarchies |= {column.name: column.hierarchy for column in columns if column.hierarchy}
    features = {column.name: column.feature for column in columns}
    features |= {
        name: Feature.of(carried[name], None, data.schema[name])
        if name in carried
        else Feature.of(frame[name], weight, data.schema[name])
        for name in published
        if name not in features
    }

    warnings = [warning for hierarchy in hierarchies.values() for warning in hierarchy.warnings]
    problem = Problem(
        frame=frame,
        columns=columns,
        published=published,
        features=features,
        requirement=requirement,
        objective={},
        sensitive=data.roles["sensitive"],
        target=data.column("target"),
        person=data.column("person"),
        hierarchies=hierarchies,
        schema=data.schema,
        seed=options.seed,
        averages=_averages(options, data, features),
        pseudonyms=data.roles["pseudonyms"],
        key_file=options.key_file,
        warnings=(*warnings, *risk_warnings, *_key_warnings(options)),
        merging=merging,
        blending=options.blending_or_default(),
        any_borders=bool(options.any_borders),
        shifted=check_dates(data),
        survey=survey,
        population=population,
    )
    problem = with_clusters(problem, options)
    problem = with_holders(problem, options.recoding).predicting(options.classifier)
    return with_kinship(replace(problem, objective=_objective(options, data, problem.obstacle)))


def _removable(options: GeneralizationOptions) -> float:
    """δ-presence is counted for whole classes, so under it no household is removed."""
    return 0.0 if options.household and options.delta_presence else options.max_suppression


def _requirement(options: GeneralizationOptions, data: Dataset) -> Requirement:
    models = parse_models(data.roles["sensitive"], **options.models())
    limits = options.max_average_risk, options.k_map, options.delta_presence, options.max_risk
    return Requirement(options.k, options.max_suppression, models, *limits)


def _of_population(
    options: GeneralizationOptions, data: Dataset, requirement: Requirement, population: Dataset
) -> tuple[dict[str, Hierarchy], tuple[Column, ...]]:
    """The quasi-identifiers' hierarchies and columns are made of the population's values."""
    hierarchies = _hierarchies(options, data, requirement, None)
    everyone = replace(data, frame=population.frame.reindex(columns=data.frame.columns))
    try:
        hierarchies |= hierarchies_for(
            everyone.frame,
            data.roles["qi"],
            options.hierarchies,
            builders=options.builders,
            schema=data.schema,
            k=options.k,
        )
    except InputError as error:
        raise InputError(f"The population table cannot be used. {error}") from None
    columns = _columns(options, everyone, hierarchies, None)
    return hierarchies, tuple(sampled(own, data.frame[own.name]) for own in columns)


def _hierarchies(
    options: GeneralizationOptions,
    data: Dataset,
    requirement: Requirement,
    weight: Floats | None,
) -> dict[str, Hierarchy]:
    by_tree = [m.column for m in requirement.models if vars(m).get("distance") == "hierarchical"]
    names = tuple(dict.fromkeys([*data.roles["qi"], *by_tree]))
    builders = _by_column("builders", options.builders, data, names)
    hierarchies = hierarchies_for(
        data.frame,
        names,
        options.hierarchies,
        builders=builders,
        schema=data.schema,
        weight=weight,
        k=1 if options.any_borders else options.k,
    )
    for name in set(by_tree) - set(hierarchies):
        raise InputError(f"Hierarchical t-closeness needs a hierarchy for {name!r}.")
    return hierarchies


def _columns(
    options: GeneralizationOptions,
    data: Dataset,
    hierarchies: Mapping[str, Hierarchy],
    row_weight: Floats | None,
) -> tuple[Column, ...]:
    weights = _by_column("weights", options.weights, data, data.roles["microaggregate"])
    floors = _by_column("min_level", options.min_level, data)
    ceilings = _by_column("max_level", options.max_level, data)
    if not any(weights.get(name, 1.0) for name in data.roles["qi"]):
        raise InputError("At least one quasi-identifier needs a weight above 0.")
    is_local = options.recoding == "local" and not options.any_borders
    averaged = find_columns([*options.means, *options.medians], data.frame)
    shown = set(data.roles["qi"]) - set(averaged)  # An average's labels are not published.
    starred = shown if options.recoding == "cells" else set()
    with_trees = set(data.roles["qi"]) if options.recoding == "levels" else starred
    if is_local and options.labels is None:
        with_trees = shown
    flat = {name for name in starred - hierarchies.keys() if not floors.get(name)}
    neighbours = Neighbours({name: data.frame[name] for name in data.roles["qi"]})
    columns = (
        make_column(
            name,
            data.frame[name],
            data.schema[name],
            flat_hierarchy(name, data.frame[name]) if name in flat else hierarchies.get(name),
            labels=options.labels,
            needs_tree=name in with_trees,
            floor=floors.get(name),
            ceiling=ceilings.get(name),
            weight=weights.get(name, 1.0),
            row_weight=row_weight,
            k=1 if options.any_borders else options.k,
            neighbours=neighbours if is_local else None,
        )
        for name in data.roles["qi"]
    )
    return tuple(with_stars(column) if column.name in starred else column for column in columns)


def _by_column(
    option: str, values: Mapping[str, Value], data: Dataset, allowed: tuple[str, ...] = ()
) -> dict[str, Value]:
    found = {find_columns([name], data.frame)[0]: value for name, value in values.items()}
    for name in set(found) - {*data.roles["qi"], *allowed}:
        raise InputError(f"{option} names {name!r}, which is not a quasi-identifier.")
    return found


def _averages(
    options: GeneralizationOptions, data: Dataset, features: Mapping[str, Feature]
) -> dict[str, str]:
    means = _by_column("means", dict.fromkeys(options.means, "mean"), data)
    medians = _by_column("medians", dict.fromkeys(options.medians, "median"), data)
    for name in means.keys() & medians.keys():
        raise InputError(f"The column {name!r} is named in both means and medians.")
    for name in means | medians:
        check_scale(name, features[name])
    return means | medians


def _key_warnings(options: GeneralizationOptions) -> list[str]:
    if bool(options.pseudonyms) != (options.key_file is not None):
        raise InputError(
            "pseudonyms and key_file go together: name the identifiers, and a file outside the "
            "run folder for their secret key. A new file gets a random key."
        )
    return [] if options.key_file is None else check_key_file(options.key_file)


def _objective(
    options: GeneralizationOptions, data: Dataset, obstacle: str | None
) -> dict[str, float]:
    is_global = options.recoding in ("levels", "cuts")
    if options.objective is None:
        if obstacle or not data.column("target"):
            return {"loss": 1.0}
        # The scores in a checkpoint that has any borders were made without `meaning`.
        has_labels = is_global and len(options.means) + len(options.medians) < len(data.roles["qi"])
        usual = "accuracy,cosine" + (",meaning" if has_labels and not options.any_borders else "")
        return parse_objective(usual, _MEASURES)
    objective = parse_objective(options.objective, _MEASURES)
    if "meaning" in objective and not is_global:
        raise InputError("The objective meaning is for the recodings cuts and levels. Use loss.")
    for measure in objective:
        if measure in NEED_TARGET and data.column("target") is None:
            raise InputError(f"The objective {measure} needs a target column.")
    if "accuracy" in objective and obstacle:
        raise InputError(f"Accuracy cannot be the objective here: {obstacle}.")
    return objective
