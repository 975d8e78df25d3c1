"""Generalization hierarchies: trees, their files and their builders."""

from anonopt.hierarchy.builders import build_hierarchy
from anonopt.hierarchy.files import read_hierarchy, write_hierarchy
from anonopt.hierarchy.labels import interval_label, set_label
from anonopt.hierarchy.sources import hierarchies_for
from anonopt.hierarchy.specs import check_builder
from anonopt.hierarchy.tree import Hierarchy

__all__ = [
    "Hierarchy",
    "build_hierarchy",
    "check_builder",
    "hierarchies_for",
    "interval_label",
    "read_hierarchy",
    "set_label",
    "write_hierarchy",
]
