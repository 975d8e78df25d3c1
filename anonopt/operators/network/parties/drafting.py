"""Draft a study: tune its statistic as a simulation would, with no private row at hand."""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Sequence

import pandas as pd

from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError
from anonopt.operators.network.base import NetworkOperator
from anonopt.operators.network.parties.identity import make_identity, read_certificate
from anonopt.operators.network.parties.options import DraftOptions
from anonopt.operators.network.parties.study_file import StudyFile
from anonopt.storage.stored import to_json

STUDY = "study.json"


def addresses(options: DraftOptions) -> dict[str, str]:
    """By name. A party with no address gets one on this machine."""
    named: dict[str, str] = {}
    for place, party in enumerate(options.parties):
        name, _, address = (part.strip() for part in party.partition("="))
        if name.lower() in map(str.lower, named):
            raise InputError(f"Two parties are named {name!r}.")
        named[name] = address or f"127.0.0.1:{options.port + place}"
    return named


def stand_in(options: DraftOptions, columns: Sequence[str]) -> pd.DataFrame:
    """A table with one blank row for each party, which gives the operator the study's shape."""
    names, ids = [f"({name})" for name in addresses(options)], (options.site, options.user)
    return pd.DataFrame({column: names if column in ids else "" for column in columns})


def draft(operator: NetworkOperator, options: DraftOptions) -> StudyFile:
    """Write the study into the new folder `options.out`, with the keys if none were given."""
    if options.out.exists():
        raise InputError(f"{options.out} exists, and may hold keys. Name a new folder.")
    plan, study = Tuner(options).optimize(operator).plan, operator.study
    forecast, statistic = (
        operator.forecast(plan),
        operator.statistic(operator.space.decode(plan.genome)),
    )
    options.out.mkdir(parents=True)
    try:
        parties = [
            {"name": name, "address": address, "certificate": _certificate(name, options)}
            for name, address in addresses(options).items()
        ]
        content = options.model_dump(include={"epsilon", "delta", "protect", "user"}) | {
            "id": secrets.token_hex(16),
            "topology": study.topology,
            "colluders": study.colluders,
            "tuning": operator.setting.provenance.tuning,
            "forecast": forecast,
            "parties": parties,
            "statistic": statistic,
        }
        drafted = StudyFile.of(content, "The study")
        (options.out / STUDY).write_text(to_json(drafted.model_dump()), encoding="utf-8")
    except BaseException:
        shutil.rmtree(options.out, ignore_errors=True)
        raise
    return drafted


def _certificate(name: str, options: DraftOptions) -> str:
    if options.certificates is None:
        return make_identity(name, options.out)
    return read_certificate(options.certificates / f"{name}.crt")
