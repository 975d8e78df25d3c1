"""What a study requires, what its protocol spends, and the noise that makes the two meet."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

from scipy import sparse

from anonopt.errors import InputError
from anonopt.privacy.gaussian import MARGIN, check_budget, gaussian_epsilon, gaussian_sigma
from anonopt.privacy.network.graph import worst_delays
from anonopt.privacy.network.responses import blanket_epsilon, response_epsilon, response_gamma
from anonopt.privacy.network.solving import least_noise
from anonopt.privacy.network.walk import Delays, complete_delays, walk_epsilon

Trust = Literal["network", "local", "central"]
Topology = Literal["ring", "complete", "graph"]
Accountant = Literal["central", "sampled", "local", "ring", "walk", "response", "blanket", "shares"]
Unit = Literal["user", "person", "party"]
Noise = Literal["gaussian", "laplace"]

MOST_USERS = 1_000_000
# dp-accounting's time grows with the square of an order, so the high ones are few.
_SAMPLED_ORDERS = (1.5, *range(2, 21), 24, 28, 32, 48, 64, 128, 512)
_NO_GAIN = "the network accountant gives no better figure here"


@dataclass(frozen=True, eq=False)
class Study:
    """The requirement, which no search may change. `colluders` of 1 is a lone observer.

    `users` counts those who hold the token. With the `unit` user or party, each is protected
    whole; with person, each is a site, and one person's rows at one site are protected.
    """

    epsilon: float
    delta: float
    users: int
    trust: Trust = "network"
    topology: Topology = "complete"
    colluders: int = 1
    weights: sparse.csr_array | None = field(default=None, repr=False)
    unit: Unit = "user"

    def __post_init__(self) -> None:
        check_budget(self.epsilon, self.delta)
        if self.users < 3:
            raise InputError(
                f"A network needs at least three users, and this one has {self.users}: with "
                "fewer, nobody can hide behind anybody else."
            )
        if self.users > MOST_USERS:
            raise InputError(f"There are {self.users:,} users, and the limit is {MOST_USERS:,}.")
        if self.colluders >= self.users:
            raise InputError(
                f"colluders is {self.colluders:,}, but there are only {self.users:,} users; "
                "at least one must be outside the coalition."
            )
        if (self.trust, self.topology) == ("network", "ring") and self.colluders > 1:
            raise InputError(
                "A ring cannot withstand colluders: the two users on either side of a third see "
                "exactly what it adds. Use --topology complete, or --trust local."
            )

    @cached_property
    def delays(self) -> Delays:
        if self.weights is None:
            return complete_delays(self.users, self.colluders)
        return worst_delays(self.weights, self.colluders)

    @cached_property
    def z(self) -> float:
        """The multiplier that one Gaussian release needs."""
        return gaussian_sigma(self.epsilon, self.delta)


@dataclass(frozen=True)
class Account:
    """The figures that ε follows from. They are published, and depend on no private row.

    contributions:  the most that one user makes
    hops, closing:  hops that may contribute, and then those (or the items) that only add noise
    sigma:          each Gaussian draw's deviation
    sensitivity:    the most that one contribution can change
    gamma:          the chance of a uniform answer among `options`
    noisers:        for pooled totals, how many users draw noise in each round; otherwise 0
    noise:          under laplace, `sensitivity` is in the L1 norm, and δ is not needed
    fallback:       why network trust was asked for and the local figure is reported
    """

    accountant: Accountant
    contributions: int = 1
    hops: int = 0
    closing: int = 0
    sigma: float = 0.0
    sensitivity: float = 1.0
    gamma: float = 0.0
    options: int = 0
    fallback: str = ""
    noisers: int = 0
    noise: Noise = "gaussian"

    @property
    def z(self) -> float:
        return self.sigma / self.sensitivity

    def scaled(self, sensitivity: float) -> Account:
        """The same privacy for contributions of another size."""
        return replace(self, sigma=self.z * sensitivity, sensitivity=sensitivity)


def spent(study: Study, account: Account) -> float:
    """The ε of a protocol, its published result included, at the study's δ."""
    cap, delta = account.contributions, study.delta
    if account.noisers:
        return _pooled_epsilon(study, account)
    if account.accountant == "walk":
        return walk_epsilon(account.z, delta, study.delays, cap, account.closing)
    if account.accountant == "blanket":
        return blanket_epsilon(account.gamma, delta, study.users, account.options, cap)
    if account.accountant == "sampled":
        return _sampled_epsilon(account.z, delta, study.users, account.hops)
    return unamplified(study, account)


def unamplified(study: Study, account: Account) -> float:
    """The ε of a user's contributions if each is seen under one draw of noise."""
    if account.options:
        return account.contributions * response_epsilon(account.gamma, account.options)
    return gaussian_epsilon(account.z / math.sqrt(account.contributions), study.delta)


def gaussian_account(
    study: Study, accountant: Accountant, contributions: int = 1, fallback: str = ""
) -> Account:
    sigma = study.z * math.sqrt(contributions)
    return Account(accountant, contributions, sigma=sigma, fallback=fallback)


@lru_cache(maxsize=4096)
def walk_account(study: Study, contributions: int, closing: int) -> Account:
    local = gaussian_account(study, "local", contributions, _NO_GAIN)
    z = least_noise(
        lambda z: walk_epsilon(z, study.delta, study.delays, contributions, closing),
        study.epsilon,
        local.z,
    )
    return local if z is None else Account("walk", contributions, 0, closing, z * MARGIN)


@lru_cache(maxsize=64)
def sampled_account(study: Study, hops: int) -> Account:
    """A curator's SGD: each step is on one user, drawn in secret."""
    enough = 2 * study.z * math.sqrt(hops)
    z = least_noise(
        lambda z: _sampled_epsilon(z, study.delta, study.users, hops), study.epsilon, enough, 1e-4
    )
    return Account("sampled", hops, hops, sigma=(z or enough) * MARGIN)


def response_account(study: Study, contributions: int, options: int, fallback: str = "") -> Account:
    gamma = response_gamma(study.epsilon / contributions / MARGIN, options)
    return Account("response", contributions, gamma=gamma, options=options, fallback=fallback)


def blanket_account(study: Study, rounds: int, options: int) -> Account:
    local = response_account(study, rounds, options, _NO_GAIN)
    # Solved on the odds, since the error grows as 1 / (1 − γ) and γ may be close to 1.
    odds = least_noise(
        lambda odds: blanket_epsilon(odds / (1 + odds), study.delta, study.users, options, rounds),
        study.epsilon,
        local.gamma / (1 - local.gamma),
        tolerance=2e-3,
    )
    if odds is None:
        return local
    return Account("blanket", rounds, gamma=odds / (1 + odds), options=options)


def pooled_account(study: Study, rounds: int, l2: float, l1: float | None = None) -> Account:
    """For `rounds` totals of every user's vector, each of which all users see before the next.

    `l2` and `l1` bound what the protected unit can change in one round's total. Of Gaussian and
    Laplace noise, this takes whichever leaves less in the total.
    """
    accountant: Accountant = "shares" if study.trust == "network" else study.trust
    # Shares take a message between every two users, which only a few sites can afford.
    if accountant == "shares" and (study.topology == "ring" or study.unit == "user"):
        accountant = "ring"
    noisers = {"central": 1, "ring": 2}.get(accountant, study.users)
    account = Account(accountant, rounds, closing=int(accountant == "ring"), noisers=noisers)
    sigma = study.z * l2 * math.sqrt(rounds / hiding_draws(study, account))
    gaussian = replace(account, sigma=sigma, sensitivity=l2)
    if l1 is None:
        return gaussian
    if accountant == "shares":  # Laplace draws do not add up to one, so each is a whole one.
        noisers = study.colluders + 1
    sigma = math.sqrt(2) * l1 * rounds / study.epsilon * MARGIN
    laplace = replace(account, sigma=sigma, sensitivity=l1, noisers=noisers, noise="laplace")
    return min(gaussian, laplace, key=lambda own: own.noisers * own.sigma**2)


def hiding_draws(study: Study, account: Account) -> int:
    """The draws, unknown to the observers, that lie on whatever they see of a pooled vector."""
    if account.accountant == "shares":
        return max(account.noisers - study.colluders, 0)
    needed = {"central": 1, "ring": 2, "local": study.users}[account.accountant]
    is_surrounded = account.accountant == "ring" and study.colluders > 1
    return int(account.noisers >= needed and not is_surrounded)


def _pooled_epsilon(study: Study, account: Account) -> float:
    if not (draws := hiding_draws(study, account)):
        return math.inf
    if account.noise == "laplace":
        return account.contributions * math.sqrt(2) / account.z
    return gaussian_epsilon(account.z * math.sqrt(draws / account.contributions), study.delta)


def _sampled_epsilon(z: float, delta: float, users: int, hops: int) -> float:
    import dp_accounting as dp

    accountant = dp.rdp.RdpAccountant(_SAMPLED_ORDERS, dp.NeighboringRelation.REPLACE_ONE)
    step = dp.SampledWithoutReplacementDpEvent(users, 1, dp.GaussianDpEvent(z))
    sampled = float(accountant.compose(step, hops).get_epsilon(delta))
    return min(sampled, gaussian_epsilon(z / math.sqrt(hops), delta))
