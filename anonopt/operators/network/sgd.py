"""Private projected SGD for logistic regression, with the model as the token."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from anonopt.kernels.compiling import inlined, kernel
from anonopt.operators.network import routes
from anonopt.operators.network.routes import Floats, Integers
from anonopt.privacy.network.study import (
    Account,
    Study,
    gaussian_account,
    sampled_account,
    walk_account,
)
from anonopt.privacy.network.verify import LONGEST_STEP
from anonopt.privacy.noise import Randomness, noise_grid


@dataclass(frozen=True)
class Examples:
    """Rows of norm at most 1, each times its label of ±1. User u has `rows[first[u]:end[u]]`."""

    rows: Floats
    first: Integers
    end: Integers


@dataclass(frozen=True)
class SgdRun:
    """Each hop's holder, and the token as it left them. Only the last token may be published."""

    holders: Integers
    tokens: Floats
    contributed: NDArray[np.bool_]


@dataclass(frozen=True)
class SgdProtocol:
    """Gradients have norm at most `clip`, and the token stays within `radius` of its start."""

    study: Study
    account: Account
    clip: float
    step_size: float
    radius: float

    @classmethod
    def calibrated(
        cls,
        study: Study,
        *,
        hops: int,
        visits: int,
        closing: int,
        clip: float,
        step_size: float,
        radius: float,
    ) -> SgdProtocol:
        """With the least noise that meets the study's ε."""
        if study.trust == "central":
            account = sampled_account(study, hops)
        elif study.trust == "local":
            account = gaussian_account(study, "local", visits)
        elif reason := _why_not_amplified(study, step_size):
            account = gaussian_account(study, "local", visits, reason)
        else:
            account = walk_account(study, visits, closing)
        return cls(study, replace(account, hops=hops).scaled(2 * clip), clip, step_size, radius)

    def run(self, examples: Examples, start: Floats, randomness: Randomness) -> SgdRun:
        study, account = self.study, self.account
        if account.accountant == "sampled":
            holders = randomness.integers(study.users, account.hops)
        else:
            holders = routes.route(study, account.hops + account.closing, randomness)
        contributes = routes.contributing(holders, study.users, account)
        # Under local trust nobody hides behind others' noise, so a capped user only forwards.
        acts = contributes if account.accountant == "local" else np.ones(len(holders), bool)
        noise = randomness.gaussian(account.sigma, (int(acts.sum()), len(start)))
        first = examples.first[holders]
        end = np.where(contributes, examples.end[holders], first)
        rule = (self.clip, self.step_size, self.radius, noise_grid(account.sigma))
        tokens = walk(examples.rows, first, end, acts, noise, start, rule)
        return SgdRun(holders, tokens, contributes)


def _why_not_amplified(study: Study, step_size: float) -> str:
    if study.topology == "ring":
        return "on a ring each user's successor sees its step under a single draw of noise"
    if step_size > LONGEST_STEP:
        return f"a step size above {LONGEST_STEP:g} (2/β) can push two runs apart"
    return ""


Rule = tuple[float, float, float, float]


@inlined
def user_step(
    token: Floats, rows: Floats, noise: Floats, centre: Floats, rule: Rule, descent: Floats
) -> None:
    """One user's turn, from the token and its own rows alone. `descent` is scratch space."""
    clip, step_size, radius, grid = rule
    width = len(token)
    for j in range(width):
        descent[j] = 0.0
    for i in range(len(rows)):
        margin = 0.0
        for j in range(width):
            margin += rows[i, j] * token[j]
        # Clipping each row's scalar derivative, before the noise, keeps the loss convex.
        pull = min(1 / (1 + math.exp(margin)), clip) / len(rows)
        for j in range(width):
            descent[j] += pull * rows[i, j]
    distance = 0.0
    for j in range(width):
        token[j] += step_size * (np.rint(descent[j] * (1 / grid)) * grid + noise[j])
        distance += (token[j] - centre[j]) ** 2
    if distance > radius * radius:
        shrink = radius / math.sqrt(distance)
        for j in range(width):
            token[j] = centre[j] + (token[j] - centre[j]) * shrink


@kernel
def walk(
    rows: Floats,
    first: Integers,
    end: Integers,
    acts: NDArray[np.bool_],
    noise: Floats,
    start: Floats,
    rule: Rule,
) -> Floats:
    """The token after each hop. One that acts uses `rows[first[hop]:end[hop]]` and new noise."""
    tokens = np.empty((len(first), len(start)))
    token, descent = start.copy(), np.empty(len(start))
    drawn = 0
    for hop in range(len(first)):
        if acts[hop]:
            user_step(token, rows[first[hop] : end[hop]], noise[drawn], start, rule, descent)
            drawn += 1
        for j in range(len(token)):
            tokens[hop, j] = token[j]
    return tokens
