"""The one way that kernels are compiled: without the GIL, and cached where a cache can be kept."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile `function` on first call. Threads run kernels side by side."""
    return _compiled(function)


def inlined(function: Function) -> Function:
    """A small kernel that is pasted into its callers, which spares them reference counting."""
    return _compiled(function, inline="always")


def inner(function: Function) -> Function:
    """A kernel that allocates nothing, so it can take many arrays without counting references."""
    return _compiled(function, _nrt=False)


def _compiled(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the package's folder nor the user's cache is writable.
        return cast(Function, numba.njit(**options)(function))
