"""The options that the three network commands share, and how they become a study."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from anonopt.errors import InputError
from anonopt.operators.network.base import Setting
from anonopt.operators.network.edges import read_graph
from anonopt.operators.network.public import check_public
from anonopt.operators.network.routes import MOST_HOPS
from anonopt.operators.network.users import GREATEST_NUMBER, Users
from anonopt.privacy.gaussian import check_budget
from anonopt.privacy.network.claims import Provenance
from anonopt.privacy.network.study import MOST_USERS, Study, Topology
from anonopt.runs.job import AnyCase, Job
from anonopt.tables import as_text, find_columns, read_table
from anonopt.tables.columns import a_few, folded

MOST_ROWS_PER_USER = 10_000


def parse_bounds(value: Any) -> tuple[float, float]:
    parts = value.strip("[]() ").replace(":", ",").split(",") if isinstance(value, str) else value
    try:
        low, high = map(float, parts)
    except (TypeError, ValueError):
        raise InputError(f"bounds is {value!r}, but it must be two numbers, as in 0,100.") from None
    if not -GREATEST_NUMBER <= low < high <= GREATEST_NUMBER or high - low < 1 / GREATEST_NUMBER:
        raise InputError(f"bounds is {value!r}, but it needs two finite numbers, the lower first.")
    return low, high


def _topology(value: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        raise InputError("topology must be ring, complete, or the path of a file of edges.")
    # A job file's paths arrive joined to its folder, and so do the two words.
    word = Path(value).name.strip().lower()
    is_word = word in ("ring", "complete") and (
        folded(str(value)) == word or not Path(value).exists()
    )
    return word if is_word else Path(value)


def _table(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return Path(value)
    if not isinstance(value, pd.DataFrame):
        raise InputError(f"public must be a DataFrame or a path, not {type(value).__name__}.")
    return value


Bounds = Annotated[tuple[float, float], BeforeValidator(parse_bounds)]


class NetworkJob(Job):
    usual_topology: ClassVar[Topology] = "ring"

    epsilon: float
    delta: float
    user: str | None = None
    users: int | None = Field(None, le=MOST_USERS)
    rows_per_user: int | None = Field(None, ge=1, le=MOST_ROWS_PER_USER)
    topology: Annotated[Literal["ring", "complete"] | Path, BeforeValidator(_topology)] | None = (
        None
    )
    trust: Annotated[Literal["network", "local", "central"], AnyCase] = "network"
    colluders: int = Field(1, ge=0)
    public: Annotated[Path | pd.DataFrame, BeforeValidator(_table)] | None = None
    tune_on_private: bool = False
    hops: int | None = Field(None, ge=1, le=MOST_HOPS)
    visits: int | None = Field(None, ge=1, le=MOST_ROWS_PER_USER)
    closing_hops: int | None = Field(None, ge=0, le=MOST_HOPS // 10)

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_budget(self.epsilon, self.delta)
        if (self.user is None) == (self.users is None):
            raise InputError(
                "Say who the users are, in one way: --user COL names the column that tells whose "
                "a row is, and --users N deals the rows out to N made-up users."
            )
        if self.tune_on_private and self.public is not None:
            raise InputError("Give --public or --tune-on-private, not both.")
        return self

    def data_columns(self) -> tuple[str, ...]:
        """The named columns that are computed on, which a public table must have too."""
        raise NotImplementedError

    def walk_options(self, study: Study) -> set[str]:
        """Which of hops, visits and closing_hops mean something in this study."""
        raise NotImplementedError

    def named_columns(self) -> tuple[str, ...]:
        return (*self.data_columns(), *([self.user] if self.user else []))

    def setting(self, frame: pd.DataFrame) -> Setting:
        usual = self.usual_topology if self.colluders <= 1 else "complete"
        topology, weights, nodes = self.topology or usual, None, None
        if isinstance(topology, Path):
            (weights, nodes), topology = read_graph(topology), "graph"
        users = self._users(frame, nodes)
        colluders = max(self.colluders, 1)
        study = Study(
            self.epsilon, self.delta, users.count, self.trust, topology, colluders, weights
        )
        self._check_walk(study)
        tuning: Literal["none", "public", "private"] = "none" if self.public is None else "public"
        provenance = Provenance("private" if self.tune_on_private else tuning, self.user is None)
        return Setting(
            study, users, provenance, self.hops, self.visits, self.closing_hops, self.seed
        )

    def own_columns(self, names: Sequence[str], frame: pd.DataFrame) -> tuple[str, ...]:
        """The table's spelling of columns to compute on."""
        columns = find_columns(names, frame)
        if self.user and (user := find_columns([self.user], frame)[0]) in columns:
            raise InputError(f"The column {user!r} names the users, so it can have no other role.")
        return columns

    def sample(self, frame: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame | None:
        """The rows to tune on, spelling `columns` as the private table does."""
        if self.public is None:
            return frame if self.tune_on_private else None
        public = self.public
        try:
            if isinstance(public, Path):
                layout = self.model_dump(include={"encoding", "separator", "decimal"})
                public = read_table(public, **layout, columns=self.columns, wanted=columns)
            else:
                public = as_text(public, decimal=self.decimal)
            public = public.rename(
                columns=dict(zip(find_columns(columns, public), columns, strict=True))
            )
        except InputError as error:
            raise InputError(f"The public table cannot be used. {error}") from None
        user = find_columns([self.user], frame)[0] if self.user else None
        check_public(public, frame, columns, user)
        return public

    def caps(self, setting: Setting, sample: pd.DataFrame | None) -> tuple[tuple[int, int], Users]:
        """The least and greatest cap on a user's rows to try, and whose the sample's rows are."""
        named = [
            c for c in (() if sample is None else sample) if folded(c) == folded(self.user or "")
        ]
        if sample is not None and named:
            owners = Users.named(sample[named[0]])[0]
            most = min(self.rows_per_user or MOST_ROWS_PER_USER, int(owners.sizes.max()))
            return (1, most), owners
        # Dealt rows are a public layout. Named users' sizes are private, so only 1 can be assumed.
        cap = self.rows_per_user or (1 if self.user else int(setting.users.sizes.max()))
        rows = 1 if sample is None else len(sample)
        return (cap, cap), Users.dealt(rows, math.ceil(rows / cap))

    def _users(self, frame: pd.DataFrame, nodes: list[str] | None) -> Users:
        if self.user is not None:
            users, names = Users.named(frame[find_columns([self.user], frame)[0]])
            return users if nodes is None else _placed(users, names, nodes)
        count = self.users or 0
        if count > len(frame):
            raise InputError(f"users is {count:,}, but the table has only {len(frame):,} rows.")
        if nodes is not None and len(nodes) != count:
            raise InputError(
                f"users is {count:,}, but the graph's edges join {len(nodes):,}. A user with no "
                "edge would be disconnected, so the two numbers must agree."
            )
        return Users(np.arange(len(frame), dtype=np.int64) % max(count, 1), count)

    def _check_walk(self, study: Study) -> None:
        for name in ("hops", "visits", "closing_hops"):
            if getattr(self, name) is not None and name not in self.walk_options(study):
                raise InputError(
                    f"{name} means nothing to {self.command} with trust {study.trust} and "
                    f"topology {study.topology}. Leave it out."
                )
        if (self.visits or 0) * study.users > MOST_HOPS:
            raise InputError(
                f"{self.visits:,} visits to each of {study.users:,} users are more than the limit "
                f"of {MOST_HOPS:,} hops."
            )


def _placed(users: Users, names: Iterable[str], nodes: list[str]) -> Users:
    """The same users, numbered as in the graph. A node with no rows is a user who holds none."""
    places = pd.Index(nodes).get_indexer(list(names))
    if absent := [name for name, place in zip(names, places, strict=True) if place < 0]:
        raise InputError(
            f"The graph is disconnected: no edge reaches the users {a_few(absent)}. The token must "
            "be able to reach every user."
        )
    return Users(places[users.owners].astype(np.int64), len(nodes))
