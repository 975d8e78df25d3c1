"""The search's cheap estimate of how well a projection shows who is in the table."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from anonopt.operators.projection.mechanism import Mechanism
from anonopt.operators.projection.trial import Batch
from anonopt.tables.vectors import Floats

_PROBES, _CROWD = 300, 4000


def estimated_auc(mechanism: Mechanism, features: Floats, batch: Batch, rows: int) -> float:
    """For a table of this many `rows`, of which `batch` has sent the `features`.

    An attacker weighs each published vector by the chance that the person's record gave it. A
    member's own vector adds one weight to the sum, and hides in the spread of all the others'.
    """
    if not mechanism.sigma.all():
        return 1.0
    white = np.linalg.inv(np.linalg.cholesky(mechanism.noise_covariance())).T
    images = mechanism.clean(features[:_PROBES]) @ white
    vectors = batch.sent.vectors[:_CROWD] @ white
    squares = (images**2).sum(axis=1)[:, None] + (vectors**2).sum(axis=1) - 2 * images @ vectors.T
    own = squares.diagonal().copy()
    np.fill_diagonal(squares, np.inf)
    spread = np.exp(np.minimum(own[:, None] - squares, 40).astype(np.float32)).mean(axis=1) * rows
    return float(ndtr(1 / np.sqrt(2 * spread + 1e-12)).mean())
