import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from anonopt.hierarchy import build_hierarchy, read_hierarchy, write_hierarchy


@settings(derandomize=True, database=None, deadline=None, max_examples=12)
@given(st.text("ab|\\{}*", max_size=3), st.sampled_from(["groups", "rare:4"]), st.integers(1, 3))
def test_a_large_hierarchy_is_stored_small_and_read_back_whole(tmp_path_factory, odd, builder, k):
    names = [f"Name{odd} of a firm, number {number}" for number in range(220)]
    built = build_hierarchy("firm", np.repeat(names, np.arange(220) % 5 + 1), builder, k=k)
    write_hierarchy(built, path := tmp_path_factory.getbasetemp() / "firm.csv")
    assert read_hierarchy(path, "firm").chains == built.chains
    assert path.stat().st_size < 300 * len(names)
