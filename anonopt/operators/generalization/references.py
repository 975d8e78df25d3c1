"""Kernels that only other kernels call, and named tuples passed to them by address.

numba spreads a tuple of arrays into seven arguments per array. With the hundreds that the moves
would pass, calls cost more than the work, and compiling takes minutes.
"""

from __future__ import annotations

from typing import Any, cast

import numba
import numpy as np
from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed, lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, register_model

from anonopt.compiling import Function

#: Kernels widen integers with this, or numba would compile a callee again for each width, and for
#: each literal.
wide: Any = np.int64

_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
}


def helper(function: Function) -> Function:
    """As `inner`, but not callable from Python, and cached only as a part of its callers."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def small_helper(function: Function) -> Function:
    """A `helper` that the compiler must paste into its callers."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


class Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target.instance_class.__name__}, {target.types})")


@register_model(Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:  # type: ignore[override]
        return dict(zip(kind.target.fields, kind.target, strict=True)).get(name)


@lower_getattr_generic(Reference)
def _load_field(context: Any, builder: Any, kind: Reference, address: Any, name: str) -> Any:
    place = kind.target.fields.index(name)
    field = builder.load(cgutils.gep_inbounds(builder, address, 0, place))
    return impl_ret_borrowed(context, builder, kind.target[place], field)


def _refer(context: Any, target: Any) -> Any:
    """A stand-in with the tuple's fields. It is on the caller's stack: never return it."""
    return Reference(target)(
        target
    ), lambda _, builder, signature, arguments: cgutils.alloca_once_value(builder, arguments[0])


refer: Any = intrinsic(_refer)
