"""A made-up registry, and the comparison of its streamed release with that from memory."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

import anonopt

QI = ["age", "town", "sex"]


def registry(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 45, rows)
    return pd.DataFrame(
        {
            "fee": rng.choice(["9", "10", "10.0", "-3", "100", "NA"], rows),
            "age": age,
            "patient": [f"p{number}" for number in rng.integers(rows // 2, size=rows)],
            "town": rng.choice(
                ["Ayr", "Bath", "Köln", "York", "?"], rows, p=[0.5, 0.2, 0.1, 0.1, 0.1]
            ),
            "sex": rng.choice(["f", "m"], rows),
            "note": rng.choice(["a2", "a10", "A2", "", "b"], rows),
            "illness": rng.choice(["flu", "gout", "cold", ""], rows, p=[0.4, 0.3, 0.25, 0.05]),
            "days": rng.integers(1, 6, rows),
            "ill": np.where(age + rng.normal(0, 4, rows) > 32, "yes", "no"),
        }
    ).astype(str)


def saved(frame, folder, **options):
    path = folder / "registry.csv"
    frame.to_csv(path, index=False, **options)
    return path


def anonymized(path, **options):
    return anonopt.anonymize(path, **{"qi": QI, "evaluations": 40, "jobs": 1} | options)


def is_streamed(job, path):
    return job.load(path).merging is not None


def files_of(result, out):
    """All that a run leaves which does not depend on the clock."""
    result._report = str  # Drawing it would take longer than all the rest.
    result.save(out)
    timed = ("job.toml", "report.html", "result.json")
    files = (file for file in out.rglob("*") if file.is_file() and file.name not in timed)
    return {str(file.relative_to(out)): file.read_bytes() for file in files}


def assert_same_run(path, folder, **options):
    """Returns the streamed result."""
    runs = {}
    for stream in (False, True):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = anonymized(path, stream=stream, keep_order=True, **options)
        files = files_of(result, folder / f"run-{stream}")
        runs[stream] = files, [str(warning.message) for warning in caught], result.left_out
        assert (result._release.file is not None) == stream
        measures = json.dumps(result.measures)
        runs[stream] += (json.loads(measures, parse_float=lambda x: round(float(x), 10)),)
    for streamed, in_memory in zip(runs[True], runs[False], strict=True):
        assert streamed == in_memory
    return result


def assert_same_refusal(path, match, **options):
    messages = []
    for stream in (False, True):
        with pytest.raises(anonopt.InputError, match=match) as refusal:
            anonymized(path, stream=stream, **options)
        messages.append(str(refusal.value))
    assert messages[0] == messages[1]
