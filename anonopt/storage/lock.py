"""A lock on a folder, which dies with its process."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anonopt.errors import InputError

HAS_LOCKS = sys.platform != "win32"


@contextmanager
def locked(folder: Path, refusal: InputError) -> Iterator[None]:
    """The lock is on the folder itself, so it leaves no file, and follows a renaming."""
    if not HAS_LOCKS:
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise refusal from None
        yield
    finally:
        os.close(handle)
