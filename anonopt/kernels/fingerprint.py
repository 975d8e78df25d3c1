"""Digests of everything that decides a kernel's machine code.

They are taken from the loaded objects, which are what numba compiles, and not from files. So they
ignore comments and line numbers, and stay true if the package is upgraded under a running process.
"""

from __future__ import annotations

import hashlib
import pickle
import sys
from collections.abc import Iterable, Iterator
from enum import EnumMeta
from types import CodeType, FunctionType, ModuleType
from typing import Any

from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

from anonopt.kernels import helpers, references


def digest(parts: Iterable[object]) -> str:
    return hashlib.blake2b(repr(list(parts)).encode(), digest_size=12).hexdigest()


def code_digest(kernel: Dispatcher, module: str) -> str:
    """Of a kernel from this module, and each function, constant and class that it can reach."""
    reach = _Reach(module)
    # These two shape the code of every kernel, though none names them.
    extensions = [*reach.extension(helpers.__name__), *reach.extension(references.__name__)]
    return digest([*extensions, *reach.describe(kernel)])


def describe_type(kind: Any) -> object:
    """numba's own name for a named tuple leaves out the fields, whose order the code relies on."""
    parts = [describe_type(part) for part in getattr(kind, "types", ())]
    if hasattr(kind, "instance_class") and hasattr(kind, "fields"):
        return _class_name(kind.instance_class), kind.fields, parts
    return str(kind), parts


class _Reach:
    """Follows names through the kernel's package. Other libraries are known by their versions."""

    def __init__(self, module: str) -> None:
        self._packages = {module.partition(".")[0], __name__.partition(".")[0]}
        self._seen: set[object] = set()

    def describe(self, value: Any, names: tuple[str, ...] = ()) -> Iterator[object]:
        """`names` are those that the referring code uses: it may look them up in a module."""
        if isinstance(value, ModuleType):
            yield value.__name__
            if self._is_ours(value.__name__) and self._is_new((value, names)):
                yield from self._look_up(names, vars(value))
        elif isinstance(value, Dispatcher):
            yield sorted(value.targetoptions.items())
            yield from self._function(value.py_func)
        elif isinstance(value, _Intrinsic):
            yield from self.describe(value._defn)
        elif isinstance(value, FunctionType) and self._is_ours(value.__module__):
            yield from self._function(value)
            yield from self.extension(value.__module__)
        elif isinstance(value, EnumMeta):
            yield _class_name(value), repr(value.__members__)
        elif isinstance(value, type):
            yield _class_name(value), getattr(value, "_fields", None)
            yield from self.describe(tuple(getattr(value, "_field_defaults", {}).items()))
        elif isinstance(value, tuple):
            yield getattr(value, "_fields", len(value))
            for part in value:
                yield from self.describe(part)
        else:
            yield pickle.dumps(value)

    def _function(self, function: FunctionType) -> Iterator[object]:
        yield function.__module__, function.__qualname__
        if self._is_new(function):
            yield from _instructions(function.__code__)
            cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
            names = tuple(_names(function.__code__))
            for value in (*cells, *(function.__defaults__ or ())):
                yield from self.describe(value, names)
            yield from self._look_up(names, function.__globals__)

    def _look_up(self, names: tuple[str, ...], scope: dict[str, Any]) -> Iterator[object]:
        for name in names:
            if name in scope:
                yield name
                yield from self.describe(scope[name], names)

    def extension(self, module: str) -> Iterator[object]:
        """A plain function extends numba, which finds its other parts through its registries."""
        if self._is_new(module):
            for value in vars(sys.modules[module]).values():
                for part in vars(value).values() if isinstance(value, type) else [value]:
                    if isinstance(part, FunctionType) and part.__module__ == module:
                        yield from _instructions(part.__code__)

    def _is_ours(self, module: str) -> bool:
        return module.partition(".")[0] in self._packages

    def _is_new(self, thing: object) -> bool:
        is_new = thing not in self._seen
        self._seen.add(thing)
        return is_new


def _instructions(code: CodeType) -> Iterator[object]:
    yield code.co_code, code.co_exceptiontable, code.co_names, code.co_varnames, code.co_argcount
    for constant in code.co_consts:
        yield from _instructions(constant) if isinstance(constant, CodeType) else [constant]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
