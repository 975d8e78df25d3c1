"""A claim that the gate checks by attacking the written table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from anonopt.errors import InputError
from anonopt.hierarchy import Hierarchy
from anonopt.privacy.claims import Written
from anonopt.privacy.guarantee import Guarantee
from anonopt.privacy.verifier import rejected
from anonopt.release.release import Release
from anonopt.tables.dataset import Dataset

_HELD_OUT_SHARE = 0.2
#: What the attacks on a plug-in's table leave out.
UNLEARNT_RECODINGS = (
    "A plug-in may use noise, codes, made-up rows or labels in ways that the attackers do not "
    "know, so its AUC holds for these attackers alone. Somebody who has studied its code may tell "
    "far more, even every member, whatever limit it passed."
)


@dataclass(frozen=True)
class AttackLimit:
    """Attackers who know `qi` tell members from others with an AUC of at most `max_membership`.

    The others are a fifth of the table. So the operator must use only `members(frame)`.

    artificial:  the release's rows are made up, so its index does not say whose they are
    """

    qi: Sequence[str]
    max_membership: float
    hierarchies: Mapping[str, Hierarchy] = field(default_factory=dict)
    artificial: bool = False

    def members(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The rows that the operator may use, with their index."""
        order = np.random.default_rng(0).permutation(len(frame))
        return frame[order >= _HELD_OUT_SHARE * len(frame)]

    def guarantee(self) -> Guarantee:
        return Guarantee(
            kind="empirical",
            statement=(
                "Empirical protection, against the attackers that were tried. They knew a person's "
                f"{', '.join(self.qi)}, and told the table's members from a fifth that was held "
                "out with an AUC of at most "
                f"{self.max_membership:g}, where chance is 0.5."
            ),
            parameters={"max_membership": self.max_membership},
            covers=tuple(self.qi),
            assumptions=(
                "The operator did not look at the rows that were held out.",
                "Each row is another person's.",
            ),
            limits=(
                "This is a measurement, not a proof: a better attacker may find more.",
                UNLEARNT_RECODINGS,
            ),
        )

    def check(self, written: Written, data: Dataset) -> None:
        # Here, because they bring in scikit-learn.
        from anonopt.attacks.rates import most_true_positives
        from anonopt.release.adversary import Adversary

        members, table = self.members(data.frame), written.table
        if not self.artificial:
            if not written.aligned.index.isin(members.index).all():
                raise rejected("it holds rows that were held out for the attack")
            if len(table) != len(written.aligned) or len(
                table.merge(written.aligned.drop_duplicates())
            ) != len(table):
                raise rejected("the file does not hold the release's rows")
            # In the members' order, attackers can learn a projection.
            table = written.aligned.set_axis(members.index.get_indexer(written.aligned.index))
        # The table is judged as it was written, whatever roles the operator gave its columns.
        published = [name for name in table if name in members and name not in self.qi]
        kept = []
        if not self.artificial:
            owners = members.iloc[table.index]
            # Hiding some cells does not stop the rest from telling.
            kept = [n for n in published if (table[n] == owners[n].to_numpy()).mean() >= 0.5]
        changed = [name for name in published if name not in kept]
        roles = {"qi": tuple(self.qi), "keep": tuple(kept), "project": tuple(changed)}
        release = Release(
            table=table, artificial=self.artificial, claims=(self,), recipe=written.recipe
        )
        others = data.frame.drop(members.index)
        try:
            attacks = Adversary(replace(data, roles=roles)).battery(release, members, others)
        except InputError as error:
            raise rejected(f"it cannot be attacked. {str(error).rstrip('.')}") from None
        for doubt in attacks.blind_spots():
            raise rejected(f"the attack on it would prove little. {doubt.rstrip('.')}")
        auc, exposed = attacks.membership.auc, attacks.membership.true_positives
        if auc.high > self.max_membership:
            raise rejected(
                f"attackers tell its members with an AUC of {auc.value:.3f}, or up to "
                f"{auc.high:.3f}, and the limit is {self.max_membership:g}"
            )
        if exposed.low > most_true_positives(self.max_membership):
            raise rejected(f"attackers find {exposed.value:.1%} of its members at 1% false alarms")
