"""`synthesize` as a method: what it needs of a table, and what is public before it looks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from anonopt.engine.method import Method
from anonopt.engine.tuner import Tuner
from anonopt.errors import InputError
from anonopt.hierarchy.sources import not_public, public_hierarchies
from anonopt.operators.synthetic.curator import Curator
from anonopt.operators.synthetic.known import known_of
from anonopt.operators.synthetic.operator import Synthesis
from anonopt.operators.synthetic.options import SynthesizeOptions
from anonopt.privacy.noise import SystemRandomness
from anonopt.privacy.separation import check_public
from anonopt.privacy.zcdp import Ledger, rho_for
from anonopt.tables.columns import a_few, folded
from anonopt.tables.dataset import Dataset
from anonopt.tables.needs import Needs

MOST_COLUMNS = 500
#: The share of the budget that chooses how many rows of a person count.
_CAP_SHARE = 0.02
#: The rehearsals of a search that is given no budget. Their noise would keep it from converging.
_USUAL_EVALUATIONS = 10


class Synthesize(Method[SynthesizeOptions]):
    command = "synthesize"
    options = SynthesizeOptions

    def needs(self, options: SynthesizeOptions) -> Needs:
        return Needs(
            {"keep": options.keep, "target": options.target, "person": options.person},
            rest="keep" if options.keep_rest else None,
            may_share=[("keep", "target")],
            tables={} if options.public is None else {"public": (options.public, ())},
            copied=("person",),
            groups_rows=False,
            spends_epsilon=True,
            cannot_merge=None,
        )

    def solve(self, options: SynthesizeOptions, data: Dataset, tuner: Tuner) -> Any:
        # Noise is drawn before the search too, so from here on the run must not be resumed.
        if tuner.before_release:
            tuner.before_release()
        if options.time is None and options.evaluations is None:
            usual = tuner.options.model_copy(update={"evaluations": _USUAL_EVALUATIONS})
            tuner = replace(tuner, options=usual)
        return super().solve(options, data, tuner)

    def build(self, options: SynthesizeOptions, data: Dataset) -> Synthesis:
        names, person = data.columns("keep", "target"), data.column("person")
        if not 0 < len(names) <= MOST_COLUMNS:
            raise InputError(
                f"There are {len(names):,} columns to synthesize, and there must be from 1 to "
                f"{MOST_COLUMNS}. Name them with --keep."
            )
        if options.table and not options.columns and not self.needs(options).named:
            _refuse_row_for_header(data.frame, names)
        public = _public_rows(data, names)
        hierarchies, private = public_hierarchies(list(data.frame), names, options.hierarchies)
        notes = [f"{not_public(private)} This run did not use them."] if private else []
        known = {
            name: known_of(
                name,
                data.schema[name],
                hierarchies.get(name),
                public.get(name),
            )
            for name in names
        }
        # Half of δ goes to the thresholds, if there may be any.
        spare = options.delta / 2 if any(own.may_need_a_threshold for own in known.values()) else 0
        ledger = Ledger(rho_for(options.epsilon, options.delta - spare), spare, SystemRandomness())
        curator = Curator(data.frame, names, ledger)
        if person:
            curator.cap_people(data.frame[person], options.rows_per_person, ledger.rho * _CAP_SHARE)
        return Synthesis(options, curator, known, data.column("target"), public, notes)


def _refuse_row_for_header(frame: pd.DataFrame, names: Sequence[str]) -> None:
    """The names are published, so they must not be the first person's values."""
    for name in names:
        if frame[name].isin([name]).any():
            raise InputError(
                f"The column name {name!r} is also one of its values, so the table's first row may "
                "be a person. Name the columns with --columns or, if that row is the header, name "
                "one of them with --keep."
            )


def _public_rows(data: Dataset, names: Sequence[str]) -> pd.DataFrame:
    """Those of the columns that the public table has, spelt as the private one spells them."""
    if (public := data.tables.get("public")) is None:
        return pd.DataFrame()
    ours = {folded(name): name for name in names if name not in public}
    public = public.rename(
        columns=lambda name: name if name in names else ours.pop(folded(name), name)
    )
    if not (shared := [name for name in names if name in public]):
        raise InputError(f"The public table has none of the columns {a_few(names)}.")
    remedy = "Use a public table of other people, or leave out --public."
    # A streamed table holds nothing of the columns that are not used.
    check_public(
        public, data.frame.dropna(axis=1, how="all"), shared, data.column("person"), remedy
    )
    return public[shared]
