"""What the three network methods share: how their options become a study."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
import pandas as pd

from anonopt.engine.method import Method
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError
from anonopt.operators.network.base import Setting
from anonopt.operators.network.edges import read_graph
from anonopt.operators.network.options import (
    MOST_HOPS,
    MOST_ROWS_PER_USER,
    MOST_SITES,
    StudyOptions,
)
from anonopt.operators.network.users import Users
from anonopt.privacy.network.claims import Provenance
from anonopt.privacy.network.study import Study, Topology, Unit
from anonopt.privacy.separation import check_public
from anonopt.tables import find_columns
from anonopt.tables.columns import a_few, folded
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs
from anonopt.tables.schema import with_plain_numbers

Own = TypeVar("Own", bound=StudyOptions)


class NetworkMethod(Method[Own]):
    usual_topology: ClassVar[Topology] = "ring"
    #: The roles of the columns that are computed on, which a public table must have too.
    computed_on: ClassVar[tuple[str, ...]] = ("column",)

    def walk_options(self, study: Study) -> set[str]:
        """Which of hops, visits and closing_hops mean something in this study."""
        raise NotImplementedError

    def needs(self, options: Own) -> Needs:
        public = options.public
        return Needs(
            {role: getattr(options, role) for role in (*self.computed_on, "user", "site")},
            rest="keep" if options.keep_rest else None,
            tables={} if public is None else {"public": (public, self.computed_on)},
            copied=("user",),
            spends_epsilon=True,
        )

    def solve(self, options: Own, data: Dataset, tuner: Tuner) -> Any:
        return super().solve(options, plain(data), tuner)

    def needs_to_apply(self, plan: Mapping[str, Any], options: Any) -> Needs:
        raise InputError(
            "A network plan cannot carry over: its noise is worked out for one number of users and "
            "their links, and every run spends ε anew. Run `anonopt network` on the new table."
        )

    def setting(self, options: Own, data: Dataset) -> Setting:
        usual = self.usual_topology if options.colluders <= 1 else "complete"
        topology, weights, nodes = options.topology or usual, None, None
        if isinstance(topology, Path):
            (weights, nodes), topology = read_graph(topology), "graph"
        unit: Unit = "user" if options.site is None else "person"
        if site := data.column("site"):
            users, holders = _people_at_sites(data, site, topology)
        else:
            users = _users(options, data.frame, nodes)
            holders = users.count
        budget, colluders = (options.epsilon, options.delta), max(options.colluders, 1)
        study = Study(*budget, holders, options.trust, topology, colluders, weights, unit)
        self._check_walk(options, study)
        tuning: Literal["none", "public"] = "none" if options.public is None else "public"
        provenance = Provenance("private" if options.tune_on_private else tuning, not options.user)
        walk, people = (options.hops, options.visits, options.closing_hops), options.people
        return Setting(
            study, data.frame, users, people or users.count, provenance, *walk, options.seed
        )

    def sample(self, options: Own, data: Dataset) -> pd.DataFrame | None:
        """The rows to tune on."""
        if (public := data.tables.get("public")) is None:
            return data.frame if options.tune_on_private else None
        columns = [name for role in self.computed_on for name in data.roles[role]]
        remedy = (
            "Use a public table of other people. To tune on the private rows, give "
            "--tune-on-private; ε then excludes the tuning."
        )
        check_public(public, data.frame, columns, data.column("user"), remedy)
        return public

    def _check_walk(self, options: Own, study: Study) -> None:
        for name in ("hops", "visits", "closing_hops"):
            if getattr(options, name) is not None and options.site is not None:
                raise InputError(
                    f"{name} is for a walk, and sites pool their totals. Leave it out."
                )
            if getattr(options, name) is not None and name not in self.walk_options(study):
                raise InputError(
                    f"{name} means nothing to {self.command} with trust {study.trust} and "
                    f"topology {study.topology}. Leave it out."
                )
        if (options.visits or 0) * study.users > MOST_HOPS:
            raise InputError(
                f"{options.visits:,} visits to each of {study.users:,} users are more than the "
                f"limit of {MOST_HOPS:,} hops."
            )


def plain(data: Dataset) -> Dataset:
    """With the amounts of every table as plain numbers."""
    tables = {name: with_plain_numbers(own, data.schema) for name, own in data.tables.items()}
    return replace(data, frame=with_plain_numbers(data.frame, data.schema), tables=tables)


def caps(
    options: StudyOptions, setting: Setting, sample: pd.DataFrame | None
) -> tuple[tuple[int, int], Users]:
    """The least and greatest cap on a user's rows to try, and whose the sample's rows are."""
    named = [
        c for c in (() if sample is None else sample) if folded(c) == folded(options.user or "")
    ]
    if sample is not None and named:
        owners = Users.named(sample[named[0]])[0]
        most = min(options.rows_per_user or MOST_ROWS_PER_USER, int(owners.sizes.max()))
        return (1, most), owners
    # Dealt rows are a public layout. Named users' sizes are private, so only 1 can be assumed.
    cap = options.rows_per_user or (1 if options.user else int(setting.users.sizes.max()))
    rows = 1 if sample is None else len(sample)
    return (cap, cap), Users.dealt(rows, math.ceil(rows / cap))


def _users(options: StudyOptions, frame: pd.DataFrame, nodes: list[str] | None) -> Users:
    if options.user is not None:
        users, names = Users.named(frame[find_columns([options.user], frame)[0]])
        return users if nodes is None else _placed(users, names, nodes)
    count = options.users or 0
    if count > len(frame):
        raise InputError(f"users is {count:,}, but the table has only {len(frame):,} rows.")
    if nodes is not None and len(nodes) != count:
        raise InputError(
            f"users is {count:,}, but the graph's edges join {len(nodes):,}. A user with no "
            "edge would be disconnected, so the two numbers must agree."
        )
    return Users(np.arange(len(frame), dtype=np.int64) % max(count, 1), count)


def _people_at_sites(data: Dataset, site: str, topology: str) -> tuple[Users, int]:
    """Whose each row is, and the number of sites. No site knows who has rows at another."""
    sites, frame = Users.named(data.frame[site])[0], data.frame
    if topology == "graph":
        raise InputError(
            "Sites pool their totals on a ring or the complete graph, not a given one."
        )
    if sites.count > MOST_SITES:
        raise InputError(f"There are {sites.count:,} sites, and the limit is {MOST_SITES:,}.")
    people = Users.within(frame, data.column("user"))
    pairs, distinct = pd.factorize(people.owners * sites.count + sites.owners)
    return Users(pairs, len(distinct)), sites.count


def _placed(users: Users, names: Iterable[str], nodes: list[str]) -> Users:
    """The same users, numbered as in the graph. A node with no rows is a user who holds none."""
    places = pd.Index(nodes).get_indexer(list(names))
    if absent := [name for name, place in zip(names, places, strict=True) if place < 0]:
        raise InputError(
            f"The graph is disconnected: no edge reaches the users {a_few(absent)}. The token must "
            "be able to reach every user."
        )
    return Users(places[users.owners].astype(np.int64), len(nodes))
