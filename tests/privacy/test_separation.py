import numpy as np
import pandas as pd
import pytest

from anonopt.errors import InputError
from anonopt.privacy.separation import _counts_agree_too_well, check_separate


def people(rows, kinds, rng):
    return pd.DataFrame({"kind": (kinds * rng.random(rows) ** 2).astype(int)})


@pytest.mark.parametrize("shared", [2999, 2400, 1500])
def test_most_of_a_copy_is_caught_even_where_every_record_is_common(shared):
    protected = people(3000, 400, np.random.default_rng(0))
    with pytest.raises(InputError, match="the same people's"):
        check_separate(protected[:shared], protected, "")


def test_strangers_counts_do_not_agree_too_well():
    rng = np.random.default_rng(0)
    for _ in range(400):
        kinds, (few, many) = int(10 ** rng.uniform(0.3, 5)), 10 ** rng.uniform(2, 3.7, 2)
        theirs, ours = (people(int(rows), kinds, rng)["kind"] for rows in (few, many))
        assert not _counts_agree_too_well(theirs, ours)
