from itertools import pairwise


def assert_is_a_tree(tree):
    levels = list(zip(*tree.chains, strict=True))
    assert len(set(levels[0])) == len(levels[0])
    assert len(levels) > 1
    assert len(set(levels[-1])) == 1
    for labels, parents in pairwise(levels):
        assert len(set(zip(labels, parents, strict=True))) == len(set(labels))
