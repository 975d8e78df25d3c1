"""Helpers, which are optimized once, as a part of the kernel that calls them.

numba optimizes every function, with all that it calls, and turns it into machine code. For a helper
six calls deep that work is done six times, and five of the results never run.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.typing import make_concrete_template

from anonopt.kernels.references import Reference, by_address


class Helper(CPUDispatcher):
    """A function that only compiled code calls."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        unwrapped = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
        super().__init__(function, {}, options | unwrapped, _HelperCompiler)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Without `unliteral`, numba would compile the helper again for each constant argument."""
        parameters, arguments = self._compiler.fold_argument_types(arguments, keywords)
        arguments = tuple(by_address(types.unliteral(kind)) for kind in arguments)
        self.compile(arguments)
        signatures = [self.overloads[arguments].signature]
        return (
            make_concrete_template(self.__name__, self.__name__, signatures),
            parameters,
            arguments,
            {},
        )

    def add_overload(self, result: Any) -> None:
        self.overloads[tuple(result.signature.args)] = result


class _HelperCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx  # This compilation's own copy.
        context.get_executable = _no_machine_code
        context.declare_function = partial(_declare, context.declare_function)
        self.state.library = _Unoptimized(context.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _Unoptimized(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def _declare(declare: Any, module: Any, description: Any) -> Any:
    """Nothing writes to a referenced tuple. Told so, LLVM loads its fields outside loops."""
    function = declare(module, description)
    references = {
        f"arg.{name}"
        for name, kind in zip(description.args, description.argtypes, strict=True)
        if isinstance(kind, Reference)
    }
    for argument in function.args:
        if argument.name in references:
            argument.add_attribute("noalias")
    return function


def _no_machine_code(library: _Unoptimized, description: Any, environment: Any) -> Any:
    """What Python gets in place of the helper. numba also uses it as the key to the library."""
    library.finalize()

    def refuse(*_: Any) -> None:
        raise TypeError(f"{description.qualname} is a helper: only kernels can call it")

    return refuse
