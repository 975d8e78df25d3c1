"""How a class was typed must tell nothing: attackers see only the class."""

import numpy as np
import pytest

import anonopt
from tests.operators.projection.people import in_order, people, project

pytestmark = pytest.mark.filterwarnings("ignore::anonopt.AnonoptWarning")


def typed_by_secret(table):
    high, gaps = table["secret"] > 0.5, table.index % 20 == 0
    ill = np.where(high, table["ill"].str.upper(), table["ill"])
    return table.assign(ill=np.where(gaps, np.where(high, "NA", "?"), ill))


def test_the_target_has_one_spelling_and_one_blank():
    table, new = people(), people(300, seed=1)
    result = project(typed_by_secret(table))
    for own, rows in ((result, table), (anonopt.apply(result, typed_by_secret(new)), new)):
        assert list(in_order(own)["ill"]) == list(rows["ill"].mask(rows.index % 20 == 0, ""))
