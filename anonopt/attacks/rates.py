"""Shares and areas under a curve, each with its 95% interval."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import binomtest

from anonopt.tables.vectors import Flags, Floats, Rows

FALSE_POSITIVES = 0.01


@dataclass(frozen=True)
class Rate:
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, hits: Floats) -> Rate:
        """The share of tries that succeed, with Wilson's interval."""
        if not len(hits):
            return cls(0.0, 0.0, 1.0)
        low, high = binomtest(round(hits.sum()), len(hits)).proportion_ci(method="wilson")
        share = float(hits.mean())
        return cls(share, min(float(low), share), max(float(high), share))

    def raised(self, by: float) -> Rate:
        return Rate(*(min(own + by, 1.0) for own in (self.value, self.low, self.high)))

    @classmethod
    def pooled(cls, rates: Sequence[Rate]) -> Rate:
        """The mean of figures from different people."""
        values, lows, highs = np.array([(own.value, own.low, own.high) for own in rates]).T
        below, above = (np.linalg.norm(ends - values) / len(rates) for ends in (lows, highs))
        return cls(float(values.mean()), float(values.mean() - below), float(values.mean() + above))


@dataclass(frozen=True)
class Contrast:
    """How often an attack succeeds on members and on others. Only the difference is harm."""

    members: Rate
    others: Rate

    @classmethod
    def of(cls, hits: Floats, is_member: Flags) -> Contrast:
        return cls(Rate.of(hits[is_member]), Rate.of(hits[~is_member]))

    @property
    def harm(self) -> Rate:
        """The difference, with Newcombe's interval."""
        ours, theirs = self.members, self.others
        gap = ours.value - theirs.value
        below = np.hypot(ours.value - ours.low, theirs.high - theirs.value)
        above = np.hypot(ours.high - ours.value, theirs.value - theirs.low)
        return Rate(gap, float(gap - below), float(gap + above))


def area_under_curve(scores: Floats, is_member: Flags, tries: int = 1) -> Rate:
    """The chance that a member scores above another person, with DeLong's interval.

    The best of several `tries` is high by luck too, so its lower end is Bonferroni's.
    """
    distinct, places = np.unique(scores, return_inverse=True)
    ours, theirs = places[is_member], places[~is_member]
    members, others = len(ours), len(theirs)

    def share_below(group: Rows) -> Floats:
        held = np.bincount(group, minlength=len(distinct))
        return (np.cumsum(held) - held / 2) / len(group)

    beaten, beating = share_below(theirs)[ours], share_below(ours)[theirs]
    # Where every member beats every other, the spread is 0, but the sample is still finite.
    error = np.sqrt(beaten.var() / members + beating.var() / others + min(members, others) ** -2.0)
    area = float(beaten.mean())
    low, high = area + error * ndtri(0.025 / tries), area + error * ndtri(0.975)
    return Rate(area, max(float(low), 0.0), min(float(high), 1.0))


def true_positives(scores: Floats, is_member: Flags) -> Rate:
    """The share of members above the score that 1% of others pass. Ties are drawn by lot."""
    others, own = np.sort(scores[~is_member])[::-1], scores[is_member]

    def hits(allowed: float) -> Floats:
        bar = others[int(allowed)]
        lot = (allowed - (others > bar).sum()) / (others == bar).sum()
        return np.where(own == bar, lot, own > bar)

    allowed = FALSE_POSITIVES * len(others)
    found, doubt = Rate.of(hits(allowed)), 1.96 * np.sqrt(allowed)
    # The bar is itself an estimate, from the few others who pass it.
    low, high = hits(max(allowed - doubt, 0)).mean(), hits(allowed + doubt + 1).mean()
    return Rate(found.value, min(found.low, float(low)), max(found.high, float(high)))


def most_true_positives(area: float) -> float:
    """Twice the true positives that go with this area when the leak is spread over everybody.

    An area is a mean, and would let a release expose a few people wholly and the rest not at all.
    """
    return float(2 * ndtr(np.sqrt(2) * ndtri(area) + ndtri(FALSE_POSITIVES)))
