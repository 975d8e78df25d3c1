"""The Python functions' keywords. `make keywords` writes this from the options."""

from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Literal, TypedDict


class ReadingKeywords(TypedDict, total=False):
    kind: Any
    order: Any
    missing: Any
    top: Any
    bottom: Any
    schema: str | Mapping[str, Any] | Iterable[str] | None
    encoding: str | None
    separator: str | None
    columns: str | Iterable[Any] | None
    sheet: str | None
    decimal: Literal[".", ","] | None


class RunKeywords(ReadingKeywords, total=False):
    format: Literal["csv", "xlsx", "parquet"] | None
    typed: bool | None
    keep_order: bool | None
    out: str | PathLike[str] | None
    purpose: str | None
    recipient: str | None
    author: str | None
    search: Literal["hybrid", "ga", "pso", "clpso", "random", "exact"] | None
    preset: Literal["paper"] | None
    time: float | None
    evaluations: int | None
    seed: int | None
    jobs: int | None
    scheduler: Any
    attack: bool | None
    keep: str | Iterable[Any] | None
    keep_rest: bool | None
    max_membership: float | str | None
    chosen_on_private: bool | None


class AnonymizeKeywords(RunKeywords, total=False):
    sensitive: str | Iterable[Any] | None
    person: str | None
    l_diversity: Any
    t_closeness: Any
    beta_likeness: Any
    delta_disclosure: Any
    alpha: Any
    max_average_risk: float | str | None
    sample_weight: str | None
    household: str | None
    population_size: int | None
    population: Any
    k_map: int | None
    delta_presence: str | Iterable[Any] | None
    max_risk: str | Mapping[str, Any] | Iterable[str] | None
    date_format: str | None
    builders: str | Mapping[str, Any] | Iterable[str] | None
    crosstab: str | Iterable[Any] | None
    stream: bool | None
    target: str | None
    max_suppression: float | str | None
    hierarchies: str | PathLike[str] | Mapping[str, Any] | Iterable[str] | None
    recoding: Literal["levels", "cuts", "local", "cells", "clusters"] | None
    labels: Literal["hierarchy", "free"] | None
    any_borders: bool | None
    objective: str | Mapping[str, Any] | Iterable[str] | None
    classifier: Any
    weights: str | Mapping[str, Any] | Iterable[str] | None
    min_level: str | Mapping[str, Any] | Iterable[str] | None
    max_level: str | Mapping[str, Any] | Iterable[str] | None
    blending: float | None
    means: str | Iterable[Any] | None
    medians: str | Iterable[Any] | None
    microaggregate: str | Iterable[Any] | None
    keep_zeros: str | Iterable[Any] | None
    pseudonyms: str | Iterable[Any] | None
    shift_dates: str | Iterable[Any] | None
    key_file: str | PathLike[str] | None
    project: str | Iterable[Any] | None
    max_leak: float | str | None
    min_cosine: float | str | None


class FrontKeywords(AnonymizeKeywords, total=False):
    min_accuracy: float | str | None


class ProjectKeywords(RunKeywords, total=False):
    date_format: str | None
    agent: str | None
    max_leak: float | str | None
    min_cosine: float | str | None
    floor_column: str | None
    floor_mode: Literal["mean", "gate", "prefix"] | None
    objective: str | Mapping[str, Any] | Iterable[str] | None
    classifier: Any
    family: Literal["nrp", "brp", "pca", "asup", "drop", "shaped"] | None
    m: int | None
    sigma: float | None
    norm_bound: float | None
    clip: float | None
    cell: float | None
    fix: str | Mapping[str, Any] | Iterable[str] | None
    epsilon: float | None
    delta: float | None
    public: Any


class SynthesizeKeywords(RunKeywords, total=False):
    date_format: str | None
    crosstab: str | Iterable[Any] | None
    stream: bool | None
    target: str | None
    hierarchies: str | PathLike[str] | Mapping[str, Any] | Iterable[str] | None
    public: Any
    rows: int | None
    person: str | None
    rows_per_person: int | None


class StudyKeywords(RunKeywords, total=False):
    user: str | None
    users: int | None
    site: str | None
    people: int | None
    rows_per_user: int | None
    topology: Literal["ring", "complete"] | str | PathLike[str] | None
    trust: Literal["network", "local", "central"] | None
    colluders: int | None
    public: Any
    tune_on_private: bool | None
    hops: int | None
    visits: int | None
    closing_hops: int | None


class SumKeywords(StudyKeywords, total=False):
    bounds: str | Iterable[Any] | None


class HistogramKeywords(SumKeywords, total=False):
    bins: str | Iterable[Any] | None
    categories: str | Iterable[Any] | None
    hierarchies: str | PathLike[str] | Mapping[str, Any] | Iterable[str] | None


class SgdKeywords(StudyKeywords, total=False):
    positive: str | None
    bounds: str | Iterable[Any] | Mapping[str, Any] | Iterable[str] | None
    clip: float | None
    step_size: float | None
    radius: float | None
    method: Literal["walk", "rounds"] | None
    rounds: int | None
    go_on: bool | None
    warm_start: bool | None


class CompareKeywords(RunKeywords, total=False):
    sensitive: str | Iterable[Any] | None
    person: str | None
    l_diversity: Any
    t_closeness: Any
    beta_likeness: Any
    delta_disclosure: Any
    alpha: Any
    max_average_risk: float | str | None
    date_format: str | None
    target: str | None
    k: int | None
    epsilon: float | None
    delta: float | None
    methods: str | Iterable[Any] | None
    set: str | Mapping[str, Any] | Iterable[str] | None
    hierarchies: str | PathLike[str] | Mapping[str, Any] | Iterable[str] | None
    classifier: Any
    public: Any


class TuneKeywords(RunKeywords, total=False):
    date_format: str | None
    qi: str | Iterable[Any] | None
    target: str | None
    objective: str | Mapping[str, Any] | Iterable[str] | None
    classifier: Any
    public: Any
    spends_epsilon: bool | None


class ApplyKeywords(ReadingKeywords, total=False):
    date_format: str | None
    crosstab: str | Iterable[Any] | None
    format: Literal["csv", "xlsx", "parquet"] | None
    typed: bool | None
    keep_order: bool | None
    out: str | PathLike[str] | None
    purpose: str | None
    recipient: str | None
    author: str | None
    key_file: str | PathLike[str] | None
    attack: bool | None
    max_suppression: float | str | None


class AuditKeywords(ReadingKeywords, total=False):
    sensitive: str | Iterable[Any] | None
    person: str | None
    l_diversity: Any
    t_closeness: Any
    beta_likeness: Any
    delta_disclosure: Any
    alpha: Any
    max_average_risk: float | str | None
    sample_weight: str | None
    household: str | None
    population_size: int | None
    population: Any
    k_map: int | None
    delta_presence: str | Iterable[Any] | None
    max_risk: str | Mapping[str, Any] | Iterable[str] | None
    k: int | None
    max_suppression: float | str | None
    hierarchies: Any


class AttackKeywords(ReadingKeywords, total=False):
    date_format: str | None
    sensitive: str | Iterable[Any] | None
    person: str | None
    hierarchies: Any
    seed: int | None


class InspectKeywords(ReadingKeywords, total=False):
    date_format: str | None
    k: int | None
    builders: str | Mapping[str, Any] | Iterable[str] | None
