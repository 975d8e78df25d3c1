"""`study.json`: all that the parties must agree on. It holds no figure for the noise.

Each party works the noise out for itself, so whoever drafts a study cannot weaken it unseen.
"""

from __future__ import annotations

import json
import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from anonopt.errors import InputError
from anonopt.operators.network.parties.identity import NAME, standard
from anonopt.operators.network.pooling import Pool
from anonopt.operators.network.statistics import Public, Statistic
from anonopt.privacy.network.study import Study
from anonopt.storage.checksums import text_checksum
from anonopt.storage.stored import read_json

MOST_PARTIES, MOST_BYTES = 50, 20_000_000


def split_address(address: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[([\da-f:]+)\]|([\w.-]{1,253})):(\d{1,5})", address, re.I | re.ASCII)
    if not found or not 0 < int(found[3]) < 65536:
        raise InputError(f"The address {address!r} should be HOST:PORT, as in 127.0.0.1:7400.")
    return found[1] or found[2], int(found[3])


class Party(Public):
    name: str = Field(pattern=f"^{NAME}$")
    address: str
    certificate: Annotated[str, AfterValidator(standard)]


class StudyFile(Public):
    """
    id:        random, so that two drafts of the same settings are two studies
    user:      the column that names people; without one, each row is a person
    tuning:    whether the settings were tuned on a public table
    forecast:  what the drafter expects of a model
    """

    id: str = Field(max_length=64)
    epsilon: float
    delta: float
    protect: Literal["person", "party"]
    user: str | None = Field(None, min_length=1)
    topology: Literal["ring", "complete"]
    colluders: int = Field(ge=1)
    tuning: Literal["none", "public"]
    forecast: str | None = Field(None, max_length=300)
    parties: tuple[Party, ...] = Field(max_length=MOST_PARTIES)
    statistic: Annotated[Statistic, Field(discriminator="task")]

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        for field in Party.model_fields:
            if len({getattr(party, field).lower() for party in self.parties}) < len(self.parties):
                raise ValueError(f"two parties have the same {field}")
        for party in self.parties:
            split_address(party.address)
        return self

    @classmethod
    def of(cls, content: dict[str, Any], source: str) -> StudyFile:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            problem = error.errors()[0]
            place = "".join(f" at {step}" for step in problem["loc"][-1:])
            rule = problem["msg"].removeprefix("Value error, ").rstrip(".")
            raise InputError(f"{source} cannot be used{place}: {rule}.") from None

    @classmethod
    def read(cls, path: Path) -> StudyFile:
        if path.is_file() and path.stat().st_size > MOST_BYTES:
            raise InputError(f"{path} is larger than the {MOST_BYTES:,} bytes allowed a study.")
        return cls.of(read_json(path), str(path))

    @cached_property
    def fingerprint(self) -> str:
        """Of the content, so that a mail program may change the file's line ends."""
        return text_checksum(json.dumps(self.model_dump(exclude_defaults=True), sort_keys=True))

    @cached_property
    def pool(self) -> Pool:
        budget, places = (self.epsilon, self.delta), (self.topology, self.colluders)
        study = Study(*budget, len(self.parties), "network", *places, unit=self.protect)
        return Pool.calibrated(study, self.statistic)

    def place_of(self, certificate: str) -> int | None:
        known = [party.certificate for party in self.parties]
        return known.index(certificate) if certificate in known else None
