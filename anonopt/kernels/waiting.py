"""What happens while a user waits for the compiler: a word about it, and a second process.

numba compiles under one lock, so a second thread would not help.
"""

from __future__ import annotations

import os
import pickle
import pkgutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

_announce: ContextVar[Callable[[], None] | None] = ContextVar("announce", default=None)
_has_spare_core = ContextVar("has_spare_core", default=False)
_is_looking_ahead = ContextVar("is_looking_ahead", default=False)


class _Uncompiled(Exception):
    """Its arguments are a kernel, and the types that it was called with."""


@contextmanager
def attended(announce: Callable[[], None] | None, has_spare_core: bool) -> Iterator[None]:
    """For a command. Without this, as in a library, compiling is silent and starts no process."""
    with _setting(_announce, announce), _setting(_has_spare_core, has_spare_core):
        yield


def before_compiling(kernel: Any, signature: Any) -> None:
    if _is_looking_ahead.get():
        raise _Uncompiled(kernel, signature)
    if announce := _announce.get():
        announce()


def warm_up_together(*actions: Callable[[], object]) -> None:
    """Run these calls of kernels. The first should be the one that takes longest to compile."""
    wanted, unfinished = [], []
    for action in actions:
        try:
            with _setting(_is_looking_ahead, _has_spare_core.get()):
                action()
        except _Uncompiled as missing:
            wanted.append(missing.args)
            unfinished.append(action)
    if len(wanted) > 1:
        (kernel, signature), *others = wanted
        with _compiled_elsewhere(others):
            kernel.compile(signature)
    # If the other process failed, its kernels are compiled here, where errors are seen.
    for action in unfinished:
        action()


@contextmanager
def _compiled_elsewhere(wanted: list[Any]) -> Iterator[None]:
    """The other process receives names and types, never data. It answers through the cache."""
    order = pickle.dumps([(kernel.address, signature) for kernel, signature in wanted])
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    mute: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, **mute) as process:
        try:
            assert process.stdin is not None
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(order)
            yield
            process.wait()
        finally:
            process.kill()


@contextmanager
def _setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


if __name__ == "__main__":
    for address, types in pickle.loads(sys.stdin.buffer.read()):
        pkgutil.resolve_name(address).compile(types)
    os._exit(0)  # The kernels are saved, and unloading the libraries would keep the user waiting.
