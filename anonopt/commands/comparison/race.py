"""Which trial to run next. Its genes are the method, a rung of its ladder, and the effort.

A trial takes seconds, so a comparison has a few dozen, which is too few for a population. In their
place it uses what is known of a ladder: risk and usefulness both rise from each rung to the next.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from anonopt.search.scores import Scores

# The part of the way to the raw table's usefulness that a method may yet go.
HOPE_OF_LOOSENING, HOPE_OF_EFFORT = 0.5, 0.3
MOST_FINALISTS = 8


class Entry(NamedTuple):
    """Rung 0 is the most private. Each step of `effort` lengthens the method's own search."""

    method: str
    rung: int
    effort: int = 0


class Mark(NamedTuple):
    """`is_safe` says that the risk is within the user's limit. The default is a failed trial."""

    usefulness: float = -math.inf
    risk: float = math.inf
    is_safe: bool = False

    @property
    def failed(self) -> bool:
        return self.usefulness == -math.inf


@dataclass
class Race:
    """
    rungs:        the length of each method's ladder
    ceiling:      the raw table's usefulness
    noise:        a difference in usefulness that may well be chance
    most_effort:  the highest effort that is tried
    """

    rungs: Mapping[str, int]
    ceiling: float
    noise: float
    most_effort: int
    marks: dict[Entry, Mark] = field(default_factory=dict)

    def ask(self, affords: Callable[[Entry], bool]) -> Entry | None:
        """Each method once, at any cost; then whatever might win; then the ends of the front."""
        for method, count in self.rungs.items():
            if not self._tried(method):
                return Entry(method, count // 2)
        safe = [mark.usefulness for mark in self.marks.values() if mark.is_safe]
        bar, wanted = max(safe, default=-math.inf) - self.noise, []
        for hopes in (self._nearer_the_limit, self._with_more_effort):
            found = [hope for method in self.rungs for hope in hopes(method) if hope[0] >= bar]
            wanted += [entry for _, entry in sorted(found, key=lambda hope: -hope[0])]
        return next(filter(affords, [*wanted, *self._ends()]), None)

    def leaders(self) -> list[Entry]:
        """The likely winner, a reserve with less risk, and each method's best."""
        best = self._by_setting()

        def standing(entry: Entry) -> tuple[bool, float]:
            mark = best[entry]
            return (False, -mark.usefulness) if mark.is_safe else (True, mark.risk)

        ranked = sorted(best, key=standing)
        reserves = [own for own in ranked if best[own].risk < best[ranked[0]].risk]
        firsts = [next(own for own in ranked if own.method == entry.method) for entry in ranked]
        return list(dict.fromkeys([*ranked[:1], *reserves[:1], *firsts]))

    def finalists(self) -> list[Entry]:
        """The leaders, and an even choice from the rest of the front."""
        best, leaders = self._by_setting(), self.leaders()
        front = sorted(set(self._front()) - set(leaders), key=lambda own: (best[own].risk, own))
        room = min(max(MOST_FINALISTS - len(leaders), 0), len(front))
        return leaders + [front[int(place)] for place in np.linspace(len(front) - 1, 0, room)]

    def _tried(self, method: str) -> dict[int, tuple[int, Mark]]:
        """For each rung, its greatest effort and what that gave."""
        own = sorted(entry for entry in self.marks if entry.method == method)
        return {entry.rung: (entry.effort, self.marks[entry]) for entry in own}

    def _nearer_the_limit(self, method: str) -> Iterator[tuple[float, Entry]]:
        """Bisect for the loosest rung that is safe. One that fails was too strict to be met."""
        marks = {rung: mark for rung, (_, mark) in self._tried(method).items()}
        past = [rung for rung, mark in marks.items() if not (mark.is_safe or mark.failed)]
        above = min(past, default=self.rungs[method])
        below = max((rung for rung in marks if rung < above), default=-1)
        if above - below < 2:
            return
        effort = self._tried(method)[above if past else below][0]
        if past:
            yield marks[above].usefulness, Entry(method, (above + below) // 2, effort)
        else:
            yield self._hope(marks[below], HOPE_OF_LOOSENING), Entry(method, above - 1, effort)

    def _with_more_effort(self, method: str) -> Iterator[tuple[float, Entry]]:
        """Go on with a method's best setting for as long as a longer search has helped it."""
        safe = {rung: own for rung, own in self._tried(method).items() if own[1].is_safe}
        if not safe:
            return
        rung = max(safe, key=lambda own: (safe[own][0], safe[own][1].usefulness))
        effort, mark = safe[rung]
        before = self.marks.get(Entry(method, rung, effort - 1), Mark())
        if effort < self.most_effort and mark.usefulness > before.usefulness:
            yield self._hope(mark, HOPE_OF_EFFORT), Entry(method, rung, effort + 1)

    def _hope(self, mark: Mark, share: float) -> float:
        if mark.failed:
            return self.ceiling
        return mark.usefulness + share * max(self.ceiling - mark.usefulness, 0)

    def _ends(self) -> Iterator[Entry]:
        for method in dict.fromkeys(entry.method for entry in self._front()):
            for rung in (self.rungs[method] - 1, 0):
                if rung not in self._tried(method):
                    yield Entry(method, rung)

    def _by_setting(self) -> dict[Entry, Mark]:
        """The best effort of each setting that gave a release."""
        ranked = sorted(self.marks.items(), key=lambda own: (own[1].is_safe, own[1].usefulness))
        return dict({own[0][:2]: own for own in ranked if not own[1].failed}.values())

    def _front(self) -> list[Entry]:
        best = self._by_setting()
        flags = on_front([(mark.usefulness, mark.risk) for mark in best.values()])
        return [entry for entry, flag in zip(best, flags, strict=True) if flag]


def on_front(points: Sequence[tuple[float, float]]) -> list[bool]:
    """For each pair of usefulness and risk, whether no other is better in both."""
    if not points:
        return []
    return list(map(bool, Scores([(-use, risk) for use, risk in points]).fronts() == 0))
