import subprocess
import sys

import pytest

from anonopt.errors import InputError
from anonopt.privacy import models
from anonopt.privacy.options import parse_models


@pytest.mark.parametrize(
    ("option", "setting", "model"),
    [
        ("l_diversity", 3, models.DistinctDiversity("ill", 3)),
        ("l_diversity", " Distinct : 3.0 ", models.DistinctDiversity("ill", 3)),
        ("l_diversity", "entropy:2.5", models.EntropyDiversity("ill", 2.5)),
        ("l_diversity", "ILL = recursive:3, 4", models.RecursiveDiversity("ill", 3, 4)),
        ("t_closeness", 0, models.Closeness("ill", 0, "equal")),
        ("t_closeness", "ordered:0.2", models.Closeness("ill", 0.2, "ordered")),
        ("t_closeness", ["hierarchical:.2"], models.Closeness("ill", 0.2, "hierarchical")),
        ("beta_likeness", "2", models.BetaLikeness("ill", 2)),
        ("beta_likeness", "enhanced:2", models.BetaLikeness("ill", 2, enhanced=True)),
        ("delta_disclosure", 1.5, models.DeltaDisclosure("ill", 1.5)),
        ("alpha", [0.5, "0.5"], models.AlphaAnonymity("ill", 0.5)),
    ],
)
def test_each_spelling(option, setting, model):
    assert parse_models(["ill"], **{option: setting}) == (model,)


def test_a_setting_applies_to_every_column_unless_it_names_one():
    assert parse_models(["ill", "a=b:c"], l_diversity=[2, "a=b:c=entropy:3"], alpha="ill=1") == (
        models.DistinctDiversity("ill", 2),
        models.DistinctDiversity("a=b:c", 2),
        models.EntropyDiversity("a=b:c", 3),
        models.AlphaAnonymity("ill", 1),
    )
    assert parse_models(["ill"]) == parse_models([]) == ()


@pytest.mark.parametrize(
    ("option", "setting", "why"),
    [
        ("l_diversity", 0, "1 or more"),
        ("l_diversity", 2.5, "whole number"),
        ("l_diversity", True, "whole number"),
        ("l_diversity", "", "whole number"),
        ("l_diversity", "entropy:inf", "1 or more"),
        ("l_diversity", "entrpy:3", "the kinds are"),
        ("l_diversity", "recursive:3", "takes c and l"),
        ("l_diversity", "recursive:0,2", "c must be"),
        ("l_diversity", "pay=2", "not one of the sensitive columns"),
        ("t_closeness", float("nan"), "from 0 to 1"),
        ("t_closeness", 20, "from 0 to 1"),
        ("t_closeness", "0,2", "decimals take a point"),
        ("t_closeness", "near:0.2", "the distances are"),
        ("beta_likeness", -1, "above 0"),
        ("beta_likeness", "strong:1", "basic and enhanced"),
        ("delta_disclosure", "enhanced:1", "a number alone"),
        ("alpha", 0, "above 0"),
        ("alpha", {"ill": 0.5}, "alpha is"),
    ],
)
def test_a_bad_setting_is_explained(option, setting, why):
    with pytest.raises(InputError, match=why):
        parse_models(["ill"], **{option: setting})


def test_a_model_needs_a_sensitive_column():
    with pytest.raises(InputError, match="--sensitive"):
        parse_models([], t_closeness=0)


def test_it_imports_neither_pandas_nor_numpy():
    code = "import sys, anonopt.privacy.options; print({'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
