"""The one way that kernels are compiled: without the GIL, on first call, and cached on disk."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.core.event import TimingListener, install_listener
from numba.core.registry import CPUDispatcher

from anonopt.kernels.cache import KernelCache
from anonopt.kernels.helpers import Helper

Function = TypeVar("Function", bound=Callable[..., Any])

_ALLOCATING = {"nopython": True, "error_model": "numpy"}
_PLAIN = _ALLOCATING | {"_nrt": False}


def kernel(function: Function) -> Function:
    """A function that Python calls, with positional arguments. Threads run kernels side by side."""
    return cast(Function, Kernel(function, _ALLOCATING))


def inner(function: Function) -> Function:
    """A kernel that allocates nothing. It counts no references, and compiles far sooner."""
    return cast(Function, Kernel(function, _PLAIN))


def helper(function: Function) -> Function:
    """A function that allocates nothing and that only kernels call. It is cached within them."""
    return cast(Function, Helper(function, _PLAIN))


def small_helper(function: Function) -> Function:
    """A `helper` that the compiler must paste into its callers."""
    return cast(Function, Helper(function, _PLAIN | {"forceinline": True}))


def inlined(function: Function) -> Function:
    """A function that numba pastes into its callers before it works out their types."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


@contextmanager
def timing_compiler(report: Callable[[float], None]) -> Iterator[None]:
    """If the block compiles or loads any kernel, `report` is given the seconds that this took."""
    timer = TimingListener()
    try:
        with install_listener("numba:compiler_lock", timer):
            yield
    finally:
        if timer.done:
            report(timer.duration)


class Kernel(CPUDispatcher):
    """A helper with an entrance for Python. Other kernels call the helper directly."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._helper = body = Helper(function, options)

        def entrance(*arguments: Any) -> Any:
            return body(*arguments)

        # numba names machine code after these, and two kernels must not share a name.
        entrance.__name__ = function.__name__
        entrance.__qualname__ = f"{function.__module__}.{function.__qualname__}"
        super().__init__(entrance, {}, options | {"nogil": True, "no_cfunc_wrapper": True})
        self.address = f"{function.__module__}:{function.__qualname__}"
        self._cache = KernelCache(self, body)

    @global_compiler_lock
    def compile(self, signature: Any) -> Any:
        """Compiling makes millions of objects, and the collector's rounds would add a fifth."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()

    @property
    def _numba_type_(self) -> Any:
        return self._helper._numba_type_
