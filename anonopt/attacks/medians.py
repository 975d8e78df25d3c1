"""The median of an odd number of rows is the value of one of them, whatever it is published as."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from anonopt.attacks.rates import Contrast, Rate
from anonopt.attacks.records import Finding, is_proof
from anonopt.attacks.scene import SURE, Scene
from anonopt.tables.vectors import Flags


def middle_records(scene: Scene, *, if_telling: bool = True) -> Finding | None:
    """A median beside exact labels is a whole record. None unless members bear that out."""
    is_wide = [(own.is_wide | own.is_unread)[own.labels] for own in scene.columns]
    classes = _has_middle(scene) & ~np.any(is_wide, axis=0)
    members, others = (
        scene.by_class(own[scene.pairs.records])[classes] > 0
        for own in (scene.members, scene.others)
    )
    rates = Contrast(Rate.of(members), Rate.of(others))
    is_sure = rates.members.value >= SURE and (rates.harm.low > 0 or not if_telling)
    return Finding(int(members.sum()), rates) if is_sure else None


def middle_members(
    scene: Scene, release: pd.DataFrame, staged: Callable[[pd.DataFrame], Scene]
) -> Finding | None:
    """With a register: a median that only one person holds, of those whom the labels cover."""
    rows = release[_has_middle(scene)[scene.class_of]]
    names = [
        own.domain.name
        for own in scene.columns
        if len(rows) and len(own.domain.positions) and not own.is_wide.any()
    ]
    proven, found = np.zeros(len(scene.members), dtype=bool), None
    for name in names:
        # Any other such column may hold medians too, and those are other people's.
        alone = staged(rows.drop(columns=[other for other in names if other != name]))
        holders = alone.by_class((scene.members + scene.others)[alone.pairs.records])
        more = proven | (alone.by_record(holders[alone.pairs.classes] == 1) > 0)
        hits, is_member = more[scene.record_of[scene.is_scored]], scene.is_member[scene.is_scored]
        if is_proof(rates := Contrast.of(hits, is_member)):
            proven, found = more, Finding(int(hits[is_member].sum()), rates)
    return found


def _has_middle(scene: Scene) -> Flags:
    """Labels that are true of the members are no medians, and nor is a row by itself."""
    return (scene.sizes % 2 == 1) & (scene.sizes > 1) & (scene.covered_share < SURE)
