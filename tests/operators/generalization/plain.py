"""Generalization in plain Python, straight from the definitions: the twin of the kernels."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np
import pandas as pd

from anonopt.commands.registry import make_job

GAPS = ("", "?")


def operator(frame, **options):
    return make_job("anonymize", options).operator(frame)


def random_tree(rng, leaves):
    """Chains of a random tree of one to three levels above its leaves."""
    chains = [[leaf] for leaf in leaves]
    for level in range(rng.integers(3)):
        parents = {}
        for chain in chains:
            chain.append(parents.setdefault(chain[-1], f"L{level}.{rng.integers(3)}"))
    return [[*chain, "*"] for chain in chains]


def random_table(rng, rows):
    """Skewed columns a (numbers), b and c, a sensitive number s with gaps, and a target y."""

    def draw(values):
        return rng.choice(values, rows, p=rng.dirichlet(np.full(len(values), 2.0)))

    domains = {
        "a": [str(3 * n) for n in range(rng.integers(2, 9))],
        "b": list("pqrst")[: rng.integers(1, 6)],
        "c": list("uvw"),
        "s": ["1", "2", "5", "9"],
    }
    frame = pd.DataFrame({name: draw(values) for name, values in domains.items()})
    frame.loc[rng.random(rows) < 0.05, "s"] = "?"
    frame["y"] = draw(["no", "yes"])
    frame["who"] = rng.integers(rows, size=rows).astype(str)
    return frame, {name: random_tree(rng, values) for name, values in domains.items()}


def shares(values):
    known = [value for value in values if value not in GAPS]
    return {value: count / len(known) for value, count in Counter(known).items()}


def meets(option, spec, own, whole):
    """One class's shares against one model, spelt as on the command line."""
    kind, _, figure = spec.rpartition(":")
    q, figures = sorted(own.values(), reverse=True), [float(x) for x in figure.split(",")]
    limit = figures[0]
    if not own:
        return False
    if kind == "distinct":
        return len(q) >= limit
    if kind == "entropy":
        return -sum(x * math.log(x) for x in q) >= math.log(limit)
    if kind == "recursive":
        return q[0] < limit * sum(q[int(figures[1]) - 1 :]) - 1e-9
    if option == "alpha":
        return q[0] <= limit + 1e-12
    if option == "beta_likeness":
        return all(own[v] / whole[v] - 1 <= limit + 1e-12 for v in own)
    if option == "delta_disclosure":
        return all(v in own and abs(math.log(own[v] / whole[v])) < limit for v in whole)
    gaps = np.array([own.get(v, 0) - whole[v] for v in sorted(whole, key=float)])
    if kind == "ordered":
        return np.abs(gaps.cumsum()).sum() / max(len(gaps) - 1, 1) <= limit + 1e-12
    return np.abs(gaps).sum() / 2 <= limit + 1e-12


def level_plans(frame, trees, qi, k, model=None, person=None):
    """For every level vector: its loss, its discernibility and the rows that it suppresses."""
    rows, lines = len(frame), {name: {c[0]: c for c in trees[name]} for name in qi}
    cells, sensitive = frame[qi].to_numpy().tolist(), frame["s"].tolist()
    people = frame[person].tolist() if person else range(rows)
    for levels in itertools.product(*(range(len(trees[name][0])) for name in qi)):
        classes = defaultdict(list)
        for row, values in enumerate(cells):
            key = tuple(lines[n][v][level] for n, v, level in zip(qi, values, levels, strict=True))
            classes[key].append(row)
        kept = {key: own for key, own in classes.items() if len({people[r] for r in own}) >= k}
        whole = shares(sensitive)
        while model:
            passing = {
                key: own
                for key, own in kept.items()
                if meets(*model, shares(sensitive[r] for r in own), whole)
            }
            published = shares(sensitive[r] for own in passing.values() for r in own)
            if passing == kept and published == whole:
                break
            kept, whole = passing, published
        suppressed = rows - sum(map(len, kept.values()))
        loss = 0
        for place, (name, level) in enumerate(zip(qi, levels, strict=True)):
            leaves, others = Counter(c[level] for c in trees[name]), len(trees[name]) - 1
            lost = sum(len(own) * (leaves[key[place]] - 1) for key, own in kept.items())
            loss += (lost + suppressed * others) / max(others, 1) / rows / len(qi)
        discernibility = sum(len(own) ** 2 for own in kept.values()) + suppressed * rows
        yield levels, {"loss": loss, "discernibility": discernibility / rows**2}, suppressed
