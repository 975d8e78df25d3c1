"""How far a search has got, in a form that a checkpoint can hold."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple, dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anonopt.engine.operator import Plan
from anonopt.engine.outcome import Progress
from anonopt.search.scores import Scores
from anonopt.search.space import Genomes

Arrays = dict[str, NDArray[Any]]
_NUMBERS = ("stage", "spent", "seconds", "last_gain", "turn", "improving_from", "proven")
# A checkpoint from before there was steering and a challenge lacks these.
_LATER = ("steer_rounds", "steered", "challenged")


class Stage(IntEnum):
    SEARCHING = 0
    IMPROVING = 1
    CONFIRMING = 2
    DONE = 3


@dataclass
class LoopState:
    """All that the loop knows, apart from the search's own state."""

    stage: int = Stage.SEARCHING
    spent: int = 0
    seconds: float = 0.0
    history: list[Progress] = field(default_factory=list)
    #: Each genome that has been the best, in turn.
    milestones: list[Genomes] = field(default_factory=list)
    #: The scores at the last worthwhile gain, and the evaluations that had been spent then.
    gain_mark: Scores = field(default_factory=lambda: Scores([]))
    last_gain: int = 0
    #: The winner so far, once the search is over.
    best: Plan = field(default_factory=lambda: Plan(np.empty(0)))
    scores: Scores = field(default_factory=lambda: Scores([]))
    proven: bool = False
    #: What the next round of `improve` gets, its number, and the budget used before the first.
    latest: Plan = field(default_factory=lambda: Plan(np.empty(0)))
    turn: int = 0
    improving_from: float = 0.0
    #: The rounds of `steer` that the budget allowed when the search ended, and those done.
    steer_rounds: int = 0
    steered: int = 0
    #: Whether the operator has had its one `challenge`.
    challenged: bool = False

    def arrays(self) -> Arrays:
        arrays = {name: np.array(getattr(self, name)) for name in _NUMBERS + _LATER}
        arrays["history"] = np.array([astuple(point)[:4] for point in self.history], dtype=float)
        arrays["milestones"] = np.array(self.milestones)
        arrays |= {"gain_mark": self.gain_mark.packed(), "scores": self.scores.packed()}
        for name, plan in (("best", self.best), ("latest", self.latest)):
            arrays |= {name: plan.genome} | prefixed(name, plan.detail)
        return arrays

    @classmethod
    def read(cls, arrays: Arrays) -> LoopState:
        return cls(
            **{name: arrays[name].item() for name in _NUMBERS},
            **{name: arrays[name].item() for name in _LATER if name in arrays},
            history=[
                Progress(int(spent), seconds, best, None if np.isnan(used) else used)
                for spent, seconds, best, used in arrays["history"].tolist()
            ],
            milestones=list(arrays["milestones"]),
            gain_mark=Scores.unpacked(arrays["gain_mark"]),
            scores=Scores.unpacked(arrays["scores"]),
            best=Plan(arrays["best"], under("best", arrays)),
            latest=Plan(arrays["latest"], under("latest", arrays)),
        )


def prefixed(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The reverse of `prefixed`."""
    start = f"{prefix}."
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}
