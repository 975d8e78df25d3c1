"""The requirement, as it bears on one class."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from anonopt.kernels.compiling import helper
from anonopt.operators.generalization.checks import Slots, Tally, inspect_class
from anonopt.operators.generalization.rows import Rows
from anonopt.operators.generalization.rules import Rules
from anonopt.utility.features import Floats


class Gate(NamedTuple):
    """One thread's means to judge classes of `rows`."""

    k: int
    rules: Rules
    rows: Rows
    tally: Tally


def make_gate(k: int, rules: Rules, rows: Rows, whole: Floats) -> Gate:
    """`whole` describes the input and the published table, as in `Tally`."""
    slots = int(rules.first_slot[-1])
    return Gate(k, rules, rows, Tally(np.zeros(slots), np.empty(slots, np.int64), whole))


@helper
def admitted(gate: Gate, members: Slots) -> int:
    """How many people these rows are, or 0 if they may not be published as a class."""
    if len(members) < gate.k:
        return 0
    if len(gate.rules.values) == 0:
        return len(members)
    passes, people, _ = inspect_class(gate.rules, gate.rows, members, gate.tally)
    if gate.rules.person < 0:
        people = len(members)
    return people if passes and people >= gate.k else 0
