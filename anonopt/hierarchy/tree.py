from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Hierarchy:
    """One chain per leaf, leaf first, all of one length, ending in the single root."""

    column: str
    chains: tuple[tuple[str, ...], ...]
    warnings: tuple[str, ...] = ()
