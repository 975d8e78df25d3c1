"""What three kinds of reader could learn of a table's people, before and after, in plain words."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from anonopt.privacy.models import TOLERANCE
from anonopt.privacy.risk import (
    AT_WORST,
    by_rows_owned,
    in_part_sentence,
    is_undone,
    linked_units,
    linking_cells,
    most_exposed,
    narrowing_by_dates,
    pseudonym_risks,
    tied_sentence,
    told_together,
)

MOST_SECRETS = 3
_NOT_ATTACKED = "That was not measured; --attack does it."
_BY_LABELS = "That is by the labels alone. Each row's vector is its own, and lets them do better."
_ATTACK_AT_WORST = "So does the attack, except inside a tail such as 90+."
_WIDE_ONLY = "Rows whose labels are all exact show their record as it is, and are not counted."


@dataclass(frozen=True)
class Chance:
    """One pair of bars, as shares from 0 to 1. `before` is None where it was not measured."""

    what: str
    before: float | None
    after: float


@dataclass
class Reader:
    name: str
    has: str
    sentences: list[str]
    chances: list[Chance]


def in_100(share: float) -> str:
    """Rounding must not turn a few people into none, nor nearly all into all."""
    if 0 < share < 0.01:
        return "under 1"
    return "over 99" if 0.99 < share < 1 else f"{100 * share:.0f}"


def readers(
    measures: Mapping[str, Any] | None, attacks: Mapping[str, Any] | None, has_vectors: bool = False
) -> list[Reader]:
    """`measures` are a generalization's exact counts. With neither, there is no account."""
    if not measures and not attacks:
        return []
    found = [
        Reader("A stranger", "has the published table, and nothing else", [], []),
        Reader("An acquaintance", "also knows a few facts about one person", [], []),
        Reader("Someone with a register", "also has those facts about everyone, by name", [], []),
    ]
    if measures:
        _counted(*found, measures=measures)
        for reader in found if has_vectors else ():
            reader.sentences.append(_BY_LABELS)
    causes = narrowing_by_dates(measures or {})
    worst = [AT_WORST, _ATTACK_AT_WORST] if attacks else [AT_WORST]
    for reader in found if causes else ():
        reader.sentences.insert(0, " ".join([*causes, *worst]))
    if attacks:
        _attacked(*found, attacks=attacks, rows=measures["rows"] if measures else None)
    else:
        found[1].sentences.append(f"Can they tell that the person is in the table? {_NOT_ATTACKED}")
    return [reader for reader in found if reader.sentences]


def _counted(*three: Reader, measures: Mapping[str, Any]) -> None:
    stranger, acquaintance, register = three
    before, rows = measures["before"], measures["rows"]
    after, published = most_exposed(measures), rows - measures["suppressed"]
    facts, derived = (", ".join(own) for own in (measures["column_loss"], after.get("columns", ())))

    unique = before["unique_rows"] / rows, after["unique_rows"] / published
    stranger.chances.append(Chance("sees a row that is one of a kind", *unique))
    stranger.sentences.append(
        f"Before, {_count(before['unique_rows'], 'row was', 'rows were')} one of a kind in "
        f"{facts}. Now {_count(after['unique_rows'], 'row is', 'rows are')}"
        + (f", counting {derived}, which follows from those." if derived else ".")
    )
    for name, risk in measures["linked_people"].items():
        share = risk["unique"] / risk["people"]
        stranger.chances.append(
            Chance(f"sees a history that is one of a kind ({name})", None, share)
        )
        stranger.sentences.append(
            f"The {linking_cells(risk)} of {name} link rows, and by those together "
            f"{risk['unique']:,} of {risk['people']:,} {linked_units(risk)} are one of a kind."
        )
    if in_part := measures.get("partly_determined"):
        acquaintance.sentences.append(in_part_sentence(in_part))
    if tied := measures.get("tied_rows"):
        stranger.sentences.append(tied_sentence(tied))
        for reader in (acquaintance, register):
            reader.has += " (for each person alone: knowing who is tied to whom, they do better)"
    if "households" in (risk := measures.get("risk", {})):
        was, share = (
            own["unique_households"] / own["households"] for own in (risk["before"], risk)
        )
        stranger.chances.append(Chance("sees a household that is one of a kind", was, share))
        stranger.sentences.append(
            f"The table shows who lives together, and by their members "
            f"{risk['unique_households']:,} of {risk['households']:,} households are one of a kind"
            + (", by the labels alone." if is_undone(measures) else ".")
        )
        for reader in (acquaintance, register):
            reader.has += " (for each person alone: knowing a whole household, they can do better)"

    linked = measures["linked_people"]
    # With no link published, a value that all of a person's classes share still marks their rows.
    for reader in (acquaintance, register) if linked or "people_repeat" in measures else ():
        reader.has += " (for one row each: with several of a person's rows, they can do better)"
    pseudonyms = {n: risk for n, risk in linked.items() if linking_cells(risk) == "pseudonyms"}
    if not any(_is_as_exposed(risk, after) for risk in pseudonyms.values()):
        _by_classes(acquaintance, register, facts, before, after)
    _by_pseudonyms(acquaintance, register, facts, pseudonyms)
    told_shares = {name: told / people for name, (told, people) in told_together(measures).items()}
    harms = {n: max(share, told_shares.get(n, 0)) for n, share in after["homogeneous"].items()}
    for name in _worst(harms):
        share = after["homogeneous"][name]
        was, values = before["homogeneous"][name], after["given_away"][name]
        acquaintance.chances.append(Chance(f"sees only one known value of {name}", was, share))
        sentence = f"They see only one known value of {name} for {in_100(share)} in 100 rows"
        sentence += f" (before: {in_100(was)})"
        if values:
            listed = (f"“{value[:60]}” for {count:,}" for value, count in values.items())
            sentence += f", since all who look alike share it or have none: {', '.join(listed)}"
        if is_undone(measures):
            sentence += f". That is with {derived} counted"
        acquaintance.sentences.append(sentence + ".")
        if name in told_together(measures):
            (told, people), (at_first, everyone) = (
                told_together(own)[name] for own in (measures, before)
            )
            shares = at_first / everyone, told / people
            acquaintance.chances.append(
                Chance(f"learns {name} from all of a person's rows", *shares)
            )
            acquaintance.sentences.append(
                f"Knowing those facts for all of a person's rows, they learn {name} for {told:,} "
                f"of {people:,} people, as the one value that all those classes share. Only "
                "those count who have the very same value in every row."
            )


def _is_as_exposed(pseudonyms: Mapping[str, Any], people: Mapping[str, Any]) -> bool:
    """Whether their figures can stand for the people's. Those of episodes or doctors may not."""
    (highest, average), own = pseudonym_risks(pseudonyms), by_rows_owned(people)
    return bool(
        pseudonyms["fewest_in_a_class"] <= people["k"]
        and highest >= own["highest_risk"] - TOLERANCE
        and average >= own["average_risk"] - TOLERANCE
    )


def _by_classes(
    acquaintance: Reader,
    register: Reader,
    facts: str,
    before: Mapping[str, Any],
    after: Mapping[str, Any],
) -> None:
    was, now = by_rows_owned(before), by_rows_owned(after)
    risks = was["highest_risk"], now["highest_risk"]
    acquaintance.chances.append(Chance("picks the most exposed person from a class", *risks))
    acquaintance.sentences.append(
        f"Knowing that someone is in the table, and their {facts}, they could at worst "
        f"{_narrow(before['k'])}. "
        + (
            "They still can."
            if after["k"] == before["k"]
            else f"Now they can at worst {_narrow(after['k'])}."
        )
    )
    if "by_rows_owned" in after:
        acquaintance.sentences.append(
            f"Some people have more rows than others: up to {in_100(risks[1])} in 100 of the rows "
            "that look alike are one person's."
        )
    matched = was["average_risk"], now["average_risk"]
    register.chances.append(Chance("puts the right name on a row", *matched))
    register.sentences.append(
        f"Matching the names of the people in the table to its rows, they could expect to get "
        f"{in_100(matched[0])} in 100 right. Now they can expect {in_100(matched[1])} in 100"
        + (", and are certain of the rows that are one of a kind." if after["unique_rows"] else ".")
    )


def _by_pseudonyms(
    acquaintance: Reader, register: Reader, facts: str, linked: Mapping[str, Any]
) -> None:
    """Rows are not people here, so a class is as large as the number of its pseudonyms."""
    for name, risk in linked.items():
        fewest, (highest, matched) = risk["fewest_in_a_class"], pseudonym_risks(risk)
        acquaintance.chances.append(Chance(f"picks the most exposed {name}", None, highest))
        acquaintance.sentences.append(
            f"Knowing that someone is in the table, and their {facts}, they can "
            + (
                f"find the very pseudonym of {name}, and so all its rows."
                if fewest == 1
                else f"narrow it down to one of {fewest:,} pseudonyms of {name}."
            )
        )
        if "by_rows_owned" in risk:
            acquaintance.sentences.append(
                f"Some have more rows than others: up to {in_100(highest)} in 100 of the rows that "
                "look alike are one pseudonym's."
            )
        register.chances.append(Chance(f"puts the right {name} on a row", None, matched))
        register.sentences.append(
            f"Matching names to the pseudonyms of {name}, they can expect to get "
            f"{in_100(matched)} in 100 rows right."
        )


def _attacked(*three: Reader, attacks: Mapping[str, Any], rows: int | None) -> None:
    """The release has `rows` people. Only deduced records may have been counted on it."""
    stranger, acquaintance, register = three
    members = attacks["members"]
    deduced = attacks["records_deduced"]
    if deduced is not None and attacks.get("deduced_from") == "rehearsal":
        stranger.sentences.append(
            f"In a rehearsal, our attack worked out the exact record of {deduced:,} of {members:,} "
            f"people from wide labels alone. That was not counted on this release. {_WIDE_ONLY}"
        )
    elif rows and deduced is not None:
        stranger.chances.append(Chance("works out a record from wide labels", None, deduced / rows))
        stranger.sentences.append(
            f"Our attack worked out the exact record of {deduced:,} of {rows:,} people from "
            f"wide labels alone. {_WIDE_ONLY}"
        )
    for reader, auc in (
        (acquaintance, attacks["membership_auc"]),
        (register, attacks["register_auc"]),
    ):
        if auc is not None:
            reader.chances.append(
                Chance("tells who is in, in a rehearsal (50 is a guess)", None, auc)
            )
            reader.sentences.append(
                "In a rehearsal, given one person who is in the table and one who is not, our "
                f"attack told which was which {in_100(auc)} times in 100. "
                "A coin would do it 50 times."
            )
    if informed := attacks.get("informed_auc"):
        acquaintance.sentences.append(
            f"Knowing also their {', '.join(attacks['also_known'])}, or able to work that out, it "
            f"did so {in_100(informed)} times in 100."
        )
    if assumption := attacks.get("assumption"):
        acquaintance.sentences.append(assumption)
    gains = {name: own["members"] - own["others"] for name, own in attacks["inference"].items()}
    for name in _worst(gains):
        own = attacks["inference"][name]
        acquaintance.sentences.append(
            f"It guessed {name} for {in_100(own['members'])} in 100 people who are in the table, "
            f"and {in_100(own['others'])} in 100 who are not. Only the difference comes from "
            "being in it."
        )
        if rare := attacks.get("rare_inference", {}).get(name):
            acquaintance.sentences.append(
                f"Of the people with a rare value of {name}, it suspected that value for "
                f"{in_100(rare['members'])} in 100 who are in the table, and "
                f"{in_100(rare['others'])} in 100 who are not. That is a mean over the rare "
                "values, and the rarest may be far more exposed."
            )
    if own := attacks["vector_linkage"]:
        acquaintance.chances.append(Chance("finds the row by its vector", None, own["members"]))
        acquaintance.sentences.append(
            f"By the vectors, it found the very row of {in_100(own['members'])} in 100 people, "
            f"where a guess would find {in_100(own['others'])}."
        )
    if (proven := attacks["members_proven"]) is not None:
        register.sentences.append(f"It proved membership for {proven:,} of {members:,} people.")


def _worst(harms: Mapping[str, float]) -> list[str]:
    """There is room for few secrets, and those that are left out must not be the worse ones."""
    return sorted(harms, key=harms.__getitem__, reverse=True)[:MOST_SECRETS]


def _count(count: int, one: str, many: str) -> str:
    return f"{count:,} {many}" if count > 1 else f"{'one' if count else 'no'} {one}"


def _narrow(k: int) -> str:
    return "find the very row" if k == 1 else f"narrow it down to one of {k:,}"
