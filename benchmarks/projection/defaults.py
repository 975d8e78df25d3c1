"""`project` at its defaults on ordinary tables, beside linear concept erasure with noise.

    python benchmarks/projection/defaults.py [--seeds 1] [TABLE ...]

A quarter of each table is kept from the run. The plan is applied to those fresh rows, and attackers
of this script's own (ridge regression and extra trees, given the vector and the label) are scored
there. The baseline erases the private columns by least squares (LEACE, Belrose et al. 2023), and
adds the least noise at which the same attackers find no more than the limit, or than in ours if
that is more. Both are scored by the balanced accuracy of logistic regression there.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import anonopt
from anonopt.storage.bundled import bundled

LIMIT, DRAWS = 0.1, 3


def table(name: str) -> tuple[pd.DataFrame, list[str]]:
    """The table, with classes in `target`, and private columns that those tell little of."""
    if name == "digits":
        digits = datasets.load_digits(as_frame=True).frame
        return digits.assign(target=digits["target"] % 2), ["pixel_1_3"]
    if name == "cancer":
        return datasets.load_breast_cancer(as_frame=True).frame, ["mean fractal dimension"]
    if name == "diabetes":
        frame, private = datasets.load_diabetes(as_frame=True, scaled=False).frame, ["age", "sex"]
    else:
        housing = pd.read_csv(bundled("datasets/california_housing.csv.gz"))
        frame = housing.sample(7467, random_state=0).rename(columns={"value": "target"})
        private = ["latitude", "longitude"]
    return frame.assign(target=(frame["target"] > frame["target"].median()).astype(int)), private


def judged(parts: list[pd.DataFrame], vectors: list[np.ndarray], private: list[str]) -> np.ndarray:
    """The leak and the accuracy on the second part, of models trained on the first."""
    classes = np.unique(parts[0]["target"])
    seen = [
        np.c_[z, np.equal.outer(p["target"].to_numpy(), classes)]
        for z, p in zip(vectors, parts, strict=True)
    ]
    attackers = [
        make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 7))),
        ExtraTreesRegressor(40, min_samples_leaf=5, max_features=0.5, random_state=0),
    ]
    leak = max(
        r2_score(parts[1][name], attacker.fit(seen[0], parts[0][name]).predict(seen[1]))
        for name in private
        for attacker in attackers
    )
    model = make_pipeline(
        StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=500)
    )
    guesses = model.fit(vectors[0], parts[0]["target"]).predict(vectors[1])
    return np.array([leak, balanced_accuracy_score(parts[1]["target"], guesses)])


def noised(
    parts: list[pd.DataFrame], clean: list[np.ndarray], sigma: object, private: list[str]
) -> np.ndarray:
    rng = np.random.default_rng(0)
    draws = ([z + rng.normal(size=z.shape) * sigma for z in clean] for _ in range(DRAWS))
    return np.mean([judged(parts, vectors, private) for vectors in draws], axis=0)


def erased(parts: list[pd.DataFrame], private: list[str]) -> list[np.ndarray]:
    scaler = StandardScaler().fit(parts[0].drop(columns="target"))
    records = [scaler.transform(part.drop(columns="target")) for part in parts]
    secrets = records[0][:, parts[0].columns.drop("target").isin(private)]
    cross, inverse = records[0].T @ secrets, np.linalg.pinv(records[0].T @ records[0])
    eraser = inverse @ cross @ np.linalg.pinv(cross.T @ inverse @ cross) @ cross.T
    return [own - own @ eraser for own in records]


def compare(name: str, seed: int) -> str:
    frame, private = table(name)
    frame = frame.sample(frac=1, random_state=seed).reset_index(drop=True)
    parts = [frame[len(frame) // 4 :], frame[: len(frame) // 4]]
    try:
        result = anonopt.project(parts[0], private, "target", keep_rest=True, seed=seed, jobs=1)
    except anonopt.RequirementError as refusal:
        return f"refused: {refusal}"
    assert result.plan["jitter"] is None, "this script adds plain noise alone"
    clean = [result.transform(part).drop(columns="target").to_numpy(float) for part in parts]
    leak, accuracy = noised(parts, clean, np.array(result.plan["sigma"]), private)
    for sigma in (0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 5):
        theirs = noised(parts, erased(parts, private), sigma, private)
        if theirs[0] <= max(leak, LIMIT):
            break
    stated = result.measures
    return (
        f"leak {stated['leak']:.3f} (+{stated['leak_margin']:.3f}), on fresh rows {leak:.3f}; "
        f"accuracy {accuracy:.3f}; erasure with σ = {sigma}: leak {theirs[0]:.3f}, "
        f"accuracy {theirs[1]:.3f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=["cancer", "diabetes", "digits", "housing"])
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    warnings.simplefilter("ignore", anonopt.AnonoptWarning)
    for name in options.tables:
        for seed in range(options.seeds):
            print(f"{name}, seed {seed}: {compare(name, seed)}", flush=True)
