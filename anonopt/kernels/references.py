"""Named tuples of arrays, which helpers receive by address. They can only read the fields.

numba spreads a tuple of arrays into seven arguments per array. With the hundreds that the moves
would pass, calls cost more than the work, and compiling takes minutes.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.core.imputils import impl_ret_borrowed, lower_cast, lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import models, register_model

#: Kernels widen integers with this, or numba would compile a callee again for each width.
wide: Any = np.int64


class Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"Reference({target.instance_class.__name__}, {target.types})")

    @property
    def key(self) -> Any:
        return self.target


def by_address(kind: Any) -> Any:
    """The type that a helper receives. A tuple of numbers alone is small, and stays as it is."""
    is_large = isinstance(kind, types.BaseNamedTuple) and any(
        isinstance(part, types.Array | types.BaseNamedTuple) for part in kind
    )
    return Reference(kind) if is_large else kind


@register_model(Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


@infer_getattr
class _Fields(AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        fields = dict(zip(kind.target.fields, kind.target, strict=True))
        return by_address(fields[name]) if name in fields else None


@lower_getattr_generic(Reference)
def _load_field(context: Any, builder: Any, kind: Reference, address: Any, name: str) -> Any:
    place = kind.target.fields.index(name)
    field = cgutils.gep_inbounds(builder, address, 0, place)
    if isinstance(by_address(kind.target[place]), Reference):
        return field
    return impl_ret_borrowed(context, builder, kind.target[place], builder.load(field))


@lower_cast(types.BaseNamedTuple, Reference)
def _take_address(context: Any, builder: Any, kind: Any, reference: Reference, value: Any) -> Any:
    return cgutils.alloca_once_value(builder, value)
