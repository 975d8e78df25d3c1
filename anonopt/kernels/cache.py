"""Compiled kernels on disk, each under a name that digests all that went into it.

numba's own cache watches only a kernel's own file, so after an upgrade it would run the old copy
of a helper from another file. It also ignores what a read-only installation holds.
"""

from __future__ import annotations

import pickle
import sys
import time
import uuid
import warnings
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import config, serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import user_cache_dir

from anonopt.errors import AnonoptWarning
from anonopt.kernels.fingerprint import code_digest, describe_type, digest
from anonopt.kernels.waiting import before_compiling

#: Another installation may share the folder, so other versions of a kernel are kept for a while.
KEEP_SECONDS = 30 * 24 * 3600


class KernelCache(NullCache):
    def __init__(self, kernel: Any, body: Any) -> None:
        self._kernel, self._body = kernel, body

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        name = self._file_name(signature)
        for folder in folders():
            try:
                stored = zlib.decompress((folder / name).read_bytes())
            except (OSError, zlib.error):
                continue
            # Machine code needs only numba's runtime. Its compiler takes half a second to load.
            rtsys.initialize(context)
            return CompileResult._rebuild(context, *pickle.loads(stored))
        before_compiling(self._kernel, signature)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # Their addresses hold in this process alone.
            return
        stored = zlib.compress(serialize.dumps(result._reduce()), 1)
        for folder in folders():
            with suppress(OSError):
                _write(folder / self._file_name(signature), stored)
                self._prune(folder)
                return
        warnings.warn(
            "The compiled search cannot be saved, so every run compiles it again. "
            "Set NUMBA_CACHE_DIR to a folder that you can write to.",
            AnonoptWarning,
            stacklevel=1,
        )

    @cached_property
    def _stem(self) -> str:
        return f"{self._kernel.__name__}-{code_digest(self._kernel, self._body.py_func.__module__)}"

    def _file_name(self, signature: Any) -> str:
        arguments, _ = sigutils.normalize_signature(signature)
        versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
        machine = self._kernel.targetctx.codegen().magic_tuple()
        setting = *versions, np.__version__, machine, config.BOUNDSCHECK, int(config.OPT)
        return f"{self._stem}-{digest([setting, *map(describe_type, arguments)])}.nbc"

    def _prune(self, folder: Path) -> None:
        for file in folder.glob(f"{self._kernel.__name__}-*.nbc"):
            with suppress(OSError):
                is_old = file.stat().st_mtime < time.time() - KEEP_SECONDS
                if is_old and not file.name.startswith(self._stem):
                    file.unlink()


def folders() -> Iterator[Path]:
    """A kernel is read from any of these, and written to the first that takes it."""
    if config.CACHE_DIR:
        yield Path(config.CACHE_DIR, "anonopt")
        return
    yield Path(__file__).with_name("__pycache__")
    yield Path(user_cache_dir("anonopt", appauthor=False))


def _write(path: Path, content: bytes) -> None:
    """Several processes may write one kernel at once, so each has a partial file of its own."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
