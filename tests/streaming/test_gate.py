"""The verifier rejects a streamed file whichever step spoilt it."""

import numpy as np
import pytest

from anonopt.errors import VerificationError
from anonopt.operators.generalization.global_recoding.operator import GlobalRecoding
from anonopt.operators.generalization.labelling import Recoded
from anonopt.streaming import merging, stream
from tests.streaming.registry import anonymized, registry, saved


def rejected(path, spills, fault, **options):
    with pytest.raises(VerificationError, match=fault):
        anonymized(path, stream=True, **options)
    assert not any(spills.iterdir())


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda lines: lines[:-1], "not those of the release"),
        (lambda lines: [*lines, lines[-1]], "not those of the release"),
        (
            lambda lines: [*lines[:-1], lines[-1].rsplit(b",", 1)[0] + b",z\n"],
            "not those of the release",
        ),
        (lambda lines: [lines[0], *lines[2:], lines[1]], "not sorted"),
        (lambda lines: [b"id," + lines[0], *lines[1:]], "has the columns"),
        (lambda lines: [*lines[:-1], b"1," + lines[-1]], "cannot be read back"),
        (lambda lines: lines[:1], "no rows"),
    ],
)
def test_a_spoilt_file(tmp_path, spills, monkeypatch, spoil, fault):
    write = stream.write_sorted

    def spoiling(path, *rest):
        guarded = write(path, *rest)
        path.write_bytes(b"".join(spoil(path.read_bytes().splitlines(keepends=True))))
        return guarded

    monkeypatch.setattr(stream, "write_sorted", spoiling)
    rejected(saved(registry(), tmp_path), spills, fault, keep="ill")


def test_carried_cells_that_changed_rows(tmp_path, spills, monkeypatch):
    lines_of = stream.Recoding.lines_of
    monkeypatch.setattr(stream.Recoding, "lines_of", lambda *given: lines_of(*given)[::-1])
    rejected(saved(registry(), tmp_path), spills, "not those of the release", keep="note")


def test_stretches_that_are_each_in_order(tmp_path, spills, monkeypatch):
    from anonopt.streaming import verifying

    read = verifying.read_back
    monkeypatch.setattr(verifying, "read_back", lambda *given: reversed(list(read(*given))))
    rejected(saved(registry(), tmp_path), spills, "not sorted", keep_rest=True)


def test_different_rows_that_were_merged(tmp_path, spills, monkeypatch):
    number = merging.number_rows
    monkeypatch.setattr(merging, "number_rows", lambda columns, rows: number(columns[1:], rows))
    rejected(saved(registry(), tmp_path), spills, "different values of 'age' were merged")


def test_weights_that_overstate_the_classes(tmp_path, spills, monkeypatch):
    made = merging.Merging
    monkeypatch.setattr(merging, "Merging", lambda weight, *rest: made(weight * 5, *rest))
    rejected(saved(registry(), tmp_path), spills, "do not add up")


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"k": 8}, "too few rows"),
        ({"k": 8, "person": "patient"}, "too few people"),
        ({"k": 1, "sensitive": "illness", "l_diversity": 3}, "fail the requirement"),
    ],
)
def test_a_search_that_suppresses_too_little(tmp_path, spills, monkeypatch, options, fault):
    score_on = GlobalRecoding.score_on

    def lenient(*given):
        costs, space = score_on(*given)
        space.passes[:] = True
        return costs, space

    monkeypatch.setattr(GlobalRecoding, "score_on", lenient)
    options |= {"max_level": "age=0,town=0,sex=0", "max_suppression": 1, "recoding": "levels"}
    rejected(saved(registry(), tmp_path), spills, fault, **options)


def test_untrue_labels(tmp_path, spills, monkeypatch):
    recode = GlobalRecoding.recode

    def lying(*given) -> Recoded:
        recoded = recode(*given)
        recoded.labels["sex"].codes[:] = np.subtract(1, recoded.labels["sex"].codes)
        return recoded

    monkeypatch.setattr(GlobalRecoding, "recode", lying)
    rejected(saved(registry(), tmp_path), spills, "do not cover", max_level="sex=0")


def test_a_file_that_changes_before_it_is_saved(tmp_path, spills):
    result = anonymized(saved(registry(), tmp_path), stream=True)
    (file,) = spills.glob("*/*")
    file.write_bytes(file.read_bytes() + b"20,Ayr,f\n")
    with pytest.raises(VerificationError, match="not the one that was verified"):
        result.save(tmp_path / "run")
    assert not (tmp_path / "run").exists()
