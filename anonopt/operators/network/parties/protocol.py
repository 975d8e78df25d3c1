"""One party's side of a study: a roll call, and then each round's total."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from anonopt.operators.network.parties.ledger import Ledger
from anonopt.operators.network.parties.links import MODULUS, Links, Message
from anonopt.operators.network.pooling import Pool, added
from anonopt.operators.network.routes import Floats

#: From the totals so far, this party's contribution to the next round.
Turn = Callable[[Sequence[Floats]], list[int]]


def is_due(pool: Pool, me: int, sender: int, message: Message) -> bool:
    if message.kind == "hello":
        return message.round <= pool.statistic.rounds and len(message.values) == 1
    if message.round >= pool.statistic.rounds or len(message.values) != pool.statistic.width:
        return False
    due_from = me - 1 if message.kind == "part" else pool.study.users - 1
    return pool.account.accountant == "shares" or sender == due_from


@dataclass(frozen=True)
class Side:
    pool: Pool
    me: int
    links: Links
    ledger: Ledger

    @property
    def others(self) -> list[int]:
        return [party for party in range(self.pool.study.users) if party != self.me]

    def roll_call(self) -> None:
        """No step is taken until all are there with the same study."""
        self._greet(0)
        for party in self.others:
            self.links.receive(party, "hello", 0)

    def totals(self, turn: Turn) -> list[Floats]:
        add_up = self._in_shares if self.pool.account.accountant == "shares" else self._on_ring
        totals: list[Floats] = []
        for round in range(self.pool.statistic.rounds):
            own = self.ledger.once(f"step-{round}", partial(turn, totals))
            signed = [
                (entry + MODULUS // 2) % MODULUS - MODULUS // 2 for entry in add_up(round, own)
            ]
            totals.append(self.pool.total(signed))
        return totals

    def _greet(self, steps: int) -> None:
        """Deliver a random number that entered the ledger after this many steps.

        A ledger that was lost, or put back from an older copy, lacks the number of any step that it
        lacks. Its party greets with another, and is refused before a second answer can leave.
        All are greeted, even on a ring, since the next party's ledger may be an older copy too.
        """
        name = f"greeting-{steps}" if steps else "greeting"
        greeting = self.ledger.once(name, partial(_random, 1))
        for party in self.others:
            self.links.send(party, "hello", steps, greeting)
        self.links.flush()

    def _on_ring(self, round: int, own: list[int]) -> list[int]:
        last = self.pool.study.users - 1
        self._greet(round + 1)
        arrived = [self.links.receive(self.me - 1, "part", round)] if self.me else []
        token = _wrapped(added(own, *arrived))
        if self.me < last:
            self.links.send(self.me + 1, "part", round, token)
            return self.links.receive(last, "sum", round)
        for party in self.others:
            self.links.send(party, "sum", round, token)
        return token

    def _in_shares(self, round: int, own: list[int]) -> list[int]:
        """Each other party gets a uniformly random share, and this one keeps what is left."""
        # Drawn before the greeting, so that a ledger which has the greeting has the shares too.
        draw = partial(_random, len(own))
        shares = {party: self.ledger.once(f"share-{round}-{party}", draw) for party in self.others}
        self._greet(round + 1)
        for party, share in shares.items():
            self.links.send(party, "part", round, share)
            own = added(own, [-entry for entry in share])
        held = _wrapped(added(own, *(self.links.receive(p, "part", round) for p in self.others)))
        for party in self.others:
            self.links.send(party, "sum", round, held)
        return added(held, *(self.links.receive(party, "sum", round) for party in self.others))


def _random(count: int) -> list[int]:
    return [secrets.randbelow(MODULUS) for _ in range(count)]


def _wrapped(vector: list[int]) -> list[int]:
    return [entry % MODULUS for entry in vector]
