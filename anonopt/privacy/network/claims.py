"""The words of a network guarantee: who is trusted, what is promised, and what is not."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from anonopt.privacy.claims import Written
from anonopt.privacy.guarantee import Guarantee
from anonopt.privacy.network.study import Account, Study, unamplified
from anonopt.privacy.network.transcript import Transcript
from anonopt.privacy.network.verify import privacy_record, verify_document, verify_transcript
from anonopt.privacy.noise import RESPONSE_STATEMENT, noise_statement
from anonopt.privacy.separation import ACCEPTED_INPUT
from anonopt.tables.dataset import Dataset

_SETTINGS = "the scaling, bounds, bins, labels and tuned settings"
_PLACES = {"ring": "a ring", "complete": "the complete graph", "graph": "the given graph"}
_TUNING = {
    "none": "Bounds, bins and other options were chosen without looking at the private rows.",
    "public": "The table for scaling and tuning is public, and holds none of the private rows. "
    "Options were chosen without looking at the private rows.",
}


@dataclass(frozen=True)
class Provenance:
    """Where the settings came from, and whether users were made up by dealing out the rows."""

    tuning: Literal["none", "public", "private"] = "none"
    dealt: bool = False


@dataclass(frozen=True)
class NetworkBudget:
    """The document's noise meets the study's ε, and the run did what its account says."""

    study: Study
    account: Account
    transcript: Transcript
    provenance: Provenance
    result_name: str
    file_name: str

    def guarantee(self) -> Guarantee:
        return guarantee(self.study, self.account, self.provenance, self.result_name)

    def check(self, written: Written, data: Dataset) -> None:
        document = written.documents.get(self.file_name, {})
        verify_document(self.study, document)
        verify_transcript(self.study, self.account, document, self.transcript)


def simulation(provenance: Provenance) -> str:
    claim = "The published result has the stated ε; what"
    if provenance.tuning == "private":
        claim = "Its settings came from the private rows, so no ε holds for what is published. What"
    return (
        "This run only simulates the network: one process saw every row, so it was a trusted "
        f"curator. {claim} each user would see describes a real deployment."
    )


def guarantee(study: Study, account: Account, provenance: Provenance, result: str) -> Guarantee:
    excluded = provenance.tuning == "private"
    statement = (
        f"The {result} is (ε = {study.epsilon:g}, δ = {study.delta:g})-differentially private for "
        f"all the rows of any one of {study.users:,} users, {trust_model(study, account)}."
    )
    if account.fallback:
        statement += f" This is the weaker local figure, because {account.fallback}."
    if excluded:
        statement = (
            f"ε excludes tuning, which read the private rows without noise, so the release as a "
            f"whole has no formal guarantee. Had its settings been public: {statement}"
        )
    local = _eavesdropper_epsilon(study, account)
    extras = {"tuning": provenance.tuning, "simulated": True, "local_epsilon": local}
    return Guarantee(
        kind="none" if excluded else "differential",
        statement=statement,
        parameters=privacy_record(study, account) | extras,
        covers=() if excluded else (f"the {result}",),
        not_covered=(f"the {result}", _SETTINGS) if excluded else (),
        assumptions=_assumptions(study, account, provenance),
        limits=_limits(study, account, provenance),
    )


def trust_model(study: Study, account: Account) -> str:
    if study.trust == "central":
        return "against anyone but a trusted curator, who sees every row (central trust)"
    if account.accountant in ("local", "response"):
        return "against anyone, even one who reads every message (local trust)"
    observers = "any one other user"
    if study.colluders > 1:
        observers = f"any {study.colluders:,} colluding users"
    return (
        f"against {observers} on {_PLACES[study.topology]}, given the messages they receive and "
        "the published result (network trust, simulated in one process)"
    )


def _is_amplified(account: Account) -> bool:
    return account.accountant in ("ring", "walk", "blanket")


def _eavesdropper_epsilon(study: Study, account: Account) -> float | None:
    if account.accountant in ("ring", "central", "sampled"):
        return None
    return math.ceil(unamplified(study, account) * 1000) / 1000


def _assumptions(study: Study, account: Account, provenance: Provenance) -> tuple[str, ...]:
    sentences = ["Who takes part, and so the number of users, is public; their rows are not."]
    if provenance.dealt:
        sentences.append(
            "The users are made up: rows were dealt to them in turn, and the number of rows is "
            "taken to be public. A person with rows at several users is protected less."
        )
    if provenance.tuning in _TUNING:
        sentences.append(_TUNING[provenance.tuning])
    if _is_amplified(account):
        sentences.append(
            "Users follow the protocol, nobody else reads the links, and only the final result is "
            "published."
        )
    if account.accountant == "walk":
        sentences.append(
            "Each next holder is drawn afresh at random. The guarantee is over these routes, for "
            "observers who are fixed beforehand."
        )
    if account.accountant == "sampled":
        sentences.append("Which user each step drew stays secret.")
    sentences.append(ACCEPTED_INPUT)
    return (*sentences, RESPONSE_STATEMENT if account.options else noise_statement())


def _limits(study: Study, account: Account, provenance: Provenance) -> tuple[str, ...]:
    sentences = [simulation(provenance)]
    if provenance.tuning == "private":
        sentences.append(
            "A published bound, bin or name may be one user's own value. Every ε here is what "
            "would hold had the settings been public."
        )
    if _is_amplified(account):
        local = _eavesdropper_epsilon(study, account)
        exposure = "exact values" if local is None else f"as much as ε = {local:g} allows"
        sentences += [
            f"Someone who reads every message, or a larger coalition, learns {exposure}.",
            "The network accountant is this project's own derivation and has had no peer review.",
        ]
    return (*sentences, "Every further run on the same users spends more ε.")
