"""Named tuples that are passed to kernels by address.

numba spreads a tuple of arrays into seven arguments per array. With the hundreds that the moves
would pass, calls cost more than the work, and compiling takes minutes.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed, lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, register_model

#: Kernels widen integers with this, or numba would compile a callee again for each width, and for
#: each literal.
wide: Any = np.int64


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
