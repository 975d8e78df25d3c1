"""The check of a network release: ε from the written document, and the run against its account."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from typing import Any

from anonopt.errors import VerificationError
from anonopt.privacy.network.study import Account, Study, spent
from anonopt.privacy.network.transcript import Draws, Transcript

#: A step no longer than 2 / β is a contraction, and β = 1/4 for logistic loss on rows of norm 1.
LONGEST_STEP = 8.0
_REQUIREMENT = ("epsilon", "delta", "users", "trust", "topology", "colluders")
_ACCOUNTANTS = {
    "sum": {"central": {"central"}, "local": {"local"}, "network": {"local", "ring", "walk"}},
    "histogram": {
        "central": {"central"},
        "local": {"response"},
        "network": {"response", "blanket"},
    },
    "sgd": {"central": {"sampled"}, "local": {"local"}, "network": {"local", "walk"}},
}
_POOLED = {"central": {"central"}, "local": {"local"}, "network": {"local", "ring", "shares"}}


def privacy_record(study: Study, account: Account) -> dict[str, Any]:
    """The `privacy` entry of a published document."""
    return {name: getattr(study, name) for name in (*_REQUIREMENT, "unit")} | asdict(account)


def verify_document(study: Study, document: Mapping[str, Any]) -> None:
    try:
        problem = next(_problems(study, document), None)
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        problem = f"its document is incomplete or damaged ({error!r})"
    _withhold_for(problem)


def verify_transcript(
    study: Study, account: Account, document: Mapping[str, Any], transcript: Transcript | Draws
) -> None:
    _withhold_for(next(transcript.problems(study, account, document), None))


def _withhold_for(problem: str | None) -> None:
    if problem:
        raise VerificationError(f"The release was withheld, because {problem}.")


def _problems(study: Study, document: Mapping[str, Any]) -> Iterator[str]:
    record, task = document["privacy"], document["task"]
    account = Account(**{f.name: record[f.name] for f in fields(Account) if f.name in record})
    for name in _REQUIREMENT:
        if record[name] != getattr(study, name):
            yield f"it states {name} = {record[name]}, not the {getattr(study, name)} required"
    if not all(map(math.isfinite, _results(document))):
        yield "its result is not a finite number"
    if study.unit != "user" and not account.noisers:
        yield "sites must pool their totals"
    if account.accountant not in (_POOLED if account.noisers else _ACCOUNTANTS[task])[study.trust]:
        yield f"the {account.accountant} accountant does not apply under {study.trust} trust"
    yield from _unmet_conditions(study, account, document)
    if not account.options and account.sensitivity < _sensitivity(account, document) * (1 - 1e-12):
        yield "one user can change more than the noise was scaled to hide"
    if not (epsilon := spent(study, account)) <= study.epsilon:
        yield f"its noise gives ε = {epsilon:.6g}, above the {study.epsilon:g} required"


def _results(document: Mapping[str, Any]) -> list[float]:
    if document["task"] == "sgd":
        return [*document["coefficients"].values(), document["intercept"]]
    if document["task"] == "histogram":
        return [*document["value"].values(), *document["standard_error"].values()]
    return [document["value"], document["standard_error"]]


def _unmet_conditions(study: Study, account: Account, document: Mapping[str, Any]) -> Iterator[str]:
    if account.noisers:
        if account.accountant == "shares" and study.topology == "ring":
            yield "shares need the complete graph"
        if account.accountant in ("ring", "shares") and study.topology == "graph":
            yield "a given graph need not have the links that pooling takes"
        if account.contributions != document.get("rounds", 1):
            yield "the rounds that were accounted for are not those that were made"
    if account.accountant in ("ring", "blanket"):
        if study.topology != "ring" and not account.noisers:
            yield "a ring's accountant was used off a ring"
        needed = 1 if account.accountant == "ring" else account.gamma * study.users
        if account.closing < needed:
            yield "the ring's closing step is missing"
    if account.accountant == "walk":
        if study.topology == "ring":
            yield "the walk accountant needs a random route"
        if document["task"] == "sgd" and document["step_size"] > LONGEST_STEP:
            yield f"the walk accountant needs a step size of at most {LONGEST_STEP:g}"
    if account.accountant in ("response", "blanket"):
        stated = (len(document["value"]) + 1, document["rows_per_user"])
        if (account.options, account.contributions) != stated:
            yield "the answers that were accounted for are not those that were given"


def _sensitivity(account: Account, document: Mapping[str, Any]) -> float:
    if document["task"] == "sgd":
        return 2 * document["clip"] if account.noise == "gaussian" else math.inf
    if document["task"] == "histogram":
        return (2 if account.noise == "laplace" else math.sqrt(2)) * document["rows_per_user"]
    low, high = document["bounds"]
    return (max(high, 0) - min(low, 0)) * document["rows_per_user"] / account.contributions
