"""The one way that kernels are compiled: without the GIL, and cached where a cache can be kept."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_HELPER: dict[str, Any] = {
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
}


def kernel(function: Function) -> Function:
    """Compile `function` on first call. Threads run kernels side by side."""
    return _compiled(function)


def inlined(function: Function) -> Function:
    """A small kernel that is pasted into its callers, which spares them reference counting."""
    return _compiled(function, inline="always")


def inner(function: Function) -> Function:
    """A kernel that allocates nothing, so it can take many arrays without counting references."""
    return _compiled(function, _nrt=False)


def helper(function: Function) -> Function:
    """An `inner` kernel that only kernels call. With no wrapper for Python it compiles far sooner.

    It is cached as a part of its callers.
    """
    return cast(Function, numba.njit(**_HELPER)(function))


def small_helper(function: Function) -> Function:
    """A `helper` that the compiler must paste into its callers."""
    return cast(Function, numba.njit(forceinline=True, **_HELPER)(function))


def _compiled(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return cast(Function, numba.njit(**options)(function))
