"""The projection families as scikit-learn transformers, with the paper's bounds and measures.

A transformer promises nothing: a plain random matrix hides very little. `anonopt.project` tunes
one under a leak limit, and measures it against attackers.
"""

from anonopt.attacks.reconstruction import attack_metrics
from anonopt.operators.projection.bounds import (
    dimension_for_floor,
    distance_probability,
    equivalent_dimension,
    expected_cosine,
    gaussian_distance_probability,
    kenthapadi_sigma,
    min_dimension,
    norm_bound,
)
from anonopt.operators.projection.transformers import BRP, NRP, PCA, ASUPStyle, Drop, Shaped

__all__ = [
    "BRP",
    "NRP",
    "PCA",
    "ASUPStyle",
    "Drop",
    "Shaped",
    "attack_metrics",
    "dimension_for_floor",
    "distance_probability",
    "equivalent_dimension",
    "expected_cosine",
    "gaussian_distance_probability",
    "kenthapadi_sigma",
    "min_dimension",
    "norm_bound",
]
