"""How the annealing spends its moves. Costs are in units of a row's typical cost."""

from __future__ import annotations

from typing import NamedTuple


class Tactics(NamedTuple):
    """
    odds:        for each kind of move in `disturbing`, the chance of it or an earlier one
    focus:       a row that costs this much is always tried, and a cheaper one less often
    patience:    mending goes on while the move is dearer by up to this much
    leeway:      a new label may, as a rule, be dearer than the old one by up to this much
    chain_odds:  how often a class may be filled from classes that will then be short themselves
    chain_fee:   a row from such a class counts as dearer by up to this much
    blur:        the choice of a row's new class is blurred by about this much
    """

    odds: tuple[float, ...]
    focus: float
    patience: float
    leeway: float
    chain_odds: float
    chain_fee: float
    blur: float


#: Where a class must be diverse, or its size has a price, classes are often forked and rebuilt.
BROAD = Tactics((0.28, 0.64, 0.78, 0.82, 0.90, 0.94, 1.0), 2.0, 2.0, 0.5, 0.7, 2.0, 0.5)
#: Where any k rows make a class, many short moves from the dearest rows gain more.
NIMBLE = Tactics((0.30, 0.80, 0.84, 0.93, 0.965, 0.99, 1.0), 3.5, 1.0, 0.25, 0.95, 1.2, 0.35)
#: Where the typical cost is one whole star, blur has only ties to break.
STARRING = Tactics((0.23, 0.83, 0.86, 0.95, 0.978, 0.992, 1.0), 3.5, 1.0, 0.25, 0.95, 1.8, 0.2)
