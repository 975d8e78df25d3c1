"""One process at a time owns a run folder, by a lock that dies with the process."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from anonopt.errors import InputError
from anonopt.runs.checkpoint import Checkpoint
from anonopt.storage.durable import PARTIAL, sync_folder
from anonopt.storage.lock import locked

JOB = "job.toml"


def refuse_if_taken(path: Path) -> None:
    if not os.path.lexists(path):
        return
    if not path.is_dir():
        raise _taken(path)
    checkpoint = Checkpoint(path)
    # A run that was killed before it wrote job.toml has left nothing of value.
    harmless = {path / (JOB + PARTIAL), *[checkpoint.path] * checkpoint.is_bare}
    if any(entry not in harmless for entry in path.iterdir()):
        raise _taken(path)


@contextmanager
def claimed(path: Path, furnish: Callable[[Path], None]) -> Iterator[None]:
    """Own a new or empty folder. A new one appears with what `furnish` writes already in it.

    Folders that this made are removed again if they are left empty.
    """
    with ExitStack() as stack:
        if os.path.lexists(path):
            refuse_if_taken(path)
            stack.enter_context(locked(path, _taken(path)))
            refuse_if_taken(path)
            furnish(path)
        else:
            for parent in reversed(path.parents):
                if not os.path.lexists(parent):
                    stack.callback(_remove_if_empty, parent)
            draft = path.with_name(f".anonopt-{secrets.token_hex(4)}")
            draft.mkdir(parents=True)
            stack.callback(shutil.rmtree, draft, ignore_errors=True)
            stack.enter_context(locked(draft, _taken(path)))
            furnish(draft)
            _move_in(draft, path)
            stack.callback(_remove_if_empty, path)
        yield


def _move_in(draft: Path, path: Path) -> None:
    try:
        draft.rename(path)  # Of two runs, the second fails: the first's folder is not empty.
    except OSError:
        refuse_if_taken(path)
        raise
    sync_folder(path.parent)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _taken(path: Path) -> InputError:
    resume = " To go on with that run, use `anonopt resume`." * Checkpoint(path).has_begun
    return InputError(
        f"{path} is already in use, and a run never overwrites another. "
        f"Name a new or empty folder.{resume}"
    )
