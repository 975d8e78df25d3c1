"""Individual and household risk, as sdcMicro defines them (the Benedetti-Franconi model)."""

from __future__ import annotations

import numpy as np

# Nearer to a census than this, the closed forms cancel, and their series are used.
_NEARLY_COUNTED = 1e-5


def individual_risk(classes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """For each row, the expected 1/F, where F people of the population are in its class."""
    sizes = np.bincount(classes)[classes]
    if weights is None:
        return 1 / sizes
    return risk_in_class(sizes, np.bincount(classes, weights)[classes])


def risk_in_class(sizes: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The individual risk in classes of these `sizes`, whose weights sum to `people`."""
    # How many people were not sampled, for each one who was.
    unseen = np.maximum(people / sizes - 1, 0)
    is_near, safe = unseen < _NEARLY_COUNTED, np.maximum(unseen, _NEARLY_COUNTED)
    alone = np.where(is_near, 1 - unseen / 2, np.log1p(safe) / safe)
    paired = np.where(is_near, 1 / 2 - unseen / 3, (safe - np.log1p(safe)) / safe**2)
    return np.select([sizes == 1, sizes == 2], [alone, paired], 1 / (sizes + (sizes - 1) * unseen))


def household_risk(risks: np.ndarray, households: np.ndarray) -> np.ndarray:
    """For each row, the chance that at least one member of its household is re-identified."""
    all_safe = np.ones(households.max(initial=-1) + 1)
    np.multiply.at(all_safe, households, 1 - risks)
    return 1 - all_safe[households]
