"""What a column's name hints at. The word lists are model-labelled, and mostly English."""

from __future__ import annotations

import re
import unicodedata


def _any_of(words: str) -> re.Pattern[str]:
    """Whole words or their plurals; a trailing `+` lets the word run on, as in `birthdate`."""
    choices = "|".join(words.split()).replace("+", "[a-z]*")
    return re.compile(rf"\b(?:{choices})s?\b")


_HOLDER = "patient|pat|person|customer|client|member|user|subject|employee|student|participant"
_HOLDER += "|respondent"
NAME = _any_of(
    "name surname forename (first|last|full|given|family|maiden|nick|user|patient|vor|nach|f|l)name"
    " initials nom prenom nombre apellido signature"
)
CONTACT = _any_of(
    "e.?mail+ mail phone+ tele(ph|f)on+ tel mobile fax address+ addr adresse street strasse url ip"
    " latitude longitude lat lon lng gps contact"
)
RECORD = _any_of(
    f"id ids identifier uuid guid ssn nino mrn nhs passport licen[cs]e iban account imei plate pid"
    f" serial login ({_HOLDER}|record|case|visit)(id|no|nr|number) social.security card.(no|number)"
    f" ({_HOLDER}|record|case|policy|insurance|chart|tax).(no|nr|num|number|code|key)"
)
#: The whole name, so that `patient` matches and `patient_age` does not.
WHO = _any_of(f"^({_HOLDER}|individual)$")
#: With the above, the identifier is of a person, and not of a visit or a shop.
PERSONAL = _any_of(f"({_HOLDER})+ ssn nino mrn nhs passport pid social.security e.?mail+ ^id$")
REMARKS = _any_of("note comment remark narrative free.text")
WRITE_IN = _any_of("other oth specify text txt write.?in verbatim open sonstige+ autre otro")
POSTAL = _any_of("zip+ postcode postal+ post.code plz")
#: Nearly any outsider knows these.
WELL_KNOWN = _any_of("age alter edad birth+ born dob yob geburt+ naissance sex gender geschlecht")
KNOWABLE = _any_of(
    "race ethnic+ marital married relationship education degree occupation job profession"
    " workclass employ(er|ment|ed) industry country nationality citizen+ language city town"
    " county state region district province municipality height weight children"
    " household department"
)
AREA = _any_of("region state province county district")
SENSITIVE = _any_of(
    "diagnos+ disease illness condition icd+ dx hiv cancer treatment medication drug therapy"
    " procedure outcome result disab+ pregnan+ smok+ alcohol salary income wage pay earning debt"
    " religio+ politic+ party sexual+ orientation crim+ offen[cs]e conviction"
)
#: A plain `weight` is more often a body's.
SAMPLE_WEIGHT = _any_of(
    "(sampl(e|ing)|survey|design|final|person|household|hh|calibrated|expansion).?(weight|wt)"
    " (p|per|hh|samp)?wgt pweight perwt hhwt expansion.factor hochrechnung+"
)
PLAIN_WEIGHT = _any_of("weight wt gewicht poids peso")
OF_A_HOUSEHOLD = _any_of("household+ hh+")
HOUSEHOLD = _any_of("hid hhid (hh|household|family|dwelling|haushalts?).?(id|no|nr|number|key)")
#: The standard names of EU-SILC, in which the digits carry the meaning.
_STANDARD = {
    **dict.fromkeys(["rb050", "pb040"], "person weight"),
    "db090": "household weight",
    **dict.fromkeys(["db030", "hb030", "rx030", "px030"], "household id"),
    **dict.fromkeys(["rb030", "pb030"], "person id"),
    "db040": "region",
    **dict.fromkeys(["rb090", "pb150"], "sex"),
    "pb220a": "citizenship",
}
DATE = _any_of("date dob born birth+ datum")


def meaning_of(name: str, label: str | None) -> str:
    """The name or, if that hints at nothing, as `v1` does, the label that the file gives it."""
    if name.lower() in _STANDARD:
        return _STANDARD[name.lower()]
    hints = [NAME, CONTACT, RECORD, REMARKS, POSTAL, WELL_KNOWN, KNOWABLE, SENSITIVE, DATE]
    hints += [SAMPLE_WEIGHT, HOUSEHOLD]
    return name if not label or any(says(name, words) for words in hints) else label


def says(column: str, words: re.Pattern[str]) -> bool:
    """Whether one of the words occurs in the name: `PatientID`, `e_mail`, `Prénom`."""
    plain = unicodedata.normalize("NFKD", column).encode("ascii", "ignore").decode()
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+", " ", plain)
    return bool(words.search(spaced.strip().lower()))
