"""Messages between parties, over mutual TLS: one line of JSON, answered by one word.

A message is sent again until its receiver has put it in its ledger. A copy changes nothing, and a
second, different message for the same step is refused.
"""

from __future__ import annotations

import socket
import socketserver
import ssl
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from anonopt.errors import AnonoptWarning, InputError
from anonopt.operators.network.parties.identity import tls_context
from anonopt.operators.network.parties.ledger import Ledger
from anonopt.operators.network.parties.study_file import split_address
from anonopt.operators.network.statistics import Public
from anonopt.parallel.faults import FaultError

#: Whole numbers travel as their remainders by this.
MODULUS = 2**128
MOST_BYTES = 1_000_000
_SOCKET_SECONDS, _RETRY_SECONDS = 10, 0.25
_OK, _OTHER_STUDY, _CONFLICT, _UNEXPECTED = b"ok\n", b"study\n", b"conflict\n", b"unexpected\n"
Kind = Literal["hello", "part", "sum"]


class Message(Public):
    study: str
    kind: Kind
    round: int = Field(ge=0)
    values: list[Annotated[int, Field(ge=0, lt=MODULUS)]]


class Links:
    """`is_due(sender, message)` says whether the protocol has such a message for this party."""

    def __init__(
        self,
        ledger: Ledger,
        me: int,
        key: Path,
        wait: float,
        is_due: Callable[[int, Message], bool],
    ) -> None:
        self._ledger, self._study, self._wait, self._is_due = ledger, ledger.study, wait, is_due
        self._peers = {n: party for n, party in enumerate(self._study.parties) if n != me}
        trusted = {number: party.certificate for number, party in self._peers.items()}
        self._serving = tls_context(key, "".join(trusted.values()), serves=True)
        self._calling = {n: tls_context(key, own, serves=False) for n, own in trusted.items()}
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._outbox: dict[int, deque[Message]] = {number: deque() for number in self._peers}
        self._troubles: dict[int, str] = {}
        self._told: set[str] = set()
        self._failure: Exception | None = None

    @contextmanager
    def opened(self, address: str) -> Iterator[None]:
        try:
            server = _Server(split_address(address), self._answer)
        except OSError as error:
            raise FaultError(f"Cannot listen at {address}: {error.strerror}.") from None
        with server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            for peer in self._peers:
                threading.Thread(target=self._deliver, args=(peer,), daemon=True).start()
            try:
                yield
            finally:
                with self._changed:
                    self._closed.set()
                    self._changed.notify_all()
                server.shutdown()

    def send(self, peer: int, kind: Kind, round: int, values: list[int]) -> None:
        message = Message(study=self._study.fingerprint, kind=kind, round=round, values=values)
        with self._changed:
            if self._ledger.get(f"{kind}-{round}-to-{peer}") is None:
                self._outbox[peer].append(message)
                self._changed.notify_all()

    def receive(self, peer: int, kind: Kind, round: int) -> list[int]:
        name = f"{kind}-{round}-from-{peer}"
        self._await(lambda: [peer] if self._ledger.get(name) is None else [])
        return self._ledger.get(name) or []

    def flush(self) -> None:
        """Wait until every message that was sent has arrived."""
        self._await(lambda: [peer for peer, waiting in self._outbox.items() if waiting])

    def _await(self, awaited: Callable[[], list[int]]) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._failure or not awaited(), self._wait)
            if self._failure:
                raise self._failure
            if late := awaited():
                causes = dict.fromkeys(late, "has sent nothing") | self._troubles
                told = (f"{self._peers[peer].name} {cause}" for peer, cause in causes.items())
                raise FaultError(f"Gave up after {self._wait:g} seconds: {'; '.join(told)}.")

    def _answer(self, connection: socket.socket) -> None:
        connection.settimeout(_SOCKET_SECONDS)
        try:
            with self._serving.wrap_socket(connection, server_side=True) as link:
                if (sender := self._who(link)) is not None:
                    with link.makefile("rb") as lines:
                        link.sendall(self._take(sender, lines.readline(MOST_BYTES)))
        except ssl.SSLCertVerificationError:
            self._tell("A caller was turned away, because its certificate is not in the study.")
        except OSError:  # A party that was cut off calls again.
            return

    def _take(self, sender: int, line: bytes) -> bytes:
        name = self._peers[sender].name
        try:
            message = Message.model_validate_json(line, strict=True)
        except ValidationError:
            message = None
        if message and message.study != self._study.fingerprint:
            self._tell(f"{name} has another study file. Compare the fingerprints in the terms.")
            return _OTHER_STUDY
        if message is None or not self._is_due(sender, message):
            self._tell(f"{name} sent something that is no part of the study, and it was ignored.")
            return _UNEXPECTED
        with self._changed:
            if self._closed.is_set():
                return b""
            try:
                step = f"{message.kind}-{message.round}-from-{sender}"
                first = self._ledger.once(step, lambda: message.values)
            except (OSError, InputError) as error:
                self._failure, first = error, None
            self._changed.notify_all()
        if first is not None and first != message.values:
            self._tell(f"{name} answered one step in two ways. Only its first answer counts.")
            return _CONFLICT
        return b"" if first is None else _OK

    def _deliver(self, peer: int) -> None:
        waiting = self._outbox[peer]
        while True:
            with self._changed:
                self._changed.wait_for(lambda: waiting or self._closed.is_set())
            if self._closed.is_set():
                return
            try:
                trouble = self._call(peer, message := waiting[0])
                with self._changed:
                    if trouble:
                        self._troubles[peer] = trouble
                    elif not self._closed.is_set():
                        self._ledger.once(f"{message.kind}-{message.round}-to-{peer}", list)
                        self._troubles.pop(peer, None)
                        waiting.popleft()
                    self._changed.notify_all()
            except Exception as error:  # The party's own thread raises it.
                with self._changed:
                    self._failure = error
                    self._changed.notify_all()
                return
            if trouble:
                self._closed.wait(_RETRY_SECONDS)

    def _call(self, peer: int, message: Message) -> str | None:
        """What kept the message from arriving, if anything did."""
        party = self._peers[peer]
        try:
            with (
                socket.create_connection(split_address(party.address), _SOCKET_SECONDS) as plain,
                self._calling[peer].wrap_socket(plain) as link,
                link.makefile("rb") as lines,
            ):
                if self._who(link) != peer:
                    raise ssl.SSLCertVerificationError
                link.sendall(message.model_dump_json().encode() + b"\n")
                reply = lines.readline(20)
        except ssl.SSLCertVerificationError:
            trouble = f"is not who answers at {party.address}: the certificate is not the study's"
            self._tell(f"{party.name} {trouble}.")
            return trouble
        except OSError:
            return f"cannot be reached at {party.address}, or does not accept this party's key"
        if reply == _CONFLICT:
            raise InputError(
                f"{party.name} holds another answer of this party's to the same step, so this "
                "party's ledger has been lost, replaced or put back from an older copy. Put the "
                "newest back, or draft a new study."
            )
        if reply == _OTHER_STUDY:
            return "has another study file"
        return None if reply == _OK else "does not take this party's messages"

    def _who(self, link: ssl.SSLSocket) -> int | None:
        """By the very certificate: one that a party has merely signed is a stranger's."""
        shown = link.getpeercert(binary_form=True) or b""
        place = self._study.place_of(ssl.DER_cert_to_PEM_cert(shown))
        return place if place in self._peers else None

    def _tell(self, note: str) -> None:
        if note not in self._told:
            self._told.add(note)
            warnings.warn(note, AnonoptWarning, stacklevel=1)


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address, request_queue_size = True, 128

    def __init__(self, address: tuple[str, int], answer: Callable[[socket.socket], None]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        self._answer = answer
        super().__init__(address, socketserver.BaseRequestHandler)

    def finish_request(self, request: Any, client_address: Any) -> None:
        self._answer(request)
