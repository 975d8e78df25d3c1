"""The words of a network guarantee: who is trusted, what is promised, and what is not."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from anonopt.privacy.claims import Written
from anonopt.privacy.guarantee import Guarantee
from anonopt.privacy.network.study import Account, Study, unamplified
from anonopt.privacy.network.transcript import Draws, Transcript
from anonopt.privacy.network.verify import privacy_record, verify_document, verify_transcript
from anonopt.privacy.noise import RESPONSE_STATEMENT, noise_statement
from anonopt.privacy.separation import ACCEPTED_INPUT
from anonopt.tables.dataset import Dataset

_SETTINGS = "the scaling, bounds, bins, labels and tuned settings"
_PLACES = {"ring": "a ring", "complete": "the complete graph", "graph": "the given graph"}
_UNITS = {
    "user": "any one of {:,} users",
    "party": "any one of {:,} parties",
    "person": "any one person at one of {:,} sites",
}
_EXACT_NOISE = (
    "The noise was drawn exactly, in whole numbers, with randomness from the operating system, so "
    "it is floating-point safe. The proofs assume that a user's total is added up exactly."
)
_TUNING = {
    "none": "Bounds, bins and other options were chosen without looking at the private rows.",
    "public": "The table for scaling and tuning is public, and holds none of the private rows. "
    "Options were chosen without looking at the private rows.",
}


@dataclass(frozen=True)
class Provenance:
    """
    tuning:      where the settings came from
    dealt:       users were made up by dealing out the rows; at sites, each row is one person
    real:        each party ran a process of its own
    user:        the column by which a study among real parties tells people apart
    """

    tuning: Literal["none", "public", "private"] = "none"
    dealt: bool = False
    real: bool = False
    user: str | None = None


@dataclass(frozen=True)
class NetworkBudget:
    """The document's noise meets the study's ε, and the run did what its account says."""

    study: Study
    account: Account
    transcript: Transcript | Draws
    provenance: Provenance
    result_name: str
    file_name: str

    def guarantee(self) -> Guarantee:
        return guarantee(self.study, self.account, self.provenance, self.result_name)

    def documents(self, task: str, result: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """The file to publish: the result, and every figure that its ε follows from."""
        privacy = privacy_record(self.study, self.account) | {
            "tuning": self.provenance.tuning,
            "statement": self.guarantee().statement,
            "simulation": simulation(self.provenance),
        }
        return {self.file_name: {"task": task, **result, "privacy": privacy}}

    def check(self, written: Written, data: Dataset) -> None:
        document = written.documents.get(self.file_name, {})
        verify_document(self.study, document)
        verify_transcript(self.study, self.account, document, self.transcript)


def simulation(provenance: Provenance) -> str:
    if provenance.real:
        return (
            "Each party ran its own process on its own rows. This party checked the account and "
            "its own noise; it cannot check that the others drew theirs."
        )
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
        f"all the rows of {_UNITS[study.unit].format(study.users)}, "
        f"{trust_model(study, account, provenance)}."
    )
    if account.fallback:
        statement += f" This is the weaker local figure, because {account.fallback}."
    if excluded:
        statement = (
            f"ε excludes tuning, which read the private rows without noise, so the release as a "
            f"whole has no formal guarantee. Had its settings been public: {statement}"
        )
    local = _eavesdropper_epsilon(study, account)
    extras = {"tuning": provenance.tuning, "simulated": not provenance.real, "local_epsilon": local}
    return Guarantee(
        kind="none" if excluded else "differential",
        statement=statement,
        parameters=privacy_record(study, account) | extras,
        covers=() if excluded else (f"the {result}",),
        not_covered=(f"the {result}", _SETTINGS) if excluded else (),
        assumptions=_assumptions(study, account, provenance),
        limits=_limits(study, account, provenance),
    )


def trust_model(study: Study, account: Account, provenance: Provenance) -> str:
    anyone = "anyone outside that site" if study.unit == "person" else "anyone"
    if study.trust == "central":
        return f"against {anyone} but a trusted curator, who sees every row (central trust)"
    if account.accountant in ("local", "response"):
        return f"against {anyone}, even one who reads every message (local trust)"
    one, many = ("user", "users") if study.unit == "user" else ("party", "parties")
    observers = f"any one other {one}"
    if study.colluders > 1:
        observers = f"any {study.colluders:,} other colluding {many}"
    trust = "network trust" if provenance.real else "network trust, simulated in one process"
    return (
        f"against {observers} on {_PLACES[study.topology]}, given the messages they receive and "
        f"the published result ({trust})"
    )


def _is_amplified(account: Account) -> bool:
    return account.accountant in ("ring", "walk", "blanket", "shares")


def _eavesdropper_epsilon(study: Study, account: Account) -> float | None:
    if account.accountant in ("ring", "central", "sampled", "shares"):
        return None
    if account.noisers:
        return study.epsilon
    return math.ceil(unamplified(study, account) * 1000) / 1000


def _assumptions(study: Study, account: Account, provenance: Provenance) -> tuple[str, ...]:
    sentences = ["Who takes part, and so the number of users, is public; their rows are not."]
    if study.unit == "person":
        sentences = [
            "Which sites take part is public, and so is the number of people: the exact one, "
            "unless a rough figure was given in its place.",
            "A person has rows at one site only. One with rows at several is protected less.",
            "Which of two sites a person is at is two changes, and so is protected less.",
            *(["One row is one person."] if provenance.dealt else []),
        ]
        if provenance.user:
            sentences.append(
                f"The column {provenance.user!r} tells whose a row is: all of one person's rows "
                "have the same value in it."
            )
    elif provenance.dealt:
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
    if provenance.real:
        sentences.append(
            "Each certificate in the study is that party's own, and nobody else has its key or its "
            "ledger."
        )
    if account.noisers:
        return (*sentences, _EXACT_NOISE)
    return (*sentences, RESPONSE_STATEMENT if account.options else noise_statement())


def _limits(study: Study, account: Account, provenance: Provenance) -> tuple[str, ...]:
    sentences = [simulation(provenance)]
    if provenance.real:
        sentences.append(
            "The others see whether and when a party answers, and ε does not cover that. A refused "
            "table shows as an absence, and a step's time depends on the rows and on the noise."
        )
    if study.unit == "person":
        sentence = "People are hidden, and a site's own totals need not be."
        if account.accountant == "ring":
            sentence += (
                " On a ring the second site learns the first one's, and the last but one the last "
                "one's, under only the noise that hides one person."
            )
        sentences.append(sentence)
    if provenance.tuning == "private":
        sentences.append(
            "A published bound, bin or name may be one user's own value. Every ε here is what "
            "would hold had the settings been public."
        )
    if _is_amplified(account):
        local = _eavesdropper_epsilon(study, account)
        exposure = "exact values" if study.unit == "user" else "a party's exact totals"
        if local is not None:
            exposure = f"as much as ε = {local:g} allows"
        sentences += [
            f"Someone who reads every message, or a larger coalition, learns {exposure}.",
            "The network accountant is this project's own derivation and has had no peer review.",
        ]
    return (*sentences, "Every further run on the same users spends more ε.")
