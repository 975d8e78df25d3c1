"""The private folder that holds a streamed table's rows, and the engine that is confined to it."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from anonopt.errors import InputError
from anonopt.parallel.faults import FaultError
from anonopt.storage.lock import HAS_LOCKS, locked

if TYPE_CHECKING:
    import duckdb

PREFIX = "anonopt-spill-"
ENGINE_BYTES = 400_000_000
# A thread of the engine holds a few blocks of 122,880 rows however wide they are, or else fails.
_ROWS_PER_THREAD = 400_000
# Each thread of the engine needs its own share of that memory.
ENGINE_THREADS = 2


class Spill:
    """It is removed by `close`, or with its last user, or on exit.

    The folder of a process that was killed is removed by the next one that streams.
    """

    def __init__(self) -> None:
        with spill_errors():
            _remove_abandoned()
            self.path = Path(tempfile.mkdtemp(prefix=PREFIX, dir=_home()))
            held = ExitStack()
            self.close = weakref.finalize(self, held.close)
            held.callback(shutil.rmtree, self.path, ignore_errors=True)
            held.enter_context(locked(self.path, InputError(f"{self.path} is in use.")))

    @contextmanager
    def closed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def keep_only(self, *files: Path) -> None:
        for file in set(self.path.iterdir()) - set(files):
            with suppress(OSError):
                file.unlink()


def create(path: Path) -> BinaryIO:
    """A file that only its owner can read. A task that is run again starts it anew."""
    return open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600))


@contextmanager
def spill_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _no_room(error.strerror or error) from error


@contextmanager
def engine(
    folder: Path, threads: int | None, row_bytes: float = 0
) -> Iterator[duckdb.DuckDBPyConnection]:
    """DuckDB in bounded memory. It loads no extension, and touches no file outside `folder`."""
    import duckdb

    per_thread = _ROWS_PER_THREAD * row_bytes
    threads = 1 if per_thread > ENGINE_BYTES / 2 else min(threads or ENGINE_THREADS, ENGINE_THREADS)
    with tempfile.TemporaryDirectory(dir=folder) as own:
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            "temp_directory": own,
            "memory_limit": f"{max(ENGINE_BYTES, per_thread):.0f}B",
            "threads": threads,
        }
        try:
            with duckdb.connect(config=settings) as connection:
                connection.execute("SET allowed_directories = ?", [[str(folder)]])
                connection.execute("SET enable_progress_bar = false")
                connection.execute("SET enable_external_access = false")
                connection.execute("SET lock_configuration = true")
                yield connection
        except duckdb.OutOfMemoryException as error:
            raise FaultError(
                "There was not enough memory or temporary space to sort the table. Publish fewer "
                "columns, set TMPDIR to a larger folder, or try --no-stream."
            ) from error
        except duckdb.OperationalError as error:
            raise _no_room(str(error).splitlines()[0]) from error


def _home() -> Path:
    """Python would pass over a TMPDIR that it cannot use, and put private rows elsewhere."""
    return Path(os.environ.get("TMPDIR") or tempfile.gettempdir()).absolute()


def _no_room(reason: object) -> FaultError:
    return FaultError(
        f"Cannot work in the temporary folder {_home()}: {reason}. A streamed table "
        "needs free space of several times its size there; set TMPDIR to a folder that has it."
    )


def _remove_abandoned() -> None:
    for path in _home().glob(f"{PREFIX}*") if HAS_LOCKS else ():
        with suppress(OSError, InputError):
            # An empty one may be too new to have been locked.
            if path.lstat().st_uid == os.getuid() and any(path.iterdir()):
                with locked(path, InputError()):
                    shutil.rmtree(path)
